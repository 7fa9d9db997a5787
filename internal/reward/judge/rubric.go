package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// A sheet is one row's marks.
type sheet struct {
	brief
	criteria
	scores  []float64
	trouble string // why it has none
}

func (s *sheet) asksJudge() bool {
	return s.trouble == "" && slices.ContainsFunc(s.criteria, func(c criterion) bool { return c.rule == nil })
}

func (j judge) rubric(rows *format.Batch) ([]verdict, error) {
	if !rows.Has(rubricColumn) {
		_, err := format.NewColumn[string](rubricColumn).Get(rows)
		return nil, err
	}
	briefs, err := j.briefs(rows)
	if err != nil {
		return nil, err
	}
	sheets := make([]*sheet, rows.Len())
	for i := range sheets {
		all, err := criteriaOf(rows, i)
		if sheets[i] = (&sheet{brief: briefs[i], criteria: all, scores: make([]float64, len(all))}); err != nil {
			sheets[i].trouble = err.Error()
		}
		for at, c := range all {
			if c.rule != nil && c.rule.MatchString(briefs[i].response) {
				sheets[i].scores[at] = 1
			}
		}
	}
	mark := map[string]func([]*sheet) error{"json": j.markAtOnce, "yes": j.markEach}[j.String("form")]
	if err := mark(slices.DeleteFunc(slices.Clone(sheets), func(s *sheet) bool { return !s.asksJudge() })); err != nil {
		return nil, err
	}
	verdicts := make([]verdict, len(sheets))
	for i, s := range sheets {
		if verdicts[i] = (verdict{Reason: s.trouble, Failed: true}); s.trouble == "" {
			scores := make([]float32, len(s.scores))
			for at, score := range s.scores {
				scores[at] = float32(score)
			}
			verdicts[i] = verdict{Reward: new(s.reward(s.scores)), Reason: fmt.Sprintf("the criteria score %.2g", scores), More: format.Object{{Name: j.String("as") + "_scores", Value: scores}}}
		}
	}
	return verdicts, nil
}

func (j judge) markEach(sheets []*sheet) error {
	var chats []chat
	var into []*float64
	for _, s := range sheets {
		for at, c := range s.criteria {
			if c.rule == nil {
				chats, into = append(chats, s.asking("Criterion: "+c.text+"\nIs that true of the response?"+yesOrNo)), append(into, &s.scores[at])
			}
		}
	}
	shares, err := j.shares(chats)
	for i, share := range shares {
		*into[i] = share
	}
	for _, s := range sheets {
		if slices.ContainsFunc(s.scores, math.IsNaN) {
			s.trouble = saidNeither
		}
	}
	return err
}

const replyForm = `Reply with only a JSON object that has each criterion's number and its score, from 0 (not true of the response) to 1 (true), as in {"NUMBER": SCORE}.`

// markAtOnce tells the judge of a reply that it could not read, since at temperature 0 the same prompt would get it again.
func (j judge) markAtOnce(sheets []*sheet) error {
	var chats []chat
	for _, s := range sheets {
		chats = append(chats, s.asking("Criteria:\n"+s.listed(false)+replyForm))
	}
	for try := 0; try <= j.Int("retries") && len(sheets) > 0; try++ {
		replies, err := j.replies(chats, j.Int("tokens"))
		if err != nil {
			return err
		}
		unread := 0
		for i, s := range sheets {
			if s.trouble = ""; !s.read(replies[i]) {
				s.trouble = fmt.Sprintf("the judge's reply cannot be read: %.200q", replies[i])
				sheets[unread], chats[unread] = s, slices.Concat(chats[i], chat{{Role: "assistant", Content: template.WithoutSpecials(replies[i])}, {Role: "user", Content: replyForm}})
				unread++
			}
		}
		sheets, chats = sheets[:unread], chats[:unread]
	}
	return nil
}

var flatObject = regexp.MustCompile(`\{[^{}]*\}`)

// read takes the reply's last object. A criterion that it leaves out scores 0.
func (s *sheet) read(reply string) (found bool) {
	objects := flatObject.FindAllString(reply, -1)
	var marks map[string]any
	if len(objects) == 0 || json.Unmarshal([]byte(objects[len(objects)-1]), &marks) != nil {
		return false
	}
	for at, c := range s.criteria {
		if c.rule != nil {
			continue
		}
		switch mark := marks[strconv.Itoa(at+1)].(type) {
		case nil:
			s.scores[at] = 0
		case float64:
			s.scores[at], found = min(1, max(0, mark)), true
		case bool:
			s.scores[at], found = map[bool]float64{true: 1}[mark], true
		default:
			return false
		}
	}
	return found
}

var planCriteria = criteria{
	{text: "It understands the task.", weight: 1}, {text: "It is a sound plan.", weight: 1}, {text: "Its steps follow from each other.", weight: 1},
	{text: "Someone could act on it.", weight: 1}, {text: "It states the final answer.", weight: -1},
}

// traceLift takes a plan that the judge cannot grade to be of middling quality, as the authors do.
func (j judge) traceLift(rows *format.Batch) ([]verdict, error) {
	briefs, briefsErr := j.briefs(rows)
	solved, solvedErr := format.NewColumn[bool]("executor_correct").Get(rows)
	uplifts, upliftsErr := format.NewColumn[float64]("uplift").Get(rows)
	if err := cmp.Or(briefsErr, solvedErr, upliftsErr); err != nil {
		return nil, err
	}
	sheets, verdicts := make([]*sheet, rows.Len()), make([]verdict, rows.Len())
	for i := range sheets {
		sheets[i] = &sheet{brief: briefs[i], criteria: planCriteria, scores: make([]float64, len(planCriteria))}
	}
	if err := j.markEach(sheets); err != nil {
		return nil, err
	}
	for i, s := range sheets {
		quality := 0.5
		if s.trouble == "" {
			quality = s.reward(s.scores)
		}
		verdicts[i] = verdict{Reward: new(LiftReward(solved[i], uplifts[i], quality)), Correct: &solved[i], Reason: s.trouble, More: format.Object{{Name: "plan_quality", Value: quality}}}
	}
	return verdicts, nil
}

// LiftReward is TraceLift's: half for the executor's success, and half for what a plan of this quality added to it.
func LiftReward(solved bool, uplift, quality float64) float64 {
	return map[bool]float64{true: 0.5}[solved] + 0.5*quality*uplift
}
