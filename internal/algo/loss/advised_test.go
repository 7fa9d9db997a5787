package loss

import (
	"math"
	"testing"
)

func TestAIPO(t *testing.T) {
	row := rowOf(1, math.Log(0.001), math.Log(0.5), 0)
	row.Tokens[0].Advised, row.Tokens[1].Advised = true, true
	run(named(t, "aipo"), Step{}, row)
	g := pushes(row)
	expect(t, "each kind has its own mean", []float64{row.Weight * g[0], row.Weight * g[1], row.Weight * g[2]}, 0.2/2, 0.5/2, 1)

	alone, plain := []*Row{rowOf(1, 0.1, 0.5), rowOf(-2, -0.1)}, []*Row{rowOf(1, 0.1, 0.5), rowOf(-2, -0.1)}
	expect(t, "the loss without advice", []float64{run(named(t, "aipo"), Step{}, alone...)}, run(named(t, "clip"), Step{}, plain...))
	expect(t, "its gradient", pushes(alone...), pushes(plain...)...)
}
