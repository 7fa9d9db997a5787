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
	"github.com/rlpipe/rlpipe/internal/sys/jsonfile"
)

// WeightsFile holds a model's weights. A sharded model has model.safetensors.index.json in its place.
const WeightsFile = "model.safetensors"

// Files is a model's folder, mapped into memory. It holds exactly the weights that its config declares.
type Files struct {
	Config  *Config
	Tensors map[string]safetensors.Tensor // valid until Close

	shards []*safetensors.File
}

// OpenFiles maps the model in dir into memory.
// It refuses missing, misshapen and unknown weights, because ignoring them would silently run a different model.
func OpenFiles(dir string) (*Files, error) {
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	paths, err := ShardPaths(dir)
	if err != nil {
		return nil, err
	}
	files := &Files{Config: config, Tensors: map[string]safetensors.Tensor{}}
	for _, path := range paths {
		shard, err := safetensors.Open(path)
		if err != nil {
			files.Close()
			return nil, err
		}
		files.shards = append(files.shards, shard)
		maps.Copy(files.Tensors, shard.Tensors)
	}
	// Old checkpoints store RoPE's frequencies, which follow from the config.
	maps.DeleteFunc(files.Tensors, func(name string, _ safetensors.Tensor) bool {
		return strings.HasSuffix(name, "rotary_emb.inv_freq")
	})
	files.dropUnusedLanguageHead()
	files.resolveTiedHead()
	if err := files.CheckAgainst(config); err != nil {
		files.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return files, nil
}

// Close unmaps the files.
func (f *Files) Close() {
	for _, shard := range f.shards {
		shard.Close()
	}
}

// ShardPaths lists the files that hold the weights of the model in dir.
func ShardPaths(dir string) ([]string, error) {
	single := filepath.Join(dir, WeightsFile)
	if _, err := os.Stat(single); err == nil {
		return []string{single}, nil
	}
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	err := jsonfile.Read(single+".index.json", &index)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; weights in other formats, such as .bin or .gguf, are not supported",
			dir, WeightsFile)
	}
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range slices.Compact(slices.Sorted(maps.Values(index.Shards))) {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s: the shard %q lies outside the model's folder", dir, name)
		}
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, nil
}

// resolveTiedHead handles files that store an output layer although the config ties it to the embedding.
// As in transformers, a stored output layer that differs from the embedding is used, and the head is untied.
func (f *Files) resolveTiedHead() {
	head := f.Config.Heads[LanguageHead]
	headName := head.Name + WeightSuffix
	stored, isStored := f.Tensors[headName]
	if !head.Tied || !isStored {
		return
	}
	embeddingName := f.Config.Embedding.Name + WeightSuffix
	embedding, hasEmbedding := f.Tensors[embeddingName]
	if hasEmbedding && !bytes.Equal(stored.Data, embedding.Data) {
		head.Tied = false
		f.Config.Heads[LanguageHead] = head
		return
	}
	if !hasEmbedding {
		f.Tensors[embeddingName] = stored
	}
	delete(f.Tensors, headName)
}

// CheckAgainst returns an error unless the files hold exactly the weights that config declares.
func (f *Files) CheckAgainst(config *Config) error {
	shapes := config.Shapes()
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if err := CheckTensor(f.Tensors, name, shapes[name]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		if shapes[name] == nil {
			return fmt.Errorf("the weight %q has no place in the architecture that config.json describes", name)
		}
	}
	return nil
}

// CheckTensor returns an error unless tensors has a floating-point tensor with that name and those dimensions.
func CheckTensor(tensors map[string]safetensors.Tensor, name string, dims []int) error {
	tensor, found := tensors[name]
	switch {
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
func (f *Files) matrixType() g.DType {
	for _, tensor := range f.Tensors {
		if len(tensor.Dims) == 2 && tensor.DType != fileType(g.BF16) {
			return g.F32
		}
	}
	return g.BF16
}
