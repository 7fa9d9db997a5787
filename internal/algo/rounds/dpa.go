package rounds

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const (
	checkRequest  = "Check the draft. If it is right, reply SILENT. If not, reply RAISE, with your claim, argument and evidence."
	reviseRequest = "Write a better answer."
	decideRequest = "Reply KEEP to keep the draft, or REVISE to take the revision."
)

var dpaCases = []string{
	"silent_right", "silent_wrong", "right_kept", "right_revised",
	"wrong_kept_bad_revision", "wrong_kept_good_revision", "wrong_revised_bad_revision", "wrong_revised_good_revision",
}

// A dispute is one field of a form. The groups after check are nil unless the checker raised a case.
type dispute struct {
	draft, check, revision, decision *group
	record                           string // what has been said, for the next prompt
}

func (g *group) text(at int) string {
	return template.AsText(g.rows.Value(format.Completion.Name(), at))
}

func (g *group) startsWith(word string) bool {
	return strings.HasPrefix(strings.ToUpper(strings.TrimLeft(g.text(0), " \n*\"")), word)
}

// best is the place of a correct rollout, else of one with an answer, else 0.
func (g *group) best() int {
	for _, at := range slices.Concat(g.right, g.wrong) {
		if len(g.right) > 0 || g.rows.Value(format.Extracted.Name(), at) != nil {
			return at
		}
	}
	return 0
}

// dpaRewards are those of RAISE and SILENT, of the draft and the revision, and of REVISE and KEEP.
func dpaRewards(draftRight, revisionRight, readable bool) [3][2]float64 {
	x, z := indicator(draftRight), indicator(revisionRight)
	revision := 1 - x + 0.5*z
	if !readable {
		revision = 1 - x - 0.25
	}
	return [3][2]float64{{1 - x, x}, {1.5 * x, revision}, {(1 - x) * z, 1 - (1-x)*z}}
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// hold is a round for some disputes. It returns those that were answered.
func (s *Step) hold(disputes []*dispute, role, request string, samples int, into func(*dispute) **group) (answered []*dispute, err error) {
	requests := make([]*format.Batch, len(disputes))
	for i, d := range disputes {
		if requests[i], err = reworded(d.draft.again(), "/"+role, role, d.record+request); err != nil {
			return nil, err
		}
	}
	groups, err := s.draw(samples, requests...)
	find := byName(groups)
	for i, d := range disputes {
		if g := find(requests[i]); g.rows.Len() > 0 {
			*into(d), answered = g, append(answered, d)
		}
	}
	return answered, err
}

// dpa trains on pairs of actions. Outside training it draws one revision, as choosing among more takes the true answer, and writes only each field's result.
func dpa(revisions int) Rule {
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		training, revisions := s.Prompts.Has(format.Step.Name()), revisions
		if !training {
			revisions = 1
		}
		drafts, err := s.draw(1, format.Role.Fill(s.Prompts, "generator"))
		if err != nil {
			return nil, err
		}
		var all, raised []*dispute
		for _, g := range drafts {
			all = append(all, &dispute{draft: g, record: template.Tagged("draft", g.text(0)) + "\n"})
		}
		checked, err := s.hold(all, "checker", checkRequest, 1, func(d *dispute) **group { return &d.check })
		for _, d := range checked {
			if !d.check.startsWith("SILENT") {
				d.record, raised = d.record+template.Tagged("objection", d.check.text(0))+"\n", append(raised, d)
			}
		}
		if err == nil {
			raised, err = s.hold(raised, "reviser", reviseRequest, revisions, func(d *dispute) **group { return &d.revision })
		}
		for _, d := range raised {
			d.record += template.Tagged("revision", d.revision.text(d.revision.best())) + "\n"
		}
		if err == nil {
			_, err = s.hold(raised, "decider", decideRequest, 1, func(d *dispute) **group { return &d.decision })
		}
		var parts []*format.Batch
		for _, d := range all {
			if !training {
				parts = append(parts, d.result())
			} else if parts = append(parts, format.Keep.Fill(d.result(), false)); len(d.draft.right)+len(d.draft.wrong) > 0 {
				parts = append(parts, d.pairs(&err)...)
			}
		}
		return format.Concat(parts...), err
	}}
}

// result is the field's final answer, with its case.
func (d *dispute) result() *format.Batch {
	row, right := d.draft.rows, len(d.draft.right) > 0
	which := int(indicator(!right))
	if d.decision != nil {
		revised := d.decision.startsWith("REVISE")
		if which = 2 + int(indicator(revised)); !right {
			which = 4 + 2*int(indicator(revised)) + int(indicator(len(d.revision.right) > 0))
		}
		if revised {
			row = format.Group.Fill(d.revision.rows.Slice(d.revision.best(), d.revision.best()+1), d.draft.name)
		}
	}
	for i, name := range dpaCases {
		row = format.SetMetric(row, "case/"+name, indicator(i == which))
	}
	return row
}

// pairs has both actions of each choice that came up, whichever was sampled. The first failure stays in err.
func (d *dispute) pairs(err *error) (rows []*format.Batch) {
	if d.check == nil {
		return nil
	}
	// An action is a word, or else a rollout with its tokens.
	type action struct {
		word string
		from *group
		at   int
	}
	add := func(under *group, role, name string, rewards [2]float64, actions ...action) {
		for i, a := range actions {
			row := format.Completion.Fill(under.request.Without(format.Samples.Name()), a.word)
			if a.from != nil {
				row = inherit(format.Tokens, a.from.rows.Slice(a.at, a.at+1), format.Completion.Fill(row, a.from.text(a.at)), err)
			}
			row = format.Group.Fill(format.Role.Fill(row, role), d.draft.name+"/"+name)
			rows = append(rows, format.Reward.Fill(format.Index.Fill(row, int32(i)), rewards[i]))
		}
	}
	revision := cmp.Or(d.revision, &group{rows: format.New(1)})
	rewards := dpaRewards(len(d.draft.right) > 0, len(revision.right) > 0, revision.rows.Value(format.Extracted.Name(), revision.best()) != nil)
	raise := action{word: "RAISE"}
	if d.check.startsWith("RAISE") {
		raise.from = d.check
	} else if d.revision != nil {
		raise.word += ": " + d.check.text(0)
	}
	add(d.check, "checker", "raise", rewards[0], raise, action{word: "SILENT"})
	if d.decision != nil {
		add(d.draft, "generator", "write", rewards[1], action{from: d.draft}, action{from: revision, at: revision.best()})
		add(d.decision, "generator", "decide", rewards[2], action{word: "REVISE"}, action{word: "KEEP"})
	}
	return rows
}
