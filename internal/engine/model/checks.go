package model

// This file has the checks of single settings that several families make.

import "fmt"

// These bound the sizes in a config, so that a damaged config is refused before anything is allocated.
const (
	maxSize    = 1 << 24
	maxLayers  = 1 << 12
	maxHeadDim = 1 << 10
)

// A configSize is a size in config.json, with its upper limit.
type configSize struct {
	key          string
	value, limit int
}

func checkSizes(sizes []configSize) error {
	for _, size := range sizes {
		if size.value < 1 || size.value > size.limit {
			return fmt.Errorf("%s is missing or not between 1 and %d", size.key, size.limit)
		}
	}
	return nil
}

// checkPositive accepts a nil value, which stands for null.
func checkPositive(key string, value *float64) error {
	if value != nil && *value <= 0 {
		return fmt.Errorf("%s is %g, and must be positive", key, *value)
	}
	return nil
}

// checkGELU accepts transformers' names for the tanh approximation of GELU.
func checkGELU(key, activation string) error {
	if activation != "gelu_pytorch_tanh" && activation != "gelu_new" {
		return fmt.Errorf("%s %q is not supported; only gelu_pytorch_tanh and gelu_new are", key, activation)
	}
	return nil
}
