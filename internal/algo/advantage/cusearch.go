package advantage

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var cuSearchMethod = method.Entry[Estimator]{
	Name:    "cusearch",
	Summary: "grpo, training only on the episodes that searched deepest",
	New:     func() Estimator { return &cuSearch{} },
}

// cuSearch computes GRPO's advantage on whole groups, and then trains on only a share of the step's rows. An episode's
// depth is its number of searches, from the column search_depth.
//
// With mode=auto, it keeps the deepest episodes. With mode=phase, it prefers the episodes at a threshold depth, then
// deeper episodes, then shallower episodes. The threshold rises by 1 in each step where the episodes deeper than the
// threshold could fill the share by themselves.
//
// Source: the authors' README. The variant mode=phase is our reading.
type cuSearch struct {
	keptShare float64
	mode      string
}

const cuSearchStateKey = "threshold"

func (c *cuSearch) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&c.keptShare, "keep", 0.5, "the share of the step's rows that is trained on").Above(0).Max(1),
		method.Choice(&c.mode, "mode", []string{"auto", "phase"},
			"keep the deepest episodes, or the episodes at a threshold depth that rises"),
	}
}

func (c *cuSearch) Needs() Needs { return Needs{Rewards: true, Groups: true, State: c.mode == "phase"} }

func (c *cuSearch) Estimate(step *Step) error {
	scan := format.NewScanner(step.Rows)
	depths := format.SearchDepth.RequireNullable(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	depth := func(r *Rollout) float64 { return float64(depths.Values[r.Row]) }
	setGRPOAdvantages(step.Groups...)

	const roundingSlack = 1e-9 // Without the slack, 0.29 of 100 rows would round down to 28.
	quota := max(1, int(c.keptShare*float64(step.Rows.Len())+roundingSlack))
	rollouts := step.Rollouts()

	// The rollouts with the lowest ranks are kept.
	rank := func(r *Rollout) float64 { return -depth(r) }
	if c.mode == "phase" {
		threshold := updateDepthThreshold(step.State, rollouts.Map(depth), quota)
		step.Report("depth_threshold", threshold)
		rank = func(r *Rollout) float64 {
			if depth(r) < threshold {
				return math.MaxInt32 - depth(r) // Shallower episodes come last, the deepest of them first.
			}
			return depth(r)
		}
	}
	slices.SortFunc(rollouts, func(a, b *Rollout) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Row, b.Row))
	})
	for i, r := range rollouts {
		r.LeftOut = i >= quota
	}
	step.Report("search_depth", stat.Mean(rollouts.Map(depth), nil))
	return nil
}

// updateDepthThreshold adds 1 to the stored threshold if at least quota depths exceed it. It returns the threshold.
func updateDepthThreshold(state map[string][]float32, depths []float64, quota int) float64 {
	threshold := 0.0
	stored := state[cuSearchStateKey]
	if len(stored) > 0 {
		threshold = float64(stored[0])
	}
	deeper := floats.Count(func(depth float64) bool { return depth > threshold }, depths)
	if deeper >= quota {
		threshold++
	}
	state[cuSearchStateKey] = []float32{float32(threshold)}
	return threshold
}
