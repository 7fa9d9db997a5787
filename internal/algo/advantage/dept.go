package advantage

import (
	"maps"
	"math"
	"path"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var deptMethod = method.Entry[Estimator]{
	Name:    "dept",
	Summary: "the reward minus a baseline for each role, which moves to an extreme when self-play is stuck",
	New:     func() Estimator { return &dept{} },
}

// dept keeps a fast and a slow moving average of each role's mean reward in self-play. Play is stuck when the two
// averages agree and the outcomes (win, draw, loss) hardly vary. H is the outcomes' entropy, scaled to [0, 1]:
//
//	w = (1 − tanh |fast − slow|) · √(1 − H)
//	A = r − ((1 − w) · slow + w · extreme)
//
// For a game with the step's commonest outcome, extreme is the highest value that the fast average has had. For any
// other game it is the lowest value. That penalizes the usual outcome and rewards the rare outcomes.
//
// Source: second-hand.
type dept struct {
	fastMomentum float64
	slowMomentum float64
}

func (d *dept) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&d.fastMomentum, "fast", 0.5, "the momentum of the fast baseline").Min(0).Max(1),
		method.Float(&d.slowMomentum, "slow", 0.95, "the momentum of the slow baseline").Min(0).Max(1),
	}
}

func (*dept) Needs() Needs { return Needs{Rewards: true, State: true} }

func (d *dept) Estimate(step *Step) error {
	scan := format.NewScanner(step.Rows)
	roles := format.Role.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	gamesByRole := map[string]Group{}
	for _, r := range step.Rollouts() {
		role := roles.Or(r.Row, "")
		gamesByRole[role] = append(gamesByRole[role], r)
	}
	for _, role := range slices.Sorted(maps.Keys(gamesByRole)) {
		games := gamesByRole[role]
		key := "role " + role
		baselines := decodeRoleBaselines(step.State[key])
		d.update(&baselines, stat.Mean(games.Rewards(), nil))
		step.State[key] = baselines.encode()

		entropy, intervention := baselines.setAdvantages(games)
		step.Report(path.Join("outcome_entropy", role), entropy)
		step.Report(path.Join("intervention", role), intervention)
	}
	return nil
}

func (d *dept) update(b *roleBaselines, meanReward float64) {
	b.fast = d.fastMomentum*b.fast + (1-d.fastMomentum)*meanReward
	b.slow = d.slowMomentum*b.slow + (1-d.slowMomentum)*meanReward
	b.highest = max(b.highest, b.fast)
	b.lowest = min(b.lowest, b.fast)
}

// roleBaselines is what DEPT carries from step to step for one role.
type roleBaselines struct {
	fast, slow      float64 // moving averages of the mean reward
	highest, lowest float64 // the highest and lowest values that fast has had
}

// decodeRoleBaselines reads what encode wrote. A role that has nothing stored starts at 0.
func decodeRoleBaselines(stored []float32) roleBaselines {
	var values [4]float32
	copy(values[:], stored)
	return roleBaselines{
		fast:    float64(values[0]),
		slow:    float64(values[1]),
		highest: float64(values[2]),
		lowest:  float64(values[3]),
	}
}

func (b roleBaselines) encode() []float32 {
	return []float32{float32(b.fast), float32(b.slow), float32(b.highest), float32(b.lowest)}
}

// setAdvantages applies the formula of [dept] to one role's games, and returns the formula's H and w.
func (b roleBaselines) setAdvantages(games Group) (entropy, intervention float64) {
	shares := make([]float64, outcomeCount)
	for _, r := range games {
		shares[outcomeOf(r)]++
	}
	floats.Scale(1/float64(len(games)), shares)
	commonest := floats.MaxIdx(shares)
	entropy = min(1, stat.Entropy(shares)/math.Log(outcomeCount))
	intervention = (1 - math.Tanh(math.Abs(b.fast-b.slow))) * math.Sqrt(1-entropy)
	for _, r := range games {
		extreme := b.lowest
		if outcomeOf(r) == commonest {
			extreme = b.highest
		}
		r.Advantage = r.Reward - ((1-intervention)*b.slow + intervention*extreme)
	}
	return entropy, intervention
}

// The outcomes of a game. If two are equally common, the earlier in this list counts as the commonest.
const (
	outcomeWin = iota
	outcomeDraw
	outcomeLoss
	outcomeCount
)

func outcomeOf(game *Rollout) int {
	switch {
	case game.Reward > 0:
		return outcomeWin
	case game.Reward < 0:
		return outcomeLoss
	default:
		return outcomeDraw
	}
}
