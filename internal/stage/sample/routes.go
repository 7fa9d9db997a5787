package sample

// This file writes which experts the model has used.

import (
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// The values of Config.Routes.
const (
	SomeRoutes = "some"
	AllRoutes  = "all"
	NoRoutes   = "none"
)

// routeStrides has the distance between the tokens whose routes are recorded. A few are enough to measure how often
// update disagrees. For a large model, all of them take forty times the space of the tokens and their other values.
var routeStrides = map[string]int{SomeRoutes: 32, AllRoutes: 1, NoRoutes: 0}

// routesText returns the rollout's value of [format.ExpertRoutes], and whether it has one.
func (r *rollout) routesText() (string, bool) {
	if len(r.Routes) == 0 {
		return "", false
	}
	lastTokens := strings.Repeat(format.RouteSeparator, len(r.Tokens)-len(r.Routes))
	return strings.Join(r.Routes, format.RouteSeparator) + lastTokens, true
}
