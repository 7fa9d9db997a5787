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
	stateFile   = "optimizer.safetensors"
	updatesFile = "updates"
)

func (t *Trainer) checkpointShapes() map[string][]int {
	shapes := map[string][]int{}
	for _, name := range t.checkpointed {
		shapes[name] = t.state[name].Dims
	}
	return shapes
}

// SaveOptimizer writes the optimizer's state to a folder, with the host weights, the moving averages,
// and the procedure's state from [Trainer.KeepCopies].
func (t *Trainer) SaveOptimizer(add folder.Writer) error {
	if err := add.Bytes(updatesFile, fmt.Appendln(nil, t.Updates)); err != nil {
		return err
	}
	data := func(name string) ([]byte, error) { return t.state[name].Data() }
	return add(stateFile, func(w io.Writer) error { return safetensors.Write(w, t.checkpointShapes(), data) })
}

// LoadOptimizer reads what SaveOptimizer wrote for the same weights and settings.
func (t *Trainer) LoadOptimizer(dir string) error {
	path := filepath.Join(dir, updatesFile)
	count, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if t.Updates, err = strconv.Atoi(strings.TrimSpace(string(count))); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	path = filepath.Join(dir, stateFile)
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for name, dims := range t.checkpointShapes() {
		tensor := file.Tensors[name]
		if tensor.DType != "F32" || !slices.Equal(tensor.Dims, dims) {
			return fmt.Errorf("%s lacks %s of shape %v", path, name, dims)
		}
		fresh := t.state[name]
		fresh.Free() // first, so that the device never holds two copies
		t.state[name] = fresh.Device().Upload(fresh.Shape, tensor.Data)
		tensor.Release()
	}
	return nil
}
