package dataset

import (
	"math"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Draw marks prompt rows as drawn from position on: each gets a group and a seed of its own.
func Draw(b *format.Batch, seed, position int64) (*format.Batch, error) {
	ids, err := format.PromptID.Get(b)
	if err != nil {
		return nil, err
	}
	groups, seeds := make([]string, b.Len()), make([]int64, b.Len())
	for i, id := range ids {
		at := position + int64(i)
		groups[i] = id + "#" + strconv.FormatInt(at, 10)
		seeds[i] = random.New("rollouts", seed, at).Below(1 << 53) // exact in jq and JavaScript too
	}
	return format.Seed.Set(format.Group.Set(b, groups, nil), seeds, nil), nil
}

// A Plan says how prompts are dealt into steps.
type Plan struct {
	Steps     int64   // how many, or 0 if Epochs says or nobody knows
	Epochs    float64 // passes over the data; the last step may then be short
	Batch     int64
	Lag       int64
	Seed      int64
	NoShuffle bool
	// Sizes and Weights, if there are any, cut the rows into parts that are mixed in those proportions.
	Sizes   []int
	Weights []float64
	// Curriculum, if there is one, draws each step's prompts in place of the epochs' order.
	Curriculum Curriculum
}

// A Schedule makes any step of a plan on demand.
type Schedule struct {
	plan    Plan
	prompts *Store
	order   mix
	ids     []string // for a curriculum
	draws   int64    // in all the steps
}

// NewSchedule takes all the rows, at least one, from an [Adapter].
func NewSchedule(prompts *Store, plan Plan) *Schedule {
	draws := int64(math.MaxInt64)
	if plan.Epochs > 0 {
		draws = max(1, int64(math.Round(plan.Epochs*float64(prompts.Len()))))
		plan.Steps = (draws + plan.Batch - 1) / plan.Batch
	}
	if plan.Weights == nil {
		plan.Sizes, plan.Weights = []int{prompts.Len()}, []float64{1}
	}
	s, first := &Schedule{plan: plan, prompts: prompts, draws: draws}, 0
	for i, size := range plan.Sizes {
		s.order = append(s.order, &order{first: first, rows: size, seed: plan.Seed, shuffle: !plan.NoShuffle, weight: plan.Weights[i]})
		first += size
	}
	return s
}

// Steps returns how many steps there are, or 0 if the plan does not say.
func (s *Schedule) Steps() int64 { return s.plan.Steps }

// Step returns the rows of one step.
func (s *Schedule) Step(step int64) (b *format.Batch, err error) {
	first := step * s.plan.Batch
	size := min(s.plan.Batch, s.draws-first)
	picks, places := make([]int, size), make([]int32, size)
	for i := range size {
		picks[i], places[i] = s.order.at(first+i), int32(i)
	}
	if c := s.plan.Curriculum; c != nil {
		if s.ids == nil {
			if s.ids, err = s.prompts.promptIDs(); err != nil {
				return nil, err
			}
		}
		picks = drawByWeight(c, s.ids, int(size), random.New("curriculum", s.plan.Seed, step))
	}
	if b, err = s.prompts.Take(picks); err != nil {
		return nil, err
	}
	b = format.Step.Fill(markGoldless(b, s.prompts.hasGold), step)
	if s.plan.Steps > 0 {
		b = format.Steps.Fill(b, s.plan.Steps)
	}
	b = format.Row.Set(format.StepRows.Fill(b, int32(size)), places, nil)
	return Draw(format.Policy.Fill(b, max(0, step-s.plan.Lag)), s.plan.Seed, first)
}
