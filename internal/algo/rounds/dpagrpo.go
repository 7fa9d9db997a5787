package rounds

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

var dpaMethod = method.Entry[Rule]{
	Name:    "dpa-grpo",
	Summary: "a draft, a checker's objection, a revision and a decision; both actions of each choice are trained on",
	New:     func() Rule { return &dpa{} },
}

// dpa is the rule of DPA-GRPO. A generator drafts an answer, and a checker stays silent or raises an objection. After
// an objection the generator writes revisions, and decides whether to keep the draft or take the best revision.
//
// Each choice that came up is written as a group of two rows, one for each action, including the action not taken.
// With x = 1 for a correct draft and z = 1 for a correct revision, and otherwise 0, their rewards are:
//
//	RAISE:      1 − x          SILENT:        x
//	the draft:  1.5 · x        the revision:  1 − x + 0.5 · z, or 1 − x − 0.25 if it has no answer
//	REVISE:     (1 − x) · z    KEEP:          1 − (1 − x) · z
//
// In an evaluation, where the prompts have no column "step", the rule writes only each prompt's final answer.
//
// Source: the authors' code. Their unit of work is one field of a form, and ours is one prompt.
type dpa struct {
	revisions int
}

const (
	checkInstruction = "Check the draft. If it is right, reply SILENT. " +
		"If not, reply RAISE, with your claim, argument and evidence."
	reviseInstruction = "Write a better answer."
	decideInstruction = "Reply KEEP to keep the draft, or REVISE to take the revision."
)

// dpaCases are the ways in which a dispute can end. Each is a metric. "Silent" means that the checker did not object,
// "right" or "wrong" is the draft's verdict, and "kept" or "revised" is the generator's decision.
var dpaCases = []string{
	"silent_right",
	"silent_wrong",
	"right_kept",
	"right_revised",
	"wrong_kept_bad_revision",
	"wrong_kept_good_revision",
	"wrong_revised_bad_revision",
	"wrong_revised_good_revision",
}

// A dispute is the exchange about one prompt. The fields check, revisions and decision are nil if the exchange ended
// before that round.
type dispute struct {
	draft, check, revisions, decision *group
	transcript                        string // what has been said so far, for the next role's prompt
}

func (d *dpa) Settings() []method.Setting {
	return []method.Setting{
		countSetting(&d.revisions, "revisions", 5, "how many revisions are sampled, of which the best is offered"),
	}
}

func (d *dpa) Rollouts(step *Step) (*format.Batch, error) {
	training := step.Prompts.Has(format.Step.Name())
	revisions := d.revisions
	if !training {
		revisions = 1 // Picking the best of several revisions uses the true answer, which an evaluation must not do.
	}
	disputes, err := holdDisputes(step, revisions)
	if err != nil {
		return nil, err
	}
	var parts []*format.Batch
	for _, exchange := range disputes {
		if !training {
			parts = append(parts, exchange.finalAnswer())
			continue
		}
		// The final answer is written for the metrics. Only the choices are trained on.
		parts = append(parts, format.Keep.Fill(exchange.finalAnswer(), false))
		for _, c := range exchange.choices() {
			rows, err := c.rows(exchange.draft.name)
			if err != nil {
				return nil, err
			}
			parts = append(parts, rows...)
		}
	}
	return format.Concat(parts...), nil
}

// holdDisputes runs the four rounds, and returns a dispute for each prompt that got a draft.
func holdDisputes(step *Step, revisions int) ([]*dispute, error) {
	drafts, err := step.sample(1, format.Role.Fill(step.Prompts, "generator"))
	if err != nil {
		return nil, err
	}
	disputes := make([]*dispute, len(drafts))
	for i, draft := range drafts {
		disputes[i] = &dispute{draft: draft}
		disputes[i].record("draft", draft.completion(0))
	}

	checks, err := askRole(step, disputes, "checker", checkInstruction, 1)
	if err != nil {
		return nil, err
	}
	var contested []*dispute
	for i, d := range disputes {
		d.check = checks[i]
		if d.check != nil && !replyStartsWith(d.check, "SILENT") {
			d.record("objection", d.check.completion(0))
			contested = append(contested, d)
		}
	}

	revised, err := askRole(step, contested, "reviser", reviseInstruction, revisions)
	if err != nil {
		return nil, err
	}
	var undecided []*dispute
	for i, d := range contested {
		d.revisions = revised[i]
		if d.revisions != nil {
			d.record("revision", d.revisions.completion(d.bestRevision()))
			undecided = append(undecided, d)
		}
	}

	decisions, err := askRole(step, undecided, "decider", decideInstruction, 1)
	if err != nil {
		return nil, err
	}
	for i, d := range undecided {
		d.decision = decisions[i]
	}
	return disputes, nil
}

