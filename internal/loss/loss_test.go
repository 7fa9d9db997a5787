package loss

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func apply(l Loss, token Token) Token {
	row := &Row{Tokens: []Token{token}}
	l.Apply([]*Row{row})
	return row.Tokens[0]
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6*max(1, math.Abs(b)) }

func TestClip(t *testing.T) {
	for _, c := range []struct {
		spec                      string
		advantage, ratio, loss, g float64
		clipped                   int
	}{
		{"clip", 1, 1.5, -1.2, 0, +1}, {"clip", 1, 0.5, -0.5, 0.5, 0}, {"clip", -1, 0.5, 0.8, 0, -1}, {"clip", -1, 1.5, 1.5, -1.5, 0},
		{"clip", 1, 1.25, -1.2, 0, +1}, {"clip:high=0.28", 1, 1.25, -1.25, 1.25, 0}, {"clip:low=0,high=0", -3, 1, 3, -3, 0},
		{"clip", -1, math.Exp(300), math.Exp(20), -math.Exp(20), 0},
	} {
		l, err := Losses.New(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		got := apply(l, Token{Advantage: c.advantage, LogProb: math.Log(c.ratio) - 400, Old: -400})
		if !near(got.Loss, c.loss) || !near(got.G, c.g) || got.Clipped != c.clipped {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAggregations(t *testing.T) {
	for name, want := range map[string]float64{"seq-mean": 1.5, "token-mean": 1.75, "constant": 0.875, "seq-sum": 3.5} {
		rows := []*Row{{Tokens: make([]Token, 1), MaxTokens: 4}, {Tokens: make([]Token, 3), MaxTokens: 4}}
		Aggregations[name].Weigh(rows)
		if got := rows[0].Weight*1 + rows[1].Weight*(2+2+2); !near(got, want) {
			t.Errorf("%s: got %g, want %g", name, got, want)
		}
	}
}

func TestKL(t *testing.T) {
	l := Clip(0.2, 0.2).WithKL(0.5)
	if got := apply(l, Token{LogProb: -1, Old: -1, Ref: -2}); !near(got.Loss, 0.5/math.E) || !near(got.G, 0.5*(1/math.E-1)) {
		t.Errorf("got %+v", got)
	}
	if l.Idle(&Row{Tokens: make([]Token, 1)}) {
		t.Error("a row without advantage still has a KL term")
	}
}

func TestGIsMinusTheSlopeOfTheLoss(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(name string, from, to float64) float64 { return rapid.Float64Range(from, to).Draw(t, name) }
		l := Clip(number("low", 0, 0.5), number("high", 0, 0.5)).WithKL(number("beta", 0, 1))
		token := Token{Advantage: number("advantage", -2, 2), LogProb: number("logprob", -2, 0), Old: number("old", -2, 0), Ref: number("ref", -2, 0)}
		const h = 1e-6
		below, above := token, token
		below.LogProb, above.LogProb = token.LogProb-h, token.LogProb+h
		below, token, above = apply(l, below), apply(l, token), apply(l, above)
		if slope := (above.Loss - below.Loss) / (2 * h); below.Clipped == 0 == (above.Clipped == 0) && below.Clipped == token.Clipped && !near(-token.G, slope) {
			t.Fatalf("G is %g, and the slope %g", token.G, slope)
		}
	})
}
