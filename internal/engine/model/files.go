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

// Files is a model's folder, mapped into memory. Its tensors are valid until Close.
type Files struct {
	Config *Config
	// Tensors holds the weights that the config declares, and nothing else, after [FileNames.Renames].
	// They are still in their [Format], so read a weight with [Files.Tensor].
	Tensors map[string]safetensors.Tensor
	// Carried holds the tensors that the text model does not read, by their names in the files.
	Carried map[string]safetensors.Tensor

	shards    []*safetensors.File
	renamed   map[Rename]bool   // the renames that some tensor has needed
	converted map[string]Weight // the weights that have a Format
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
	files := &Files{
		Config:    config,
		Tensors:   map[string]safetensors.Tensor{},
		Carried:   map[string]safetensors.Tensor{},
		renamed:   map[Rename]bool{},
		converted: map[string]Weight{},
	}
	for _, weight := range config.Weights() {
		if weight.Format != nil {
			files.converted[weight.Name] = weight
		}
	}
	stored := map[string]safetensors.Tensor{}
	for _, path := range paths {
		shard, err := safetensors.Open(path)
		if err != nil {
			files.Close()
			return nil, err
		}
		files.shards = append(files.shards, shard)
		maps.Copy(stored, shard.Tensors)
	}
	if err := files.take(stored); err != nil {
		files.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return files, nil
}

// take sorts the stored tensors into Tensors and Carried, and checks them.
func (f *Files) take(stored map[string]safetensors.Tensor) error {
	names := f.Config.FileNames
	for _, inFiles := range slices.Sorted(maps.Keys(stored)) {
		tensor := stored[inFiles]
		rename := names.renameOf(inFiles)
		name := rename.Declared + strings.TrimPrefix(inFiles, rename.InFiles)
		_, isTaken := f.Tensors[name]
		switch {
		case names.isDerived(name):
		case names.isCarried(name) && !tensor.IsFloat():
			return CheckTensor(stored, inFiles, tensor.Dims) // it could not be written back
		case names.isCarried(name):
			f.Carried[inFiles] = tensor
		case isTaken:
			return fmt.Errorf("the weight %s is stored under two names", name)
		default:
			f.Tensors[name] = tensor
			f.renamed[rename] = true
		}
	}
	f.dropUnusedLanguageHead()
	f.resolveTiedHead()
	return f.CheckAgainst(f.Config)
}

// Tensor returns a weight as its module declares it. If the weight has a [Format], each call converts it anew.
func (f *Files) Tensor(name string) safetensors.Tensor {
	weight, hasFormat := f.converted[name]
	if hasFormat {
		return weight.Format.Read(weight, f.Tensors)
	}
	return f.Tensors[name]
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
	weights := config.Weights()
	slices.SortFunc(weights, func(a, b Weight) int { return strings.Compare(a.Name, b.Name) })
	used := map[string]bool{}
	for _, weight := range weights {
		keys, err := weight.format().Keys(weight, f.Tensors)
		if err != nil {
			return err
		}
		for _, key := range keys {
			used[key] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		if !used[name] {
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
