package dataset

import (
	"math"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Plan says how prompts are cut into training steps.
type Plan struct {
	Steps     int64   // the number of steps; 0 if Epochs decides it, or if there is no limit
	Epochs    float64 // passes over the data; the last step may then be short
	Batch     int64   // prompts in a step
	Lag       int64   // step s is sampled from the weights after s-Lag steps
	Seed      int64
	NoShuffle bool
	// If Weights is set, the rows are cut into consecutive parts of the lengths in Sizes, one for each input file.
	// The parts are mixed in the proportions of Weights.
	Sizes   []int
	Weights []float64
	// Curriculum, if set, draws each step's prompts in place of the epochs' order.
	Curriculum Curriculum
}

// PolicyFor returns the version of the weights that a step is sampled from.
func (p Plan) PolicyFor(step int64) int64 { return max(0, step-p.Lag) }

// A Schedule makes any step of a plan on demand.
type Schedule struct {
	plan       Plan
	prompts    *Store
	order      mix
	totalDraws int64    // the number of prompts that all the steps draw together
	promptIDs  []string // read when a curriculum first needs them
}

// NewSchedule returns the schedule of a plan. The store must have all the prompts already, and must not be empty.
func NewSchedule(prompts *Store, plan Plan) *Schedule {
	totalDraws := int64(math.MaxInt64)
	if plan.Epochs > 0 {
		totalDraws = max(1, int64(math.Round(plan.Epochs*float64(prompts.Len()))))
		plan.Steps = (totalDraws + plan.Batch - 1) / plan.Batch
	}
	if plan.Weights == nil {
		plan.Sizes = []int{prompts.Len()}
		plan.Weights = []float64{1}
	}
	var order mix
	firstRow := 0
	for i, size := range plan.Sizes {
		order = append(order, &epochOrder{
			firstRow: firstRow,
			rowCount: size,
			seed:     plan.Seed,
			shuffle:  !plan.NoShuffle,
			weight:   plan.Weights[i],
		})
		firstRow += size
	}
	return &Schedule{plan: plan, prompts: prompts, order: order, totalDraws: totalDraws}
}

// Steps returns how many steps there are, or 0 if the plan does not say.
func (s *Schedule) Steps() int64 { return s.plan.Steps }

// Step returns the prompt rows of one step, with the columns that place them in the run.
func (s *Schedule) Step(step int64) (*format.Batch, error) {
	firstDraw := step * s.plan.Batch
	size := int(min(s.plan.Batch, s.totalDraws-firstDraw))
	picks, err := s.pick(step, firstDraw, size)
	if err != nil {
		return nil, err
	}
	rows, err := s.prompts.Take(picks)
	if err != nil {
		return nil, err
	}
	rowNumbers := make([]int32, size)
	for i := range rowNumbers {
		rowNumbers[i] = int32(i)
	}
	rows = markRowsWithoutGold(rows, s.prompts.anyHasGold)
	rows = format.Step.Fill(rows, step)
	if s.plan.Steps > 0 {
		rows = format.Steps.Fill(rows, s.plan.Steps)
	}
	rows = format.StepRows.Fill(rows, int32(size))
	rows = format.Row.Set(rows, rowNumbers, nil)
	rows = format.Policy.Fill(rows, s.plan.PolicyFor(step))
	return WithGroupsAndSeeds(rows, s.plan.Seed, firstDraw)
}

// pick returns the indices in the store of a step's prompts.
func (s *Schedule) pick(step, firstDraw int64, size int) ([]int, error) {
	if s.plan.Curriculum == nil {
		picks := make([]int, size)
		for i := range picks {
			picks[i] = s.order.rowAt(firstDraw + int64(i))
		}
		return picks, nil
	}
	if s.promptIDs == nil {
		ids, err := s.prompts.promptIDs()
		if err != nil {
			return nil, err
		}
		s.promptIDs = ids
	}
	return drawByWeight(s.plan.Curriculum, s.promptIDs, size, random.New("curriculum", s.plan.Seed, step)), nil
}

// WithGroupsAndSeeds gives each prompt row a group and a sampling seed that no other draw has.
// FirstDraw is the number of prompts that were drawn before these.
func WithGroupsAndSeeds(prompts *format.Batch, seed, firstDraw int64) (*format.Batch, error) {
	const seedLimit = 1 << 53 // smaller numbers are exact in jq and JavaScript too
	scan := format.NewScanner(prompts)
	ids := format.PromptID.Require(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	groups := make([]string, len(ids))
	seeds := make([]int64, len(ids))
	for i, id := range ids {
		draw := firstDraw + int64(i)
		groups[i] = id + "#" + strconv.FormatInt(draw, 10)
		seeds[i] = random.New("rollouts", seed, draw).Below(seedLimit)
	}
	prompts = format.Group.Set(prompts, groups, nil)
	return format.Seed.Set(prompts, seeds, nil), nil
}
