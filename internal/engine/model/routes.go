package model

// This file records which experts the sampler has chosen, so that the trainer can compare its choices or repeat them.

import "slices"

// Routing is the shape of a model's choices of experts. It is the zero value for a model without experts.
type Routing struct {
	Layers  []int // the layers that have experts
	Experts int   // how many each of them has
	Active  int   // how many of those a token uses
}

// Routing finds the routers among the weights.
func (c *Config) Routing() Routing {
	var routing Routing
	for i, layer := range c.Layers {
		for _, weight := range layer.Weights() {
			if weight.Active > 0 {
				routing = Routing{Layers: append(routing.Layers, i), Experts: weight.Dims[0], Active: weight.Active}
			}
		}
	}
	return routing
}

// PerToken is the number of choices that one token makes in all layers.
func (r Routing) PerToken() int { return len(r.Layers) * r.Active }

// SparseRouteStride is the distance between the tokens whose routes are recorded only to be compared.
// All of them would take ten times the space of everything else in a rollout.
const SparseRouteStride = 32

// NoExpert fills the route of a token that was not sampled.
const NoExpert = -1

// Routes are the experts that were chosen to predict some of a completion's tokens. The zero value has none.
type Routes struct {
	Stride  int     // tokens 0, Stride, 2·Stride and so on have a route
	Experts []int16 // [those tokens, layers with experts, active experts]
}

// Extend records a route for each of the completion's tokens from first up to end that is to have one.
// A nil route stands for tokens that were not sampled.
func (r *Routes) Extend(first, end, perToken int, route []int32) {
	for token := first; token < end && r.Stride > 0; token++ {
		if token%r.Stride != 0 {
			continue
		}
		for i := range perToken {
			expert := int16(NoExpert)
			if route != nil {
				expert = int16(route[i])
			}
			r.Experts = append(r.Experts, expert)
		}
	}
}

// RoutesOf interprets the recorded experts of a completion with so many tokens.
// It reports false if this model cannot have recorded them for such a completion.
func (r Routing) RoutesOf(experts []int16, tokens int) (Routes, bool) {
	isUnknown := func(expert int16) bool { return expert < NoExpert || int(expert) >= r.Experts }
	if len(experts) == 0 || slices.ContainsFunc(experts, isUnknown) {
		return Routes{}, false
	}
	for _, stride := range []int{1, SparseRouteStride} {
		if len(experts) == (tokens+stride-1)/stride*r.PerToken() {
			return Routes{Stride: stride, Experts: experts}, true
		}
	}
	return Routes{}, false
}

// Choice returns the experts that predicted a token in the n-th of the Layers, or nil if they are not known.
func (r Routing) Choice(routes Routes, token, n int) []int16 {
	if routes.Stride == 0 || token%routes.Stride != 0 {
		return nil
	}
	choice := routes.Experts[token/routes.Stride*r.PerToken()+n*r.Active:][:r.Active]
	if slices.Contains(choice, NoExpert) {
		return nil
	}
	return choice
}
