package model

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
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

// Checksum covers every byte of the tensors of a model and its adapter, however they are split into files.
// It is CRC-32C, which is faster than the disk: it detects damage, and is no defence against forgery.
func Checksum(dir, adapter string) (string, error) {
	shards, err := shardNames(dir)
	if err != nil {
		return "", err
	}
	var paths []string
	for _, name := range shards {
		paths = append(paths, filepath.Join(dir, name))
	}
	if adapter != "" {
		paths = append(paths, filepath.Join(adapter, adapterWeightsFile))
	}
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	sums := map[string]uint32{}
	for _, path := range paths {
		file, err := safetensors.Open(path)
		if err != nil {
			return "", err
		}
		for name, tensor := range file.Tensors {
			sums[name] = crc32.Checksum(tensor.Data, castagnoli)
		}
		file.Close()
	}
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintln(hash, name, sums[name])
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), nil
}
