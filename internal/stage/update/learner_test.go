package update

import (
	"math"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// sgdConfig is the flags' defaults, but with plain SGD and no clipping, so that a step is a multiple of its gradient.
func sgdConfig() Config {
	return Config{
		Loss: "clip", KLTerm: "k3", Importance: "auto", Optimizer: "sgd", Procedure: "plain", Batching: "groups",
		Minibatches: 1, Passes: 1, LoRARank: 16, BatchTokens: 256,
	}
}

// goldenLearner returns a learner on the small Llama, and its golden examples with a group for each.
func goldenLearner(t *testing.T, runtime model.Runtime, c Config) (*learner, *trainingSet) {
	methods := mt.Must(chooseMethods(c))(t)
	l := mt.Must(newLearner(mt.Adapted(t, runtime, "llama"), c, methods, c.BatchTokens))(t)
	objective := mt.Must(methods.objective("", false))(t)
	plan := &loss.Plan{Main: objective, Aggregation: loss.Aggregations[methods.aggregation]}
	set := newTrainingSet(&loss.Step{Planned: 10}, plan)
	golden := mt.GoldenObjective(t, "llama")
	for i, example := range golden.Examples {
		row := &loss.Row{Group: i, MaxTokens: 80, Assignment: loss.Assignment{Objective: objective, Scale: 1}}
		for _, advantage := range golden.Advantages[example] {
			row.Tokens = append(row.Tokens, loss.Token{Advantage: advantage})
		}
		set.add(example, row)
	}
	return l, set
}

func movement(t *testing.T, l *learner, set *trainingSet, steps int, lr float64) []float32 {
	return mt.Flat(mt.Movement(t, l.trainer, func() {
		for step := range int64(steps) {
			set.step.Number = step
			mt.Must(l.step(t.Context(), set, lr))(t)
		}
	}))
}

func setAdvantages(row *loss.Row, advantage float64) {
	for i := range row.Tokens {
		row.Tokens[i].Advantage = advantage
	}
}

func TestNoAggregationDependsOnTheMicroBatches(t *testing.T) {
	for aggregation := range loss.Aggregations {
		moved := func(batchTokens int) []float32 {
			c := sgdConfig()
			c.Aggregate = aggregation
			c.BatchTokens = batchTokens
			l, set := goldenLearner(t, mt.Runtime(t, "f32"), c)
			set.rows = set.rows[:4]
			return movement(t, l, set, 1, 1)
		}
		whole := moved(256)
		if distance := mt.Distance(moved(1), whole); distance > 1e-4 || slices.Max(whole) == 0 {
			t.Errorf("%s: the update is off by %g", aggregation, distance)
		}
	}
}

func TestAGroupIsComparedWholeHoweverItIsPacked(t *testing.T) {
	for _, spec := range []string{"lpo", "conspo"} {
		moved := func(batchTokens int) []float32 {
			c := sgdConfig()
			c.Loss = spec
			c.Passes = 2
			c.BatchTokens = batchTokens
			l, set := goldenLearner(t, mt.Runtime(t, "f32"), c)
			for i, row := range set.rows {
				row.Group = i / 4
				row.Reward = float64(i % 2)
				row.Correct = i%2 == 1
			}
			return movement(t, l, set, 2, 0.1)
		}
		whole := moved(256)
		if distance := mt.Distance(moved(1), whole); distance > 1e-3 || slices.Max(whole) == 0 {
			t.Errorf("%s: the update is off by %g", spec, distance)
		}
	}
}

// A KL term of no weight takes every row through the model, and changes no gradient.
func TestRowsWithoutAdvantageAreSkippedButCounted(t *testing.T) {
	moved := func(skips bool) []float32 {
		l, set := goldenLearner(t, mt.Runtime(t, "f32"), sgdConfig())
		if !skips {
			estimator := mt.Must(loss.KLEstimators.New("k1"))(t)
			set.plan.Main.Regularizers = []loss.Term{loss.KLPenalty{Estimator: estimator}}
		}
		setAdvantages(set.rows[3], 0)
		moved := movement(t, l, set, 1, 1)
		if skipped := set.rows[3].Tokens[0].LogProb == 0; skipped != skips {
			t.Errorf("skipped is %v, want %v", skipped, skips)
		}
		return moved
	}
	if distance := mt.Distance(moved(true), moved(false)); distance > 1e-4 {
		t.Errorf("skipping changed the update by %g", distance)
	}
}

func TestLaterMinibatchesAreComparedWithTheWeightsBeforeTheStep(t *testing.T) {
	c := sgdConfig()
	c.Minibatches = 2
	l, set := goldenLearner(t, mt.Runtime(t, "f32"), c)
	result := mt.Must(l.step(t.Context(), set, 0.1))(t)
	var old []float64
	for i, row := range set.rows {
		inFirstMinibatch := i < len(set.rows)/2
		for _, token := range row.Tokens {
			old = append(old, token.OldLogProb)
			if (token.Ratio() == 1) != inFirstMinibatch {
				t.Fatalf("row %d has a ratio of %g", i, token.Ratio())
			}
		}
	}
	if gap := mt.MaxGap(old, mt.ReadGolden(t, "llama").LoRA.LogProbs); gap > 1e-3 || result.updates != 2 {
		t.Errorf("%d updates, and the old log-probabilities are off by %g", result.updates, gap)
	}
}

// A small step of SGD lowers the loss by the rate times the gradient's squared norm. The similarity
// term is made to outweigh the others, so this checks its way back through the head and the model.
func TestPOPOsGradientIsTheSlopeOfItsLoss(t *testing.T) {
	const lr = 1e-6
	c := sgdConfig()
	c.Loss = "popo:similarity=100,momentum=1,width=8"
	for _, runtime := range mt.Runtimes(t, "f32") {
		l, set := goldenLearner(t, runtime, c)
		for _, row := range set.rows {
			setAdvantages(row, 0.5)
		}
		first := mt.Must(l.step(t.Context(), set, lr))(t)
		second := mt.Must(l.step(t.Context(), set, lr))(t)
		share := (first.loss - second.loss) / (lr * first.gradNorm * second.gradNorm)
		if math.Abs(share-1) > 0.02 {
			t.Errorf("on %s the loss fell by %g of what its gradient says", runtime, share)
		}
	}
}
