package dataset

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func newCurriculum(t *testing.T, spec string) Curriculum {
	t.Helper()
	curriculum, err := Curricula.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return curriculum
}

// gaussianAfterOneStep has seen pass rates of 0, 0.75 and 1. One row of "mostly" could not be scored.
func gaussianAfterOneStep(t *testing.T) Curriculum {
	t.Helper()
	curriculum := newCurriculum(t, "gaussian:momentum=0")
	rollouts := parseRows(t, `prompt_id,group,correct
never,1,false
mostly,2,true
mostly,2,true
mostly,2,
mostly,2,true
mostly,2,false
always,3,true`)
	if err := ObserveStep(curriculum, rollouts); err != nil {
		t.Fatal(err)
	}
	return curriculum
}

func TestGaussianWeightsPeakAtAPassRateOfAHalf(t *testing.T) {
	curriculum := gaussianAfterOneStep(t)
	var weights []float64
	for _, id := range []string{"never", "unseen", "mostly", "always"} {
		weights = append(weights, math.Exp(curriculum.LogWeight(id)))
	}
	if !floats.EqualApprox(weights, []float64{0.360448, 1, 0.774837, 0.360448}, 1e-5) {
		t.Errorf("the weights are %v", weights)
	}
}

func TestPromptsAreDrawnByWeightWithoutReplacement(t *testing.T) {
	const draws = 40000
	curriculum := gaussianAfterOneStep(t)
	ids := []string{"never", "unseen", "mostly"}
	stream := random.New("test")
	drawnFirst := make([]float64, len(ids))
	for range draws {
		picks := drawByWeight(curriculum, ids, 2, stream)
		if picks[0] == picks[1] {
			t.Fatalf("drew %v", picks)
		}
		drawnFirst[picks[0]] += 1.0 / draws
	}
	if !floats.EqualApprox(drawnFirst, []float64{0.168805, 0.468322, 0.362873}, 0.01) {
		t.Errorf("the first draws have the shares %v", drawnFirst)
	}
}

func TestGaussianMovesThePassRateByATenthByDefault(t *testing.T) {
	curriculum := newCurriculum(t, "gaussian")
	curriculum.Observe("a", 1)
	const (
		offset = 0.55 - 0.5
		sigma  = 0.35
		want   = -offset * offset / (2 * sigma * sigma)
	)
	got := curriculum.LogWeight("a")
	if math.Abs(got-want) > 1e-12 {
		t.Errorf("the log-weight is %v, want %v", got, want)
	}
}
