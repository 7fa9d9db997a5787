package stats

// These tests simulate evaluations, and count how often a 95% interval contains the true value.

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// coverage returns the share of trials whose interval contains the truth.
func coverage(truth float64, trial func() estimate) float64 {
	const trials = 1000
	var covered tally
	for range trials {
		e := trial()
		covered.add(indicator(e.low <= truth && truth <= e.high))
	}
	return covered.mean()
}

// simulatePrompt returns a prompt whose samples are each correct with the probability rate.
func simulatePrompt(random *rand.Rand, rate float64, samples int) *prompt {
	p := new(prompt)
	for range samples {
		correct := indicator(random.Float64() < rate)
		p.add(sample{reward: correct, correct: correct, length: math.NaN()})
	}
	return p
}

// Each prompt gets a pass rate from a beta distribution. With these, most prompts are always or never solved,
// so an interval that took the rows as independent would be far too narrow.
func TestWilsonIntervalCoversThePassRate(t *testing.T) {
	source := rand.NewPCG(1, 2)
	random := rand.New(source)
	var coverages tally
	lowest := 1.0
	for _, rates := range []distuv.Beta{
		{Alpha: 0.2, Beta: 0.2, Src: source},
		{Alpha: 0.1, Beta: 2, Src: source},
		{Alpha: 3, Beta: 0.1, Src: source},
		{Alpha: 2, Beta: 5, Src: source},
	} {
		for _, prompts := range []int{10, 30, 200} {
			for _, samples := range []int{1, 8} {
				passRates := make([]float64, prompts)
				got := coverage(rates.Mean(), func() estimate {
					for i := range passRates {
						passRates[i] = observedRate(random, rates.Rand(), samples)
					}
					return momentsOf(passRates).wilson()
				})
				t.Logf("beta(%v, %v), %d prompts of %d samples: %.3f", rates.Alpha, rates.Beta, prompts, samples, got)
				coverages.add(got)
				lowest = min(lowest, got)
			}
		}
	}
	// Counts are discrete, so for small sets the coverage swings by a few points around 95%.
	if lowest < 0.91 || coverages.mean() < 0.945 || coverages.mean() > 0.975 {
		t.Errorf("the coverage is %.3f on average and %.3f at worst", coverages.mean(), lowest)
	}
}

// observedRate returns pass@1 of some samples that are each correct with the probability rate.
func observedRate(random *rand.Rand, rate float64, samples int) float64 {
	correct := 0
	for range samples {
		if random.Float64() < rate {
			correct++
		}
	}
	return passAtK(samples, correct, 1)
}

// The second model solves what the first does, and also the share gain of what the first fails at.
func TestProportionDifferenceCoversTheGain(t *testing.T) {
	source := rand.NewPCG(3, 4)
	random := rand.New(source)
	rates := distuv.Beta{Alpha: 0.3, Beta: 0.5, Src: source}
	observe := func(rate float64, samples int) float64 {
		const margin = 1e-9 // gonum's binomial needs a probability strictly between 0 and 1
		passes := distuv.Binomial{N: float64(samples), P: min(max(rate, margin), 1-margin), Src: random}
		return passes.Rand() / float64(samples)
	}
	for _, gain := range []float64{0, 0.05, 0.4} {
		for _, prompts := range []int{10, 30, 200} {
			for _, samples := range []int{1, 8} {
				differences := make([]float64, prompts)
				got := coverage(gain*(1-rates.Mean()), func() estimate {
					for i := range differences {
						rate := rates.Rand()
						differences[i] = observe(rate+gain*(1-rate), samples) - observe(rate, samples)
					}
					return momentsOf(differences).proportionDifference()
				})
				t.Logf("gain %v, %d prompts of %d samples: %.3f", gain, prompts, samples, got)
				if got < 0.93 || prompts == 200 && got > 0.985 {
					t.Errorf("gain %v, %d prompts of %d samples: the coverage is %.3f", gain, prompts, samples, got)
				}
			}
		}
	}
}

func TestStratifiedAndPredictedIntervalsCoverTheTruth(t *testing.T) {
	source := rand.NewPCG(5, 6)
	random := rand.New(source)

	// One category has one rare task, and the other has two common ones.
	tasks := []struct {
		name, category string
		rate           float64
		prompts        int
	}{
		{name: "a", category: "x", rate: 0.5, prompts: 10},
		{name: "b", category: "y", rate: 0.1, prompts: 40},
		{name: "c", category: "y", rate: 0.3, prompts: 20},
	}
	const stratifiedMean = (0.5 + (0.1+0.3)/2) / 2
	stratified := coverage(stratifiedMean, func() estimate {
		success := newBestOfMetric("success_rate", 1, unitInterval, func(quality float64) float64 { return quality })
		for _, task := range tasks {
			for range task.prompts {
				p := simulatePrompt(random, task.rate, 1)
				p.values = map[string][]float64{qualityColumn.Name(): {p.correct.sum}}
				p.labels = []namedText{{taskColumn, task.name}, {categoryColumn, task.category}}
				success.add(p, nil)
			}
		}
		return success.values.moments().wilson()
	})

	const groupSize = 4
	rates := distuv.Beta{Alpha: 0.5, Beta: 1.5, Src: source} // whose mean is 0.25
	predicted := coverage(math.Pow(0.25, groupSize)+math.Pow(0.75, groupSize), func() estimate {
		flat := newFlatGroups()
		for range 50 {
			flat.add(simulatePrompt(random, rates.Rand(), groupSize), nil)
		}
		return flat.predicted()
	})

	t.Logf("success_rate: %.3f, flat_groups_predicted: %.3f", stratified, predicted)
	if min(stratified, predicted) < 0.93 || max(stratified, predicted) > 0.99 {
		t.Errorf("the coverage is %.3f and %.3f", stratified, predicted)
	}
}
