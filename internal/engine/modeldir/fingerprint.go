package modeldir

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

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Fingerprint returns a hash that identifies a model. It reads the small files whole, but only the start,
// the middle and the end of each tensor, so that it is quick at any size.
func (s Stored) Fingerprint() (string, error) {
	hash := sha256.New()
	for _, path := range s.smallFiles() {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		hash.Write(data)
	}
	err := s.eachTensor(func(name string, data []byte) {
		size := min(len(data), 1024)
		hash.Write([]byte(name))
		hash.Write(data[:size])
		hash.Write(data[(len(data)-size)/2:][:size])
		hash.Write(data[len(data)-size:])
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// Checksum covers every byte of the tensors, however they are split into files.
// It is CRC-32C, which is faster than the disk: it detects damage, and is no defence against forgery.
func (s Stored) Checksum() (string, error) {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	sums := map[string]uint32{}
	err := s.eachTensor(func(name string, data []byte) { sums[name] = crc32.Checksum(data, castagnoli) })
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintln(hash, name, sums[name])
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

func (s Stored) smallFiles() []string {
	paths := []string{filepath.Join(s.Dir, model.ConfigFile)}
	for _, name := range supportFiles {
		paths = append(paths, filepath.Join(s.Dir, name))
	}
	if s.Adapter != "" {
		paths = append(paths, filepath.Join(s.Adapter, adapter.ConfigFile))
	}
	return paths
}

// eachTensor visits the model's tensors and then the adapter's, file by file and in order of name.
func (s Stored) eachTensor(visit func(name string, data []byte)) error {
	paths, err := model.ShardPaths(s.Dir)
	if err != nil {
		return err
	}
	if s.Adapter != "" {
		paths = append(paths, filepath.Join(s.Adapter, adapter.WeightsFile))
	}
	for _, path := range paths {
		file, err := safetensors.Open(path)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(file.Tensors)) {
			visit(name, file.Tensors[name].Data)
		}
		file.Close()
	}
	return nil
}
