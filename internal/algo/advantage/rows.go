package advantage

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rlpipe/rlpipe/format"
)

// maxReward keeps sums of squares finite, and advantages within float32.
const maxReward = 1e30

// NewStep reads what an estimator needs from the rows of one step.
func NewStep(rows *format.Batch, needs Need) (*Step, error) {
	rollouts, err := readScores(rows, needs)
	if err != nil {
		return nil, err
	}
	s := &Step{Rows: rows}
	if err := cmp.Or(s.readPlace(needs), readTokens(rows, rollouts, needs), readMeanStates(rows, rollouts, needs)); err != nil {
		return nil, err
	}
	names, err := format.Groups(rows)
	if err != nil && needs&Peers != 0 {
		return nil, err
	} else if err != nil {
		names = make([]string, rows.Len())
	}
	place, sizes := map[string]int{}, map[string]int{}
	for i, name := range names {
		sizes[name]++
		if s.largest = max(s.largest, sizes[name]); rollouts[i] == nil {
			continue
		}
		if _, seen := place[name]; !seen {
			place[name], s.Groups = len(s.Groups), append(s.Groups, nil)
		}
		s.Groups[place[name]] = append(s.Groups[place[name]], rollouts[i])
	}
	return s, nil
}

// Lonely reports whether every group has one row.
func (s *Step) Lonely() bool { return s.largest == 1 }

func (s *Step) readPlace(needs Need) error {
	numbers, _, err := format.Step.Optional(s.Rows)
	if err != nil {
		return err
	}
	if s.Number = numbers[0]; needs&Planned == 0 {
		return nil
	}
	planned, err := format.Steps.Get(s.Rows)
	if err == nil {
		s.Planned = max(1, planned[0])
	}
	return err
}

// readScores gives nil for a row that was not scored.
func readScores(rows *format.Batch, needs Need) ([]*Rollout, error) {
	rollouts := make([]*Rollout, rows.Len())
	if needs&(Rewards|Verdicts) == 0 {
		for i := range rollouts {
			rollouts[i] = &Rollout{Row: i}
		}
		return rollouts, nil
	}
	readRewards := format.Reward.Optional
	if needs&Rewards != 0 || !rows.Has(format.Correct.Name()) {
		readRewards = format.Reward.Nullable
	}
	rewards, noReward, rewardErr := readRewards(rows)
	correct, noVerdict, correctErr := format.Correct.Optional(rows)
	if err := cmp.Or(rewardErr, correctErr); err != nil {
		return nil, err
	}
	for i, reward := range rewards {
		switch hasReward := !noReward[i] && !math.IsNaN(reward); {
		case !hasReward && (rows.Has(format.Reward.Name()) || noVerdict[i]):
		case math.Abs(reward) > maxReward:
			return nil, fmt.Errorf("%s: the reward %g is beyond ±%g; give a smaller one, or null for a row that cannot be scored", rows.Where(i), reward, maxReward)
		case needs&Verdicts != 0 && noVerdict[i]:
			return nil, format.MissingVerdict(rows, i)
		default:
			rollouts[i] = &Rollout{Row: i, Reward: reward, Correct: correct[i]}
		}
	}
	return rollouts, nil
}

// lengthsOf gives each row's tokens, with the masked ones, and the places of the others.
func lengthsOf(rows *format.Batch) (lengths []int, kept [][]int, err error) {
	tokens, _, tokensErr := format.Tokens.Nullable(rows)
	masks, noMask, maskErr := format.Mask.Optional(rows)
	if err := cmp.Or(tokensErr, maskErr); err != nil {
		return nil, nil, err
	}
	lengths, kept = make([]int, rows.Len()), make([][]int, rows.Len())
	for i := range tokens {
		if lengths[i] = len(tokens[i]); !noMask[i] && len(masks[i]) != lengths[i] {
			return nil, nil, fmt.Errorf("%s: mask has %d values for %d tokens", rows.Where(i), len(masks[i]), lengths[i])
		}
		for at := range lengths[i] {
			if noMask[i] || masks[i][at] {
				kept[i] = append(kept[i], at)
			}
		}
	}
	return lengths, kept, nil
}

