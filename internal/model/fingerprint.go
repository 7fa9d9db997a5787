package model

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rlpipe/rlpipe/internal/safetensors"
)

// Fingerprint tells a model, with its adapter if it has one, from another. It reads the small files
// whole, but only both ends and the middle of each tensor, so that it is quick at any size.
func Fingerprint(dir, adapter string) (string, error) {
	shards, err := shardNames(dir)
	if err != nil {
		return "", err
	}
	var small, large []string
	for _, name := range append([]string{"config.json"}, companions...) {
		small = append(small, filepath.Join(dir, name))
	}
	for _, name := range shards {
		large = append(large, filepath.Join(dir, name))
	}
	if adapter != "" {
		small, large = append(small, filepath.Join(adapter, adapterConfigFile)), append(large, filepath.Join(adapter, adapterWeightsFile))
	}
	hash := sha256.New()
	for _, path := range small {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		hash.Write(data)
	}
	for _, path := range large {
		file, err := safetensors.Open(path)
		if err != nil {
			return "", err
		}
		for _, name := range slices.Sorted(maps.Keys(file.Tensors)) {
			data := file.Tensors[name].Data
			size := min(len(data), 1024)
			hash.Write(slices.Concat([]byte(name), data[:size], data[(len(data)-size)/2:][:size], data[len(data)-size:]))
		}
		file.Close()
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), nil
}
