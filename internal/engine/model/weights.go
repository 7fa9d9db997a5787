package model

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

const weightsFile = "model.safetensors"

// weightFiles is a model's shards, holding exactly the weights that its config calls for.
type weightFiles struct {
	files   []*safetensors.File
	tensors map[string]safetensors.Tensor
}

func openWeights(dir string, config *Config) (*weightFiles, error) {
	names, err := shardNames(dir)
	if err != nil {
		return nil, err
	}
	w := &weightFiles{tensors: map[string]safetensors.Tensor{}}
	for _, name := range names {
		file, err := safetensors.Open(filepath.Join(dir, name))
		if err != nil {
			w.close()
			return nil, err
		}
		w.files = append(w.files, file)
		maps.Copy(w.tensors, file.Tensors)
	}
	if err := w.match(config); err != nil {
		w.close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return w, nil
}

func shardNames(dir string) ([]string, error) {
	if _, err := os.Stat(filepath.Join(dir, weightsFile)); err == nil {
		return []string{weightsFile}, nil
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	err := readJSON(filepath.Join(dir, weightsFile+".index.json"), &index)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; weights in other formats, such as .bin or .gguf, are not supported", dir, weightsFile)
	} else if err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s: the shard %q lies outside the model's folder", dir, name)
		}
	}
	return names, nil
}

// match refuses missing, misshapen and unknown weights: any of them would give a different model.
func (w *weightFiles) match(config *Config) error {
	if head, stored := w.tensors[headName]; stored && config.Tied {
		// As in transformers, a stored output layer that differs from the embedding wins over the config.
		embedding, both := w.tensors[embeddingName]
		if !both {
			w.tensors[embeddingName] = head
		}
		if config.Tied = !both || bytes.Equal(head.Data, embedding.Data); config.Tied {
			delete(w.tensors, headName)
		}
	}
	maps.DeleteFunc(w.tensors, func(name string, _ safetensors.Tensor) bool { return strings.HasSuffix(name, "rotary_emb.inv_freq") })
	shapes := config.Shapes()
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if err := checkTensor(w.tensors, name, shapes[name]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.tensors)) {
		if shapes[name] == nil {
			return fmt.Errorf("the weight %q has no place in the architecture that config.json describes", name)
		}
	}
	return nil
}

func checkTensor(tensors map[string]safetensors.Tensor, name string, dims []int) error {
	switch tensor, found := tensors[name]; {
	case !found:
		return fmt.Errorf("the weight %s is missing", name)
	case !tensor.IsFloat():
		return fmt.Errorf("the weight %s has type %q; only F32, BF16 and F16 are supported", name, tensor.DType)
	case !slices.Equal(tensor.Dims, dims):
		return fmt.Errorf("the weight %s has shape %v, and the config calls for %v", name, tensor.Dims, dims)
	}
	return nil
}

// matrixType is the narrowest type that holds every matrix exactly.
func (w *weightFiles) matrixType() g.DType {
	for _, tensor := range w.tensors {
		if len(tensor.Dims) == 2 && tensor.DType != "BF16" {
			return g.F32
		}
	}
	return g.BF16
}

func (w *weightFiles) close() {
	for _, file := range w.files {
		file.Close()
	}
}