func readTokens(rows *format.Batch, rollouts []*Rollout, needs Need) error {
	if needs&(Lengths|LogProbs|Entropies|Reference|Taught|Polarities|TokenStates) == 0 {
		return nil
	}
	lengths, kept, err := lengthsOf(rows)
	if err != nil {
		return err
	}
	scored := Group(slices.DeleteFunc(slices.Clone(rollouts), func(r *Rollout) bool { return r == nil }))
	for _, r := range scored {
		r.Length = len(kept[r.Row])
	}
	old := format.Logprobs
	if rows.Has(format.PolicyLogprobs.Name()) { // it is rounded as the reference's are
		old = format.PolicyLogprobs
	}
	for _, list := range []struct {
		need   Need
		column format.Column[[]float32]
		field  func(*Rollout) *[]float64 // nil for States, which has a vector for each token
	}{
		{LogProbs, old, func(r *Rollout) *[]float64 { return &r.LogProbs }},
		{Entropies, format.Entropy, func(r *Rollout) *[]float64 { return &r.Entropy }},
		{Reference, format.RefLogprobs, func(r *Rollout) *[]float64 { return &r.Ref }},
		{Taught, format.TeacherLogprobs, func(r *Rollout) *[]float64 { return &r.Teacher }},
		{Polarities, format.Polarity, func(r *Rollout) *[]float64 { return &r.Polarity }},
		{TokenStates, format.Hidden, nil},
	} {
		if needs&list.need == 0 {
			continue
		}
		width := 1
		for i, r := range scored.where(func(r *Rollout) bool { return lengths[r.Row] > 0 }) {
			if list.need == Taught && rows.Has(list.column.Name()) && rows.Value(list.column.Name(), r.Row) == nil {
				continue
			}
			values, err := format.FloatsAt(list.column, rows, r.Row)
			if err != nil {
				return err
			}
			if list.field == nil && i == 0 {
				width = max(1, len(values)/lengths[r.Row])
			}
			if len(values) != width*lengths[r.Row] {
				return fmt.Errorf("%s: %s has %d values for %d tokens", rows.Where(r.Row), list.column.Name(), len(values), lengths[r.Row])
			}
			for _, at := range kept[r.Row] {
				if list.field == nil {
					r.States = append(r.States, values[at*width:][:width])
				} else {
					*list.field(r) = append(*list.field(r), values[at])
				}
			}
		}
	}
	return nil
}

func readMeanStates(rows *format.Batch, rollouts []*Rollout, needs Need) (err error) {
	width := 0
	for _, r := range rollouts {
		if r == nil || needs&MeanStates == 0 {
			continue
		}
		if r.PromptState, err = format.FloatsAt(format.PromptHidden, rows, r.Row); err != nil {
			return err
		}
		if r.CompletionState, err = format.FloatsAt(format.CompletionHidden, rows, r.Row); err != nil {
			return err
		}
		if width = cmp.Or(width, len(r.PromptState)); width == 0 || len(r.PromptState) != width || len(r.CompletionState) != width {
			return fmt.Errorf("%s: the hidden states are empty, or differ in width", rows.Where(r.Row))
		}
	}
	return nil
}

// Result returns the step's rows with what the estimator set.
func (s *Step) Result() (*format.Batch, error) {
	// Token advantages win over advantage, so those of an earlier estimator would hide the new ones.
	// Each token's hidden state has served its turn, and would fill the run's disk.
	rows, all := s.Rows.Without(format.TokenAdvantages.Name(), format.Hidden.Name()), s.All()
	advantages := make([]float64, rows.Len())
	for _, r := range all {
		advantages[r.Row] = r.Advantage
	}
	rows = format.Advantage.Set(rows, advantages, nil)
	var err error
	if slices.ContainsFunc(all, func(r *Rollout) bool { return r.TokenAdvantages != nil }) {
		if rows, err = setTokenAdvantages(rows, all); err != nil {
			return nil, err
		}
	}
	for _, r := range s.reports {
		rows = format.SetMetric(rows, r.name, r.value)
	}
	leftOut := make([]bool, rows.Len())
	for _, r := range all {
		leftOut[r.Row] = r.LeftOut
	}
	if !slices.Contains(leftOut, true) {
		return rows, nil
	}
	return format.LeaveOut(rows, leftOut)
}

func setTokenAdvantages(rows *format.Batch, all Group) (*format.Batch, error) {
	lengths, kept, err := lengthsOf(rows)
	if err != nil {
		return nil, err
	}
	lists, absent := make([][]float32, rows.Len()), slices.Repeat([]bool{true}, rows.Len())
	for _, r := range all {
		lists[r.Row], absent[r.Row] = make([]float32, lengths[r.Row]), r.TokenAdvantages == nil
		for t, advantage := range r.TokenAdvantages {
			lists[r.Row][kept[r.Row][t]] = float32(advantage)
		}
	}
	return format.TokenAdvantages.Set(rows, lists, absent), nil
}
