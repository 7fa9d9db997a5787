package rounds

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var prefixSamplingMethod = method.Entry[Rule]{
	Name:    "prefix-sampling",
	Summary: "continues from the start of a rare success or a rare failure, to bring the pass rate towards a half",
	New:     func() Rule { return &prefixSampling{} },
}

// prefixSampling steers groups towards a pass rate of a half, where they teach the most. For a group that passes at
// most a quarter of the time, it samples a new group that continues from the start of one of its successes. For a group
// that passes at least three quarters of the time, the new group continues from the start of a failure. The copied
// start is "replayed", and the new groups are "replays". A controller sets how much of the rollout is replayed. Groups
// whose rollouts are all correct or all wrong are left out of the loss.
//
// Source: our reading of the abstract. The controller is ours.
type prefixSampling struct {
	groupSize int
}

func (p *prefixSampling) Settings() []method.Setting {
	return []method.Setting{groupSetting(&p.groupSize)}
}

func (*prefixSampling) KeepsState() {}

func (p *prefixSampling) Rollouts(step *Step) (*format.Batch, error) {
	controllers := replayControllers{}
	if err := step.loadState(&controllers); err != nil {
		return nil, err
	}
	groups, err := step.sample(p.groupSize, step.Prompts)
	if err != nil {
		return nil, err
	}

	stream := step.randomStream("replay")
	var requests []*format.Batch
	var parents []*group // the group that each request was made from
	for _, g := range groups {
		rare := rareRollouts(g)
		if len(rare) == 0 {
			continue
		}
		chosen := rare[stream.Below(int64(len(rare)))]
		request, err := replayRequest(g, chosen, controllers.of(g).Share)
		if err != nil {
			return nil, err
		}
		if request != nil {
			requests = append(requests, request)
			parents = append(parents, g)
		}
	}
	replays, err := step.sample(p.groupSize, requests...)
	if err != nil {
		return nil, err
	}

	var passRates []float64
	for i, replay := range groupsFor(requests, replays) {
		if replay.anyScored() {
			fromSuccess := parents[i].passRate() < targetPassRate
			controllers.of(parents[i]).observe(replay.passRate(), fromSuccess)
			passRates = append(passRates, replay.passRate())
		}
	}
	for _, g := range slices.Concat(groups, replays) {
		if err := g.keepIf(g.mixed()); err != nil {
			return nil, err
		}
		g.rows = measureSignal(len(g.correct), len(g.wrong)).addTo(g.rows)
	}
	rows := format.SetMetric(rowsOf(groups, replays), "replay_pass_rate", stat.Mean(passRates, nil))
	return rows, step.saveState(controllers)
}

const targetPassRate = 0.5

// rareRollouts returns the positions of the successes in a hard group, or of the failures in an easy one.
func rareRollouts(g *group) []int {
	const hard, easy = 0.25, 0.75
	switch {
	case g.passRate() <= hard:
		return g.correct
	case g.passRate() >= easy:
		return g.wrong
	default:
		return nil
	}
}

// replayRequest returns a request to continue from the start of rollout i. That start is the given share of the
// rollout's turns if it is an episode, and otherwise of its tokens. It returns nil if the rollout is too short to be
// cut.
func replayRequest(g *group, i int, share float64) (*format.Batch, error) {
	row := rowAt(g.rows, i)
	scan := format.NewScanner(row)
	tokens := format.Tokens.Require(scan)[0]
	turnSpans := format.TurnSpans.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	isEpisode := turnSpans.Has(0)
	spans := turnSpans.Values[0] // the start and the end of each turn
	units := len(tokens)
	if isEpisode {
		units = len(spans) / 2
	}
	if units < 2 {
		return nil, nil
	}
	const roundingSlack = 1e-9
	replayed := int(clamp(share*float64(units)+roundingSlack, 1, float64(units-1)))

	request := g.derivedRequest("replay", i)
	if !isEpisode {
		return format.PrefixTokens.Fill(request, tokens[:replayed]), nil
	}
	spans = spans[:2*replayed]
	request, err := inherit(format.EnvSeed, row, format.PrefixSpans.Fill(request, spans))
	if err != nil {
		return nil, err
	}
	end := min(len(tokens), max(0, int(spans[len(spans)-1])))
	return format.PrefixTokens.Fill(request, tokens[:end]), nil
}

// replayControllers is the rule's state. It has a controller for each number of correct rollouts in a group.
type replayControllers map[int]*replayController

// of returns the controller for a group's number of successes, and creates the controller on first use.
func (c replayControllers) of(g *group) *replayController {
	successes := len(g.correct)
	if c[successes] == nil {
		c[successes] = &replayController{Rate: targetPassRate, Share: 0.5}
	}
	return c[successes]
}

// A replayController adjusts how much of a rollout is replayed, so that the replays pass half of the time.
type replayController struct {
	Rate  float64 // the moving average of the replays' pass rate
	Share float64 // how much of a rollout is replayed
	Wait  int     // how many observations must pass before Share may change again
}

// observe updates the controller with one replay's pass rate. FromSuccess says that a correct rollout was replayed.
func (c *replayController) observe(passRate float64, fromSuccess bool) {
	const (
		momentum           = 0.95
		tolerance          = 0.03
		shareStep          = 0.05
		minShare, maxShare = 0.05, 0.95
		cooldown           = 5
	)
	c.Rate = momentum*c.Rate + (1-momentum)*passRate
	if c.Wait > 0 {
		c.Wait--
		return
	}
	if math.Abs(c.Rate-targetPassRate) <= tolerance {
		return
	}
	// Replaying more of a success raises the pass rate, and replaying more of a failure lowers it.
	tooEasy := c.Rate > targetPassRate
	change := shareStep
	if tooEasy == fromSuccess {
		change = -shareStep
	}
	c.Share = clamp(c.Share+change, minShare, maxShare)
	c.Wait = cooldown
}

// A learningSignal measures in four ways how much a group can teach. All four are greatest at a pass rate of a half.
type learningSignal struct {
	rewardEntropy        float64 // the entropy of the verdicts, in bits
	groupSurvival        float64 // the chance that a group with this pass rate is mixed
	meanSquaredAdvantage float64 // the mean square of RLOO's advantages
	contrastPairs        float64 // the number of pairs of a correct and a wrong rollout
}

func measureSignal(correct, wrong int) learningSignal {
	size := float64(correct + wrong)
	p := float64(correct) / size
	pairs := float64(correct * wrong)
	return learningSignal{
		rewardEntropy:        stat.Entropy([]float64{p, 1 - p}) / math.Ln2,
		groupSurvival:        1 - math.Pow(p, size) - math.Pow(1-p, size),
		meanSquaredAdvantage: pairs / math.Pow(max(1, size-1), 2),
		contrastPairs:        pairs,
	}
}

func (s learningSignal) addTo(rows *format.Batch) *format.Batch {
	rows = format.SetMetric(rows, "reward_entropy", s.rewardEntropy)
	rows = format.SetMetric(rows, "group_survival", s.groupSurvival)
	rows = format.SetMetric(rows, "mean_squared_advantage", s.meanSquaredAdvantage)
	return format.SetMetric(rows, "contrast_pairs", s.contrastPairs)
}
