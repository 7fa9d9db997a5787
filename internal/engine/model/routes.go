package model

// This file records which experts the sampler has chosen, so that the trainer can compare its choices or repeat them.

import (
	"encoding/base64"
	"fmt"
	"slices"
)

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

// HasExperts reports whether any layer is a mixture of experts.
func (c *Config) HasExperts() bool { return c.Routing().Experts > 0 }

// PerToken is the number of choices that one token makes in all layers.
func (r Routing) PerToken() int { return len(r.Layers) * r.Active }

// bytesPerChoice is the size of an expert's number in a route.
func (r Routing) bytesPerChoice() int {
	if r.Experts <= 1<<8 {
		return 1
	}
	return 2
}

// Encode returns a token's route, given its choices one layer after another.
//
// A route is the experts' numbers as little-endian bytes, in base64. A large model makes hundreds of choices for each
// token, and as text they pass through every stage and file format without being taken apart.
func (r Routing) Encode(choices []int32) string {
	data := make([]byte, 0, len(choices)*r.bytesPerChoice())
	for _, expert := range choices {
		for i := range r.bytesPerChoice() {
			data = append(data, byte(expert>>(8*i)))
		}
	}
	return base64.StdEncoding.EncodeToString(data)
}

// Decode undoes Encode. It refuses a route that a model of this shape cannot have taken.
func (r Routing) Decode(route string) ([]int32, error) {
	data, err := base64.StdEncoding.DecodeString(route)
	if err != nil {
		return nil, fmt.Errorf("a route is not base64: %w", err)
	}
	size := r.bytesPerChoice()
	if len(data) != size*r.PerToken() {
		return nil, fmt.Errorf("a route has %d bytes, and this model's have %d", len(data), size*r.PerToken())
	}
	choices := make([]int32, r.PerToken())
	for i := range choices {
		for j, part := range data[i*size:][:size] {
			choices[i] |= int32(part) << (8 * j)
		}
		if int(choices[i]) >= r.Experts {
			return nil, fmt.Errorf("a route has expert %d, and this model has %d experts", choices[i], r.Experts)
		}
		if slices.Contains(choices[i-i%r.Active:i], choices[i]) {
			return nil, fmt.Errorf("a route has expert %d twice in one layer", choices[i])
		}
	}
	return choices, nil
}
