package adapter

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// PEFT's names for LoRA.
const (
	loraType  = "LORA"
	keyPrefix = "base_model.model."
	suffixA   = ".lora_A.weight"
	suffixB   = ".lora_B.weight"
)

// LoRA adds scale·B·A to the matrix of each linear module that it targets. A is [rank, in], and B is [out, rank].
// Each expert has an A and a B of its own, and they are stacked as the experts' matrices are.
type LoRA struct {
	// Rank and Alpha are the adapter's usual ones. What counts for a module is in its Target.
	Rank       int      `json:"r"`
	Alpha      float64  `json:"lora_alpha"`
	Stabilized bool     `json:"use_rslora"`
	Targets    []Target `json:"-"` // in the order of the forward pass
}

// NewLoRA returns a new adapter for [AllTargets].
func NewLoRA(config *model.Config, rank int, alpha float64, seed int64) Stored {
	lora, _ := ChooseLoRA(config, rank, alpha, AllTargets) // every model has linear modules
	return lora.Initialize(config, seed)
}

// Initialize gives the adapter weights as PEFT does: B is zero, so that the model is unchanged,
// and A is uniform within ±1/√in.
func (l LoRA) Initialize(config *model.Config, seed int64) Stored {
	tensors := map[string]safetensors.Tensor{}
	for name, dims := range l.Shapes(config) {
		values := make([]float32, dims[0]*dims[1])
		if strings.HasSuffix(name, suffixA) {
			fillUniform(values, 1/math.Sqrt(float64(dims[1])), seed, name)
		}
		tensors[name] = safetensors.FromFloats(values, dims...)
	}
	return Stored{Adapter: l, Tensors: tensors}
}

// fillUniform draws values within ±bound. Each weight's name seeds its own generator, so the weights' order is free.
func fillUniform(values []float32, bound float64, seed int64, name string) {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	random := rand.NewPCG(uint64(seed), hash.Sum64())
	for i := range values {
		unit := float64(int64(random.Uint64())) / (1 << 63)
		values[i] = float32(unit * bound)
	}
}

// target returns the Target for a module's name inside its layer, and whether there is one.
func (l LoRA) target(module string) (Target, bool) {
	i := slices.IndexFunc(l.Targets, func(t Target) bool { return t.Module == module })
	if i < 0 {
		return Target{}, false
	}
	return l.Targets[i], true
}

func (l LoRA) scale(t Target) float64 {
	if l.Stabilized {
		return t.Alpha / math.Sqrt(float64(t.Rank))
	}
	return t.Alpha / float64(t.Rank)
}

// An adapted is one matrix of the model that the LoRA changes.
type adapted struct {
	linear
	Target
}

func (l LoRA) adaptedIn(config *model.Config) []adapted {
	var all []adapted
	for _, matrix := range linearsOf(config) {
		if target, isTarget := l.target(matrix.module); isTarget {
			all = append(all, adapted{matrix, target})
		}
	}
	return all
}

func (a adapted) dimsOfA() []int { return []int{a.copies() * a.Rank, a.Dims[1]} }
func (a adapted) dimsOfB() []int { return []int{a.Dims[0], a.Rank} }

func (l LoRA) String() string { return fmt.Sprintf("an adapter of rank %d", l.Rank) }

// Shapes implements [model.Adapter].
func (l LoRA) Shapes(config *model.Config) map[string][]int {
	shapes := map[string][]int{}
	for _, a := range l.adaptedIn(config) {
		shapes[a.path+suffixA] = a.dimsOfA()
		shapes[a.path+suffixB] = a.dimsOfB()
	}
	return shapes
}

// AdaptLinear implements [model.Adapter].
func (l LoRA) AdaptLinear(s model.Scope, module string, linear nn.Linear) nn.Linear {
	if target, isTarget := l.target(module); isTarget {
		linear.A = s.Weight(module + suffixA)
		linear.B = s.Weight(module + suffixB)
		linear.Scale = l.scale(target)
	}
	return linear
}

// Embed implements [model.Adapter].
func (LoRA) Embed(_ model.Scope, tokens *g.Node, lookup func(*g.Node) *g.Node) *g.Node {
	return lookup(tokens)
}
