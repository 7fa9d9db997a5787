//go:build families

package test

import (
	"fmt"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

// A new head is 0, so the first step of SGD moves nothing else. With a return of R for the only trained token, it
// makes the head lr·R times that token's hidden state, and the bias lr·R. The language model gives those states.
func TestFamiliesTakeANewHead(t *testing.T) {
	const row = `{"prompt_tokens": [5, 6, 7], "tokens": [8, 9, 10], "mask": [false, true, false], "returns": [0, 2, 0]}`
	const lr, target = 0.1, 2
	for i, name := range mt.FamilyNames(t) {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.write("row.jsonl", row)
			model := mt.ReadFamily(t, name).WriteModel(t)
			hidden := s.perToken(s.run("score row.jsonl --dtype f32 --format jsonl --feature hidden:layer=-1 --model "+model).
				stdout, "hidden")
			states := slices.Collect(slices.Chunk(hidden, len(hidden)/3))
			var want []float64
			for _, state := range states {
				want = append(want, lr*target*(floats.Dot(state, states[1])+1))
			}

			rank := 4 * (i % 2) // both ways for each family would take twice as long
			s.run(fmt.Sprintf("update row.jsonl --model %s --run run --loss value:clip=0 --lora-rank %d --lr %g "+
				"--optimizer sgd --max-grad-norm 0 --dtype f32; rlpipe export run -o critic", model, rank, lr))
			got := s.perToken(s.run("score row.jsonl --dtype f32 --format jsonl --critic-model critic").stdout, "values")
			s.wantClose("the values", got, want, 1e-4*slices.Max(want))
		})
	}
}
