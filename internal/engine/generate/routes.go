package generate

// This file records the experts that each token has used.

import (
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// routesOutput is a result of the decoding program: for each row at each step, its choices in all layers with experts.
const routesOutput = "routes"

// addRoutesOutput adds routesOutput to the state of the decoding loop, if routes are to be recorded.
func (s *Sampler) addRoutesOutput(state g.Named, tokens int) {
	choices := s.Model.Routing().PerToken()
	if s.RouteStride > 0 && choices > 0 {
		state[routesOutput] = g.Zeros(g.I32.Of(tokens, choices))
	}
}

// storeRoutes writes the choices of the layers in graph to routesOutput, from the row start on.
func storeRoutes(state g.Named, graph *model.Graph, start *g.Node) {
	if state[routesOutput] == nil {
		return
	}
	choices := graph.PreferredExperts[0]
	for _, ofLayer := range graph.PreferredExperts[1:] {
		choices = g.Concat(choices, ofLayer)
	}
	state[routesOutput] = g.SetRows(state[routesOutput], start, choices)
}

// readRoutes gives the draws their choices, if the program has returned them.
func (s *Sampler) readRoutes(out xla.Values, draws []draw) error {
	if out[routesOutput] == nil {
		return nil
	}
	if s.routing.Experts == 0 {
		s.routing = s.Model.Routing()
	}
	choices, err := out[routesOutput].Ints()
	if err != nil {
		return err
	}
	for i := range draws {
		draws[i].choices = choices[i*s.routing.PerToken():][:s.routing.PerToken()]
	}
	return nil
}

// recordRoute keeps the route of the token that is about to be appended to a rollout, if that token is to have one.
func (s *Sampler) recordRoute(r *Rollout, choices []int32) {
	if choices == nil || len(r.Tokens)%s.RouteStride != 0 {
		return
	}
	r.Routes = append(r.Routes, make([]string, len(r.Tokens)-len(r.Routes))...)
	r.Routes = append(r.Routes, s.routing.Encode(choices))
}
