package train

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

func TestPackKeepsEveryExampleWithinTheLimit(t *testing.T) {
	example := rapid.Custom(func(t *rapid.T) *Example {
		prompt := make([]int32, 7*rapid.IntRange(1, 4).Draw(t, "prompt"))
		return &Example{Prompt: prompt, Scored: []int{rapid.IntRange(0, 60).Draw(t, "last")}}
	})
	rapid.Check(t, func(t *rapid.T) {
		most := rapid.IntRange(1, 100).Draw(t, "most")
		usual := rapid.IntRange(1, most).Draw(t, "usual")
		examples := rapid.SliceOf(example).Draw(t, "examples")
		shortestRow := rapid.IntRange(0, 30).Draw(t, "shortest row")
		microBatches := pack(examples, tokenLimits{usual: usual, most: most, shortestRow: shortestRow})
		for _, microBatch := range microBatches {
			tokens := max(tokensIn(microBatch), len(microBatch)*shortestRow)
			if tokens > most && len(microBatch) > 1 {
				t.Fatalf("%d tokens in one micro-batch", tokens)
			}
		}
		packed := slices.Concat(microBatches...)
		isLost := func(e *Example) bool { return !slices.Contains(packed, e) }
		if len(packed) != len(examples) || slices.ContainsFunc(examples, isLost) {
			t.Fatalf("the %d examples that were packed are not the %d that were given", len(packed), len(examples))
		}
	})
}

func TestALongPromptIsNotRepeatedForEachRow(t *testing.T) {
	examples := slices.Repeat([]*Example{{Prompt: make([]int32, 1200), Scored: []int{199}}}, 8)
	for most, want := range map[int]int{10000: 1, 2000: 2, 1280: 8} {
		if got := len(pack(examples, tokenLimits{usual: 1280, most: most})); got != want {
			t.Errorf("with room for %d tokens: %d micro-batches, want %d", most, got, want)
		}
	}
}

func TestAGPUHasFewSizesOfMicroBatch(t *testing.T) {
	for limit, want := range map[int][]int{
		16384: {1024, 4096, 8192, 12288, 16384},
		5248:  {1024, 4096, 6144},
		256:   {256},
	} {
		var sizes []int
		for tokens := 1; tokens <= limit; tokens++ {
			sizes = append(sizes, nn.Plain{}.Pad(roundUp(tokens, gpuSizes, limit)))
		}
		if got := slices.Compact(sizes); !slices.Equal(got, want) {
			t.Errorf("up to %d tokens, the sizes are %v, want %v", limit, got, want)
		}
	}
	if got := roundUp(300, gpuSizes, 256); got != 300 {
		t.Errorf("a row beyond the limit gets %d tokens", got)
	}
}
