package update

// This file reads which experts the sampler has used.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
)

// routingMismatch is the metric for the share of a token's layers in which the trainer prefers other experts.
const routingMismatch = "routing_mismatch"

// A routeReader gives examples their routes.
type routeReader struct {
	model.Routing
	replay bool
}

// addRoutes gives the example of row i its routes. Unless they are to be replayed, they serve only a metric,
// and routes that do not fit are left out. They may be another model's.
func (r routeReader) addRoutes(data *stepData, i int, example *train.Example) error {
	// A derived row is trained under another prompt, for which the sampler's choices mean nothing.
	wasSampled := data.logProbs.Has(i) && !data.rollouts[i].Derived
	if r.Experts == 0 || !wasSampled {
		return nil
	}
	routes, err := r.read(data, i, example)
	if err != nil && r.replay {
		return fmt.Errorf("%s: --replay-routes: %w", data.rows.Where(i), err)
	}
	example.Routes = routes
	return nil
}

func (r routeReader) read(data *stepData, i int, example *train.Example) ([]string, error) {
	errNotAll := errors.New("a sampled token has no route in expert_routes; give sample --routes all")
	text, isText := data.rows.Value(format.ExpertRoutes.Name(), i).(string)
	if !isText {
		return nil, errNotAll
	}
	routes := strings.Split(text, format.RouteSeparator)
	if len(routes) != len(example.Completion) {
		return nil, fmt.Errorf("expert_routes has %d routes for %d tokens", len(routes), len(example.Completion))
	}
	for _, route := range routes {
		if route == "" {
			continue
		}
		if _, err := r.Decode(route); err != nil {
			return nil, err
		}
	}
	for _, token := range example.Scored {
		if r.replay && routes[token] == "" && data.isPolicyToken(i, token) {
			return nil, errNotAll
		}
	}
	return routes, nil
}
