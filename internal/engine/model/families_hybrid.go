package model

import "fmt"

// hybridFamilies have layers with a recurrent state in place of attention.
var hybridFamilies = []family{
	lfm2Family,
	qwen35Family,
	qwen35TextFamily,
	qwen35MoEFamily,
	qwen35MoETextFamily,
	qwen3NextFamily,
}

// listedType returns entry i of layer_types, in a family whose layers have full attention or are of one recurrent type.
func listedType(types []layerType, i, layers int, recurrent layerType) (layerType, error) {
	if len(types) != layers {
		return "", fmt.Errorf("layer_types has %d entries for %d layers", len(types), layers)
	}
	if types[i] != fullAttention && types[i] != recurrent {
		return "", fmt.Errorf("layer type %q is not supported; these are: %s, %s", types[i], fullAttention, recurrent)
	}
	return types[i], nil
}