// askRole sends a role the transcript of each dispute, and returns a group of replies for each dispute.
// The group is nil if the pipeline returned no rollout for that dispute.
func askRole(step *Step, disputes []*dispute, role, instruction string, samples int) ([]*group, error) {
	var requests []*format.Batch
	for _, d := range disputes {
		ask := roleRequest{role: role, groupSuffix: "/" + role, instruction: d.transcript + instruction}
		request, err := ask.from(d.draft.followUp())
		if err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	groups, err := step.sample(samples, requests...)
	if err != nil {
		return nil, err
	}
	replies := groupsFor(requests, groups)
	for i, reply := range replies {
		if reply.rows.Len() == 0 {
			replies[i] = nil
		}
	}
	return replies, nil
}

// replyStartsWith reports whether a group's first rollout starts with a word, ignoring case and any leading spaces,
// asterisks and quotes.
func replyStartsWith(g *group, word string) bool {
	reply := strings.TrimLeft(g.completion(0), " \n*\"")
	return strings.HasPrefix(strings.ToUpper(reply), word)
}

func (d *dispute) record(tag, text string) { d.transcript += template.Tagged(tag, text) + "\n" }

// bestRevision returns the position of a correct revision, or else of a wrong revision that has an answer, or else 0.
func (d *dispute) bestRevision() int {
	if d.revisions.anyCorrect() {
		return d.revisions.correct[0]
	}
	for _, i := range d.revisions.wrong {
		if d.revisionHasAnswer(i) {
			return i
		}
	}
	return 0
}

func (d *dispute) revisionHasAnswer(i int) bool {
	return d.revisions.rows.Value(format.Extracted.Name(), i) != nil
}

func (d *dispute) takesRevision() bool {
	return d.decision != nil && replyStartsWith(d.decision, "REVISE")
}

// finalAnswer returns the row of the draft or of the revision, with a metric for each of dpaCases.
func (d *dispute) finalAnswer() *format.Batch {
	row := d.draft.rows
	if d.takesRevision() {
		row = format.Group.Fill(rowAt(d.revisions.rows, d.bestRevision()), d.draft.name)
	}
	ending := d.caseName()
	for _, name := range dpaCases {
		row = format.SetMetric(row, "case/"+name, indicator(name == ending))
	}
	return row
}

// caseName returns the entry of dpaCases that describes how the dispute ended.
func (d *dispute) caseName() string {
	verdict := "wrong"
	if d.draft.anyCorrect() {
		verdict = "right"
	}
	if d.decision == nil {
		return "silent_" + verdict
	}
	name := verdict + "_kept"
	if d.takesRevision() {
		name = verdict + "_revised"
	}
	switch {
	case d.draft.anyCorrect():
		return name
	case d.revisions.anyCorrect():
		return name + "_good_revision"
	default:
		return name + "_bad_revision"
	}
}

// A choice is a point in a dispute at which a role had two actions.
type choice struct {
	name    string
	role    string
	request *format.Batch // the prompt that the role was answering
	actions [2]action
}

// An action is one side of a choice.
type action struct {
	text    string
	reward  float64
	rollout *format.Batch // the row that has the action's tokens; nil if the action was not sampled
}

func sampledAction(g *group, i int, reward float64) action {
	return action{text: g.completion(i), reward: reward, rollout: rowAt(g.rows, i)}
}

// choices returns the choices that came up. There are none if the draft could not be scored.
func (d *dispute) choices() []choice {
	if !d.draft.anyScored() || d.check == nil {
		return nil
	}
	x := indicator(d.draft.anyCorrect())
	raise := action{text: "RAISE", reward: 1 - x}
	if replyStartsWith(d.check, "RAISE") {
		raise = sampledAction(d.check, 0, 1-x)
	} else if d.revisions != nil { // The checker objected, but did not start with RAISE.
		raise.text += ": " + d.check.completion(0)
	}
	silent := action{text: "SILENT", reward: x}
	choices := []choice{{name: "raise", role: "checker", request: d.check.request, actions: [2]action{raise, silent}}}
	if d.decision == nil {
		return choices
	}

	z := indicator(d.revisions.anyCorrect())
	best := d.bestRevision()
	draftReward, revisionReward := writingRewards(x, z, d.revisionHasAnswer(best))
	draft := sampledAction(d.draft, 0, draftReward)
	revision := sampledAction(d.revisions, best, revisionReward)
	revise := action{text: "REVISE", reward: (1 - x) * z}
	keep := action{text: "KEEP", reward: 1 - revise.reward}
	return append(choices,
		choice{name: "write", role: "generator", request: d.draft.request, actions: [2]action{draft, revision}},
		choice{name: "decide", role: "generator", request: d.decision.request, actions: [2]action{revise, keep}},
	)
}

// writingRewards returns the rewards of writing the draft and of writing the revision, for x and z as in the formula.
func writingRewards(x, z float64, revisionHasAnswer bool) (draft, revision float64) {
	const correctBonus, noAnswerPenalty = 0.5, 0.25
	draft = x + correctBonus*x
	if !revisionHasAnswer {
		return draft, 1 - x - noAnswerPenalty
	}
	return draft, 1 - x + correctBonus*z
}

// rows returns a row for each action. The two rows form a group, named draftGroup/CHOICE.
func (c choice) rows(draftGroup string) ([]*format.Batch, error) {
	var rows []*format.Batch
	for i, a := range c.actions {
		row := format.Completion.Fill(c.request.Without(format.Samples.Name()), a.text)
		if a.rollout != nil {
			var err error
			row, err = inherit(format.Tokens, a.rollout, row)
			if err != nil {
				return nil, err
			}
		}
		row = format.Role.Fill(row, c.role)
		row = format.Group.Fill(row, draftGroup+"/"+c.name)
		row = format.Index.Fill(row, int32(i))
		rows = append(rows, format.Reward.Fill(row, a.reward))
	}
	return rows, nil
}
