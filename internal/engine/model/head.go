package model

// This file has the output layers.

import (
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
)

// LanguageHead names the head whose outputs are the next token's logits.
const LanguageHead = "lm_head"

// A Head is a matrix [Outputs, Hidden] that reads the last hidden state.
type Head struct {
	Name    string
	Outputs int
	Tied    bool // the head uses the embedding's table, and has no weight of its own
}

// checkClass refuses a config.json whose architectures names none of the family's classes that can be run.
func (f family) checkClass(architectures []string) error {
	if len(architectures) == 0 || slices.Contains(architectures, f.class) || namesClassifier(architectures, f.class) {
		return nil
	}
	return fmt.Errorf("the architecture %q is not supported; for model_type %s, only %s and its classifiers are",
		architectures[0], f.modelType, f.class)
}

// Head returns the final norm of the last layer's output x [T, Hidden], and the named head's weight.
// It does not multiply the two, because the logits of all tokens would not fit in memory.
func (gr *Graph) Head(name string, x *g.Node) (normed, weight *g.Node) {
	s := gr.scope("", nil)
	module := name
	if gr.model.Heads[name].Tied {
		module = gr.model.Embedding.Name
	}
	return gr.model.FinalNorm.Forward(s, gr.hiddenPart(x)), s.Weight(module + WeightSuffix)
}

// LastHidden returns the final norm of x, as Head does, but always in float32.
func (gr *Graph) LastHidden(x *g.Node) *g.Node {
	s := gr.scope("", nil)
	s.Ops = nn.Plain{MatmulType: g.F32}
	return gr.model.FinalNorm.Forward(s, gr.hiddenPart(x))
}
