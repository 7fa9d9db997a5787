package advantage

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

// advantages runs an estimator on rows whose groups are the letters of groups. A nil reward is null.
func advantages[T any](t rapid.TB, spec, groups string, rewards ...T) []float64 {
	t.Helper()
	var rows []format.Object
	for i, reward := range rewards {
		rows = append(rows, format.Object{{Name: "group", Value: groups[i : i+1]}, {Name: "reward", Value: reward}})
	}
	return column(t, format.Advantage, estimate(t, spec, nil, rows...))
}

func TestWorkedExamples(t *testing.T) {
	for _, c := range []struct {
		spec, groups string
		rewards      []any
		want         []float64
	}{
		{"grpo", "aaaa", []any{1, 0, 0, 0}, []float64{1.499997, -0.499999, -0.499999, -0.499999}},
		{"grpo:eps=1e-4", "aaaa", []any{1, 0, 0, 0}, []float64{1.4997, -0.4999, -0.4999, -0.4999}},
		{"grpo", "aaaa", []any{1, 1, 0, 0}, []float64{0.866024, 0.866024, -0.866024, -0.866024}},
		{"grpo", "aaaa", []any{1, nil, 0, 1}, []float64{0.577349, 0, -1.154699, 0.577349}},
		{"grpo", "aaaa", []any{1, math.NaN(), 0, 1}, []float64{0.577349, 0, -1.154699, 0.577349}},
		{"dr-grpo", "aaaa", []any{1, 0, 0, 0}, []float64{0.75, -0.25, -0.25, -0.25}},
		{"dr-grpo", "abcab", []any{1, 10, 7, 0, 30}, []float64{0.5, -10, 0, -0.5, 10}},
		{"rloo", "aaaa", []any{1, 0, 0, 0}, []float64{1, -0.333333, -0.333333, -0.333333}},
		{"rloo", "aaa", []any{1, nil, 0}, []float64{1, 0, -1}},
	} {
		if got := advantages(t, c.spec, c.groups, c.rewards...); !floats.EqualApprox(got, c.want, 1e-6) {
			t.Errorf("%s of %v: got %v, want %v", c.spec, c.rewards, got, c.want)
		}
	}
}

func TestFlatGroupsGetExactlyZero(t *testing.T) {
	for _, spec := range []string{"grpo", "grpo:eps=0", "dr-grpo", "rloo"} {
		for _, rewards := range [][]any{slices.Repeat([]any{0.7}, 7), {0.1, 0.1, 0.1}, {5}, {5, nil}, {nil, nil}} {
			if got := advantages(t, spec, "aaaaaaa", rewards...); !slices.Equal(got, make([]float64, len(rewards))) {
				t.Errorf("%s of %v: got %v", spec, rewards, got)
			}
		}
	}
}

func TestInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		quarter := rapid.Map(rapid.IntRange(-8, 8), func(n int) float64 { return float64(n) / 4 })
		rewards := rapid.SliceOfN(quarter, 2, 16).Draw(t, "rewards")
		group := strings.Repeat("a", len(rewards))
		shifted := slices.Clone(rewards)
		floats.AddConst(rapid.Float64Range(-100, 100).Draw(t, "shift"), shifted)

		for _, spec := range []string{"grpo", "dr-grpo", "rloo"} {
			got := advantages(t, spec, group, rewards...)
			if sum := floats.Sum(got); math.Abs(sum) > 1e-9 {
				t.Fatalf("%s sums to %v", spec, sum)
			}
			if moved := advantages(t, spec, group, shifted...); !floats.EqualApprox(got, moved, 1e-9) {
				t.Fatalf("%s changes with a constant: %v, then %v", spec, got, moved)
			}
		}
		for i, got := range advantages(t, "rloo", group, rewards...) {
			others := (floats.Sum(rewards) - rewards[i]) / float64(len(rewards)-1)
			if math.Abs(got-(rewards[i]-others)) > 1e-9 {
				t.Fatalf("rloo gives row %d %v; the others' mean is %v", i, got, others)
			}
		}
	})
}
