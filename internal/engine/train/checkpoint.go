package train

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// The files of a checkpoint. The weights themselves are in the policy of the same version.
const (
	momentsFile = "optimizer.safetensors"
	updatesFile = "updates"
)

func (t *Trainer) keptShapes() map[string][]int {
	dims := map[string][]int{}
	for _, name := range t.kept {
		dims[name] = t.state[name].Dims
	}
	return dims
}

// SaveOptimizer writes the optimizer's state, and what the loss and the procedure keep, to a folder.
func (t *Trainer) SaveOptimizer(add folder.Writer) error {
	if err := add.Bytes(updatesFile, fmt.Appendln(nil, t.updates)); err != nil {
		return err
	}
	return add(momentsFile, func(w io.Writer) error {
		return safetensors.Write(w, t.keptShapes(), func(name string) ([]byte, error) { return t.state[name].Data() })
	})
}

// LoadOptimizer reads what SaveOptimizer wrote for the same weights and optimizer.
func (t *Trainer) LoadOptimizer(dir string) error {
	count, err := os.ReadFile(filepath.Join(dir, updatesFile))
	if err != nil {
		return err
	}
	if t.updates, err = strconv.Atoi(strings.TrimSpace(string(count))); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, updatesFile), err)
	}
	path := filepath.Join(dir, momentsFile)
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for name, dims := range t.keptShapes() {
		tensor := file.Tensors[name]
		if tensor.DType != "F32" || !slices.Equal(tensor.Dims, dims) {
			return fmt.Errorf("%s lacks %s of shape %v", path, name, dims)
		}
		t.state[name].Free()
		t.state[name] = t.state[name].Device().Upload(t.state[name].Shape, tensor.Data)
		tensor.Release()
	}
	return t.fetchOwn()
}
