package stats

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func TestBestOfIsTheMeanOverAllSubsets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := prompt{qualities: rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0, 0.25, 0.7, 1, 1.5}), 1, 7).Draw(t, "qualities")}
		k := rapid.IntRange(1, len(p.qualities)).Draw(t, "k")
		var want tally
		for subset := range uint(1) << len(p.qualities) {
			best := 0.0
			for i, quality := range p.qualities {
				best = max(best, quality*float64(subset>>i&1))
			}
			if bits.OnesCount(subset) == k {
				want.add(best)
			}
		}
		if got := p.bestOf(k, func(q float64) float64 { return q }); math.Abs(got-want.mean()) > 1e-12 {
			t.Fatalf("got %v, want %v", got, want.mean())
		}
	})
}

// With 12 of 100 prompts gained and 4 lost, p = 13/102 and q = 5/102, and Bonett and Price's
// interval is p - q ± 1.959964 sqrt((p + q - (p - q)²) / 102).
func TestShareDifferenceWorkedExample(t *testing.T) {
	differences := slices.Concat(slices.Repeat([]float64{1}, 12), slices.Repeat([]float64{-1}, 4), make([]float64, 84))
	if got, want := momentsOf(differences).shareDifference(), (Estimate{0.08, -0.0016589, 0.1585217}); !near(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func momentsOf(values []float64) moments {
	var s series
	for _, value := range values {
		s.add(cell{}, value)
	}
	return s.moments()
}

func TestASeriesHasGonumsWeightedMoments(t *testing.T) {
	var s series
	values := []float64{0, 0.25, 1, 1, 0.5, 0.75}
	for i, c := range []cell{{"x", "a"}, {"y", "b"}, {"x", "a"}, {"y", "c"}, {"y", "b"}, {"y", "b"}} {
		s.add(c, values[i])
	}
	weights := []float64{1.0 / 4, 1.0 / 12, 1.0 / 4, 1.0 / 4, 1.0 / 12, 1.0 / 12}
	mean, squares, got := stat.Mean(values, weights), floats.MulTo(make([]float64, 6), weights, weights), s.moments()
	if !floats.EqualApprox([]float64{got.mean, got.variance, got.n}, []float64{mean, stat.MomentAbout(2, values, mean, squares), 1 / floats.Sum(squares)}, 1e-12) {
		t.Errorf("got %+v", got)
	}
}

// Each prompt comes back after all the others, long after its first rows went to the file.
func TestRowsInTheTemporaryFileCountAsAnyOthers(t *testing.T) {
	const prompts = 40000
	e, ids := NewEvaluation(nil), make([]string, prompts)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	for draw := range 4 {
		if err := e.Add(format.Correct.Fill(format.PromptID.Set(format.New(prompts), ids, nil), draw == 0)); err != nil {
			t.Fatal(err)
		}
	}
	report, err := e.Report(nil, nil)
	if err != nil || e.records.file == nil {
		t.Fatal(err, e.records.file)
	}
	if first, all := report.Metrics.Value("value", 0), report.Metrics.Value("value", 1); report.Prompts != prompts || first != 0.25 || all != 1.0 {
		t.Errorf("%d prompts have pass@1 %v and pass@4 %v", report.Prompts, first, all)
	}
}

// coverage returns how often the interval of a trial holds the truth.
func coverage(truth float64, trial func() Estimate) float64 {
	var covered tally
	for range 1000 {
		e := trial()
		covered.add(indicator(e.Low <= truth && truth <= e.High))
	}
	return covered.mean()
}

func drawPrompt(random *rand.Rand, rate float64, samples int) *prompt {
	p := new(prompt)
	for range samples {
		correct := indicator(random.Float64() < rate)
		p.add(sample{reward: correct, correct: correct, quality: correct, length: math.NaN()})
	}
	return p
}

// The second model also solves a part, gain, of what the first fails at.
func TestShareDifferenceCoversTheTruth(t *testing.T) {
	source := rand.NewPCG(3, 4)
	random, rates := rand.New(source), distuv.Beta{Alpha: 0.3, Beta: 0.5, Src: source}
	for _, gain := range []float64{0, 0.05, 0.4} {
		for _, prompts := range []int{10, 30, 200} {
			for _, samples := range []int{1, 8} {
				passRate := func(rate float64) float64 {
					return distuv.Binomial{N: float64(samples), P: min(max(rate, 1e-9), 1-1e-9), Src: random}.Rand() / float64(samples)
				}
				got := coverage(gain*(1-rates.Mean()), func() Estimate {
					differences := make([]float64, prompts)
					for i := range differences {
						rate := rates.Rand()
						differences[i] = passRate(rate+gain*(1-rate)) - passRate(rate)
					}
					return momentsOf(differences).shareDifference()
				})
				t.Logf("gain %v, %d prompts of %d samples: %.3f", gain, prompts, samples, got)
				if got < 0.93 || prompts == 200 && got > 0.985 {
					t.Errorf("gain %v, %d prompts of %d samples: the coverage is %.3f", gain, prompts, samples, got)
				}
			}
		}
	}
}

func TestBalancedAndPredictedIntervalsCoverTheTruth(t *testing.T) {
	source := rand.NewPCG(5, 6)
	random, rates := rand.New(source), distuv.Beta{Alpha: 0.5, Beta: 1.5, Src: source}
	// One category has a rare task; the other has two common ones.
	balanced := coverage((0.5+(0.1+0.3)/2)/2, func() Estimate {
		success := optBenchMetrics([]int{1}, share)[0]
		for _, task := range []struct {
			name, category string
			rate           float64
			size           int
		}{{"a", "x", 0.5, 10}, {"b", "y", 0.1, 40}, {"c", "y", 0.3, 20}} {
			for range task.size {
				p := drawPrompt(random, task.rate, 1)
				p.task, p.category = task.name, task.category
				success.add(p, nil)
			}
		}
		return success.values.moments().wilson()
	})
	predicted := coverage(math.Pow(0.25, 4)+math.Pow(0.75, 4), func() Estimate {
		var flat flatForecast
		for range 50 {
			flat.add(drawPrompt(random, rates.Rand(), 4))
		}
		return flat.estimate()
	})
	t.Logf("success_rate: %.3f, flat_groups_predicted: %.3f", balanced, predicted)
	if min(balanced, predicted) < 0.93 || max(balanced, predicted) > 0.99 {
		t.Errorf("the coverage is %.3f and %.3f", balanced, predicted)
	}
}
