package run

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/rlpipe/rlpipe/internal/safetensors"
)

// State is what a method carries from one step to the next. It is stored as safetensors.
type State map[string][]float32

// Committed returns the version of the newest checkpoint, which is the first step that may still change.
func (d Dir) Committed() (int64, error) { return d.newest(checkpointDir) }

// Rollouts returns the path of the rows that update saw in a step.
func (d Dir) Rollouts(step int64) string { return d.path(rolloutsDir, number(step)+rolloutsSuffix) }

// LoadState returns what a method left after a step. With any error, such as [fs.ErrNotExist], it is empty.
func (d Dir) LoadState(name string, step int64) (State, error) {
	state := State{}
	if d == "" {
		return state, fs.ErrNotExist
	}
	file, err := safetensors.Open(d.path(stateDir, name, number(step)))
	if err != nil {
		return state, err
	}
	defer file.Close()
	for key, tensor := range file.Tensors {
		if tensor.IsFloat() {
			state[key] = tensor.Floats()
		}
	}
	return state, nil
}

// SaveState keeps what a method left after a step, and drops what no resume can ask for. A step that
// is committed keeps the state that it had, so looking at old rollouts changes nothing.
func (d Dir) SaveState(name string, step int64, state State) error {
	if err := d.checkOurs(); err != nil {
		return err
	}
	checkpoints, err := numbered(d.path(checkpointDir), "")
	if err != nil || len(checkpoints) > 0 && step < checkpoints[len(checkpoints)-1] {
		return err
	}
	dims := map[string][]int{}
	for key, values := range state {
		dims[key] = []int{len(values)}
	}
	err = writeFile(d.path(stateDir, name, number(step)), func(w io.Writer) error {
		return safetensors.Write(w, dims, func(key string) ([]byte, error) { return safetensors.FromFloats(state[key]).Data, nil })
	})
	if err != nil {
		return fmt.Errorf("saving the state of %s in run %s: %w", name, d, err)
	}
	stored, err := numbered(d.path(stateDir, name), "")
	for _, old := range stored {
		if err == nil && len(checkpoints) > 0 && old < checkpoints[0]-1 {
			err = remove(d.path(stateDir, name, number(old)))
		}
	}
	return err
}
