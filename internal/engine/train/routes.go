package train

// This file compares the experts that the trainer chooses with those that the sampler chose, and can use the sampler's.
// The two round differently, which changes a token's experts where its router's logits are nearly tied.

import (
	"fmt"
	"slices"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// A layer with experts may have this input and this output. Both are [T, active experts].
const (
	forcedExpertsInput     = "forced experts"
	preferredExpertsOutput = "preferred experts"
)

// routeUse says what a pass does with the examples' Routes.
type routeUse struct {
	Compare bool // it fills in Scores.Rerouted
	Replay  bool // a token that has a route takes it
}

// layerOutputs applies layer i to x.
func (u routeUse) layerOutputs(m *model.Model, graph *model.Graph, i int, x *g.Node) g.Named {
	if u.Replay {
		graph.ForcedExperts = g.Param(forcedExpertsInput, g.I32.Of(x.Dims[0], m.Routing().Active))
	}
	outputs := g.Named{segmentOutput: graph.Layer(i, x, nil)}
	if u.Compare && len(graph.PreferredExperts) > 0 {
		outputs[preferredExpertsOutput] = graph.PreferredExperts[0]
	}
	return outputs
}

// A knownRoute is the sampler's choices for one token of a micro-batch.
type knownRoute struct {
	example int // its index in the micro-batch
	row     int
	choices []int32 // [layers with experts, active experts]
}

// batchRoutes holds the routes of a micro-batch's tokens.
type batchRoutes struct {
	model.Routing
	known []knownRoute
}

// decodeRoutes reads the examples' routes. Own token i predicts token i of the completion, and so has its route.
func (b *microBatch) decodeRoutes() (err error) {
	if b.options.routes == (routeUse{}) {
		return nil
	}
	b.routes.Routing = b.model.Routing()
	for number, e := range b.examples {
		for i, route := range e.Routes[:min(len(e.Routes), e.ownLength())] {
			if route == "" {
				continue
			}
			known := knownRoute{example: number, row: b.placements[e].ownStart + i}
			if known.choices, err = b.routes.Decode(route); err != nil {
				return fmt.Errorf("token %d of a completion: %w", i, err)
			}
			b.routes.known = append(b.routes.known, known)
		}
	}
	return nil
}

// addForcedExperts adds the input forcedExpertsInput to those of a segment, if the segment reads it.
func (b *microBatch) addForcedExperts(s segment, inputs xla.Values) {
	n := slices.Index(b.routes.Layers, s.layer)
	if !b.options.routes.Replay || s.typ != layerSegment || n < 0 {
		return
	}
	active := b.routes.Active
	forced := slices.Repeat([]int32{-1}, b.input.Size*active)
	for _, known := range b.routes.known {
		copy(forced[known.row*active:], known.choices[n*active:][:active])
	}
	inputs[forcedExpertsInput] = b.model.Device.Ints(forced, b.input.Size, active)
}

// compareRoutes fills in Scores.Rerouted, after the forward pass.
func (b *microBatch) compareRoutes(scores []Scores) error {
	routes := b.routes
	if !b.options.routes.Compare || len(routes.known) == 0 {
		return nil
	}
	differing := make([]int, len(routes.known))
	for n, layer := range routes.Layers {
		preferred, err := b.held[1+layer][preferredExpertsOutput].Ints() // the embedding's segment is the first
		if err != nil {
			return err
		}
		for i, known := range routes.known {
			own := preferred[known.row*routes.Active:][:routes.Active]
			isNotOwn := func(expert int32) bool { return !slices.Contains(own, expert) }
			if slices.ContainsFunc(known.choices[n*routes.Active:][:routes.Active], isNotOwn) {
				differing[i]++
			}
		}
	}
	for i, known := range routes.known {
		s := &scores[known.example]
		s.Rerouted = append(s.Rerouted, float64(differing[i])/float64(len(routes.Layers)))
	}
	return nil
}

func hasRoutes(examples []*Example) bool {
	return slices.ContainsFunc(examples, func(e *Example) bool { return e.Routes != nil })
}
