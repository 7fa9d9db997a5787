package model

import (
	"cmp"
	"fmt"
)

// A layerType is an entry of layer_types in config.json.
type layerType string

const (
	fullAttention    layerType = "full_attention"
	slidingAttention layerType = "sliding_attention"
)

// slidingConfig holds the keys of config.json in families where some layers have a sliding window.
type slidingConfig struct {
	SlidingWindow *int        `json:"sliding_window"`
	LayerTypes    []layerType `json:"layer_types"`
}

// attentionOf returns the type and the window of layer i.
// Without layer_types, every period-th layer has full attention.
func (c slidingConfig) attentionOf(i, layers, period int) (layerType, Window, error) {
	typ := slidingAttention
	switch {
	case c.LayerTypes != nil && len(c.LayerTypes) != layers:
		return "", 0, fmt.Errorf("layer_types has %d entries for %d layers", len(c.LayerTypes), layers)
	case c.LayerTypes != nil:
		typ = c.LayerTypes[i]
	case period < 1:
		return "", 0, fmt.Errorf("sliding_window_pattern is %d", period)
	case (i+1)%period == 0:
		typ = fullAttention
	}
	switch {
	case typ == fullAttention:
		return typ, 0, nil
	case typ != slidingAttention:
		return "", 0, fmt.Errorf("layer type %q is not supported", typ)
	case *cmp.Or(c.SlidingWindow, new(0)) < 1:
		return "", 0, fmt.Errorf("layer %d has a sliding window, but sliding_window is not a positive number", i)
	}
	return typ, Window(*c.SlidingWindow), nil
}
