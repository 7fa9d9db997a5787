package stats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
)

// An Evaluation gathers verified rows. It keeps a few sums for each prompt, and no rows.
type Evaluation struct {
	by        []string
	seen      map[string]bool // the columns that any batch has had
	subsets   map[string]*subset
	anonymous int // rows that name no prompt
}

// A subset is the rows that share their values of the by columns.
type subset struct {
	values  format.Object
	prompts []*prompt // in order of first appearance, so that sums round the same way every time
	byID    map[string]*prompt
}

type prompt struct {
	where                              string // its first row
	samples, unscorable                int
	correct, reward, length, truncated tally
	rewardIsNoShare                    bool // some reward lies outside [0, 1]
}

// A tally sums a value over the samples that have it.
type tally struct {
	count int
	sum   float64
}

func (t *tally) add(value float64) { t.count, t.sum = t.count+1, t.sum+value }

func (t *tally) addBool(value bool) {
	if t.count++; value {
		t.sum++
	}
}

// NewEvaluation returns an Evaluation that reports on each combination of the by columns' values.
func NewEvaluation(by []string) *Evaluation {
	return &Evaluation{by: by, seen: map[string]bool{}, subsets: map[string]*subset{}}
}

// Add takes in more rows.
func (e *Evaluation) Add(rows *format.Batch) error {
	if !rows.Has(format.Reward.Name()) && !rows.Has(format.Correct.Name()) {
		_, err := format.Correct.Get(rows)
		return err
	}
	rewards, noReward, rewardErr := format.Reward.Optional(rows)
	correct, noCorrect, correctErr := format.Correct.Optional(rows)
	tokens, noTokens, tokensErr := format.Tokens.Optional(rows)
	finish, noFinish, finishErr := format.Finish.Optional(rows)
	ids, idErr := e.promptIDs(rows)
	if err := cmp.Or(rewardErr, correctErr, tokensErr, finishErr, idErr); err != nil {
		return err
	}
	for _, name := range rows.Names() {
		e.seen[name] = true
	}
	for i, id := range ids {
		if math.IsInf(rewards[i], 0) {
			return fmt.Errorf("%s: the reward is infinite; give a finite one, or null for a row that cannot be scored", rows.Where(i))
		}
		p := e.promptOf(rows, i, id)
		p.samples++
		hasReward := !noReward[i] && !math.IsNaN(rewards[i])
		if hasReward {
			p.reward.add(rewards[i])
			p.rewardIsNoShare = p.rewardIsNoShare || rewards[i] < 0 || rewards[i] > 1
		}
		if !noCorrect[i] {
			p.correct.addBool(correct[i])
		} else if !hasReward {
			p.unscorable++
		}
		if !noTokens[i] {
			p.length.add(float64(len(tokens[i])))
		}
		if !noFinish[i] {
			p.truncated.addBool(finish[i] == "length")
		}
	}
	return nil
}

// promptIDs prefers the prompt to the group, as a prompt that is drawn twice is still one problem.
func (e *Evaluation) promptIDs(rows *format.Batch) ([]string, error) {
	identities := []string{format.PromptID.Name(), format.Messages.Name(), format.Prompt.Name(), format.PromptTokens.Name()}
	switch {
	case slices.ContainsFunc(identities, rows.Has):
		return format.PromptIDs(rows)
	case rows.Has(format.Group.Name()):
		return format.Groups(rows)
	}
	ids := make([]string, rows.Len())
	for i := range ids {
		e.anonymous++
		ids[i] = "\x00" + strconv.Itoa(e.anonymous)
	}
	return ids, nil
}

func (e *Evaluation) promptOf(rows *format.Batch, i int, id string) *prompt {
	values := make(format.Object, len(e.by))
	for j, name := range e.by {
		values[j] = format.Field{Name: name, Value: rows.Value(name, i)}
	}
	key := string(format.AppendJSON(nil, values))
	s := e.subsets[key]
	if s == nil {
		s = &subset{values: values, byID: map[string]*prompt{}}
		e.subsets[key] = s
	}
	p := s.byID[id]
	if p == nil {
		p = &prompt{where: rows.Where(i)}
		s.byID[id], s.prompts = p, append(s.prompts, p)
	}
	return p
}

// sortedSubsets orders numbers by value and everything else as text.
func (e *Evaluation) sortedSubsets() []*subset {
	return slices.SortedFunc(maps.Values(e.subsets), func(a, b *subset) int {
		return slices.CompareFunc(a.values, b.values, func(x, y format.Field) int {
			textX, textY := string(format.AppendJSON(nil, x.Value)), string(format.AppendJSON(nil, y.Value))
			return cmp.Or(cmp.Compare(numberOrInf(textX), numberOrInf(textY)), cmp.Compare(textX, textY))
		})
	})
}

func numberOrInf(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.Inf(1)
	}
	return number
}
