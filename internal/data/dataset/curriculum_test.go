package dataset

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

func TestGaussianCurriculum(t *testing.T) {
	c, _ := Curricula.New("gaussian:momentum=0")
	rows := "prompt_id,group,correct\na,1,false\nc,2,true\nc,2,true\nc,2,\nc,2,true\nc,2,false\nd,3,true\n"
	if err := Teach(c, readAll(t, strings.NewReader(rows))); err != nil {
		t.Fatal(err)
	}
	var weights []float64
	for _, id := range []string{"a", "unseen", "c", "d"} {
		weights = append(weights, math.Exp(c.LogWeight(id)))
	}
	if !floats.EqualApprox(weights, []float64{0.360448, 1, 0.774837, 0.360448}, 1e-5) {
		t.Errorf("the weights are %v", weights)
	}
	const draws = 40000
	firsts, stream := make([]float64, 3), random.New("test")
	for range draws {
		picks := drawByWeight(c, []string{"a", "unseen", "c"}, 2, stream)
		if firsts[picks[0]] += 1.0 / draws; picks[0] == picks[1] {
			t.Fatalf("drew %v", picks)
		}
	}
	if !floats.EqualApprox(firsts, []float64{0.168805, 0.468322, 0.362873}, 0.01) {
		t.Errorf("the first draws have the shares %v", firsts)
	}
	slow, _ := Curricula.New("gaussian")
	if slow.Learn("a", 1); math.Abs(slow.LogWeight("a")+0.05*0.05/(2*0.35*0.35)) > 1e-12 {
		t.Errorf("one group moves the rate from 0.5 to other than 0.55")
	}
}

func TestDemonstrationsComeFromTheUsualColumns(t *testing.T) {
	for data, want := range map[string]string{
		`{"question":"Q","answer":"2 + 2\n#### 4"}`:                                                    "2 + 2\n#### 4",
		`{"prompt":"Q","completion":" A","answer":"4"}`:                                                " A",
		`{"messages":[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}]}`:              "A",
		`{"prompt":[{"role":"user","content":"Q"}],"completion":[{"role":"assistant","content":"A"}]}`: "A",
		`{"messages":[{"role":"user","content":"Q"}],"solution":"S"}`:                                  "S",
		`{"question":"Q"}`: "",
	} {
		if b, _, err := adapt(t, data, Options{Demonstrations: true}); (err != nil) != (want == "") || err == nil && b.Value("completion", 0) != want {
			t.Errorf("%s: %v", data, err)
		}
	}
}
