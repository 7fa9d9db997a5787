package train

// This file builds the forward and backward programs. The model is compiled one segment at a time, so that
// layers with the same structure share their programs, and activations are freed once the backward pass has used them.

import (
	"fmt"
	"maps"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/nn"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// The hidden states [T, Hidden] that a segment reads and writes.
const (
	segmentInput  = "x"
	segmentOutput = "y"
)

// The results of the head.
const (
	logProbsOutput = "logprobs"
	entropyOutput  = "entropy"
	hiddenOutput   = "hidden"
	topIDsOutput   = "likeliest"
	// topGapsOutput is the log-probability of each of the top tokens, less that of the target.
	topGapsOutput = "relative"
)

type segmentType int

const (
	embeddingSegment segmentType = iota
	layerSegment
	headSegment
)

// A segment is the embedding, one layer, or the head.
type segment struct {
	typ    segmentType
	layer  int
	kind   int    // segments of one type and kind share their programs
	prefix string // the prefix of the layer's weight names
}

func segmentsOf(m *model.Model) []segment {
	segments := []segment{{typ: embeddingSegment}}
	for layer, kind := range m.LayerKinds {
		segments = append(segments, segment{typ: layerSegment, layer: layer, kind: kind, prefix: m.LayerPrefix(layer)})
	}
	return append(segments, segment{typ: headSegment})
}

// weightsIn picks the model's own weights that a segment reads out of values, in which their names end in suffix.
// The result has the names that they have in the segment's programs.
func (s segment) weightsIn(m *model.Model, values xla.Values, suffix string) xla.Values {
	picked := xla.Values{}
	for _, name := range s.weightNames(m) {
		picked[name+suffix] = values[s.prefix+name+suffix]
	}
	return picked
}

func (s segment) weightNames(m *model.Model) []string {
	var weights []model.Weight
	switch s.typ {
	case embeddingSegment:
		weights = m.Embedding.Weights()
	case layerSegment:
		weights = m.Layers[s.layer].Weights()
	case headSegment:
		if m.ActiveClassifier() != nil {
			weights = classifierWeights(m)
			break
		}
		head := m.Heads[model.LanguageHead]
		if head.Tied {
			head.Name = m.Embedding.Name
		}
		weights = append(m.FinalNorm.Weights(), model.Weight{Name: head.Name + model.WeightSuffix})
	}
	var names []string
	for _, weight := range weights {
		names = append(names, weight.Name)
	}
	return names
}

// programOptions say what the programs of a micro-batch must do. They are part of each program's key.
type programOptions struct {
	// saveActivations has the forward program return the activations that the backward program needs.
	// Otherwise the backward program recomputes them.
	saveActivations bool
	entropyGrad     bool // the loss depends on the entropy
	lastHidden      bool // the head also returns the last hidden states, and takes their gradient
	topK            int  // the head also scores this many other tokens at each position
	findTop         bool // those tokens are the most likely ones, and not Example.TopIDs
	// returnGrads has the backward program return the weights' gradients,
	// and not add them to the accumulated gradients.
	// It is set if they are sharded, since other replicas then hold most of each accumulated gradient.
	returnGrads bool
	routes      routeUse
}

// A segmentGraph is one segment's forward pass, from which both of its programs are made.
type segmentGraph struct {
	x       *g.Node
	outputs g.Named
	trained g.Named // the trained weights that the segment reads
}

func (s segment) graph(m *model.Model, in model.Input, options programOptions) segmentGraph {
	graph := m.NewGraph(in)
	graph.RelativeNames = true
	built := segmentGraph{x: g.Param(segmentInput, g.F32.Of(in.Size, m.StreamSize())), trained: graph.Params}
	switch s.typ {
	case embeddingSegment:
		built.outputs = g.Named{segmentOutput: graph.Embed(in.Param(model.TokensInput))}
	case layerSegment:
		built.outputs = options.routes.layerOutputs(m, graph, s.layer, built.x)
	case headSegment:
		built.outputs = headOutputs(m, graph, in, built.x, options)
	}
	if m.Adapter != nil {
		adapterWeights := m.Adapter.Shapes(m.Config)
		maps.DeleteFunc(built.trained, func(name string, _ *g.Node) bool { return adapterWeights[s.prefix+name] == nil })
	}
	return built
}

func headOutputs(m *model.Model, graph *model.Graph, in model.Input, x *g.Node, options programOptions) g.Named {
	if m.ActiveClassifier() != nil {
		return classifierOutputs(graph, x)
	}
	normed, head := graph.Head(model.LanguageHead, x)
	headIsFrozen := m.Adapter != nil
	scoring := nn.Scoring{
		Places:         in.Param(placesInput),
		Targets:        in.Param(targetsInput),
		InvTemperature: in.Param(invTemperatureInput),
		Count:          in.Param(scoredCountInput),
		Logits:         m.Logits,
		PrecomputeGrad: options.saveActivations && headIsFrozen && !options.entropyGrad,
	}
	logProbs, entropy := m.Ops.Score(normed, head, scoring)
	outputs := g.Named{logProbsOutput: logProbs, entropyOutput: entropy}
	if options.topK > 0 {
		ids := g.Param(topIDsInput, g.I32.Of(in.Size, options.topK))
		if options.findTop {
			ids = nn.TopTokens(m.Ops, graph.LastHidden(x), head, scoring, options.topK)
			outputs[topIDsOutput] = ids
		}
		outputs[topGapsOutput] = nn.Plain{MatmulType: m.DType}.RelativeLogProbs(graph.LastHidden(x), head, ids, scoring)
	}
	if options.lastHidden {
		outputs[hiddenOutput] = graph.LastHidden(x)
	}
	return outputs
}

func (s segmentGraph) forwardProgram(options programOptions) g.Program {
	if options.saveActivations {
		_, saved := s.differentiate(options)
		maps.Copy(s.outputs, saved)
	}
	return g.Build(s.outputs, nil)
}

// backwardProgram takes the gradient of each output, and computes the gradients of the input and the trained weights.
func (s segmentGraph) backwardProgram(options programOptions) g.Program {
	return g.Build(s.differentiate(options))
}

// differentiate returns the gradients, and the activations that the forward program must save for them.
func (s segmentGraph) differentiate(options programOptions) (grads, saved g.Named) {
	var outputs, outputGrads []*g.Node
	for _, name := range slices.Sorted(maps.Keys(s.outputs)) {
		if name != entropyOutput || options.entropyGrad {
			outputs = append(outputs, s.outputs[name])
			outputGrads = append(outputGrads, g.Param(name+gradSuffix, s.outputs[name].Shape))
		}
	}
	names := []string{segmentInput}
	inputs := []*g.Node{s.x}
	for _, name := range slices.Sorted(maps.Keys(s.trained)) {
		names = append(names, name)
		inputs = append(inputs, s.trained[name])
	}

	grads = g.Named{}
	var allGrads []*g.Node
	for i, grad := range g.Grad(outputs, outputGrads, inputs) {
		if grad == nil { // the embedding does not read x
			continue
		}
		name := names[i] + gradSuffix
		switch {
		case names[i] == segmentInput:
		case options.returnGrads:
			grad = g.Convert(grad, g.F32)
		default:
			grad = g.Add(g.Accumulator(name, grad.Shape), grad)
		}
		grads[name] = grad
		allGrads = append(allGrads, grad)
	}

	saved = g.Named{}
	if options.saveActivations {
		for i, activation := range g.Saved(outputs, allGrads) {
			saved[fmt.Sprint("saved ", i)] = activation
		}
	}
	return grads, saved
}
