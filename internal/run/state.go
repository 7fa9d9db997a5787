package run

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
)

// Kept is what a method carries from one step to the next.
type Kept interface {
	forget()
	read(path string) error
	write(io.Writer) error
}

// State is Kept as safetensors.
type State map[string][]float32

func (s State) forget() { clear(s) }

func (s State) read(path string) error {
	file, err := safetensors.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for key, tensor := range file.Tensors {
		if tensor.IsFloat() {
			s[key] = tensor.Floats()
		}
	}
	return nil
}

func (s State) write(w io.Writer) error {
	dims := map[string][]int{}
	for key, values := range s {
		dims[key] = []int{len(values)}
	}
	return safetensors.Write(w, dims, func(key string) ([]byte, error) { return safetensors.FromFloats(s[key]).Data, nil })
}

// A Document is Kept as JSON. It is nil at first.
type Document struct{ JSON json.RawMessage }

func (d *Document) forget() { d.JSON = nil }

func (d *Document) read(path string) error {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &d.JSON) != nil {
		return fmt.Errorf("%s is damaged: it is not JSON", path)
	}
	return err
}

func (d *Document) write(w io.Writer) error { return json.NewEncoder(w).Encode(d.JSON) }

// Committed returns the version of the newest checkpoint, which is the first step that may still change.
func (d Dir) Committed() (int64, error) { return d.newest(checkpointDir) }

// Rollouts returns the path of the rows that update saw in a step.
func (d Dir) Rollouts(step int64) string { return d.path(rolloutsDir, number(step)+rolloutsSuffix) }

// LoadState reads what a method left after a step. With any error, such as [fs.ErrNotExist], state is empty.
func (d Dir) LoadState(name string, step int64, state Kept) error {
	if state.forget(); d == "" {
		return fs.ErrNotExist
	}
	return state.read(d.path(stateDir, name, number(step)))
}

// SaveState keeps what a method left after a step, and drops what no resume can ask for. A step that
// is committed keeps the state that it had, so looking at old rollouts changes nothing.
func (d Dir) SaveState(name string, step int64, state Kept) error {
	if err := d.checkOurs(); err != nil {
		return err
	}
	checkpoints, err := numbered(d.path(checkpointDir), "")
	if err != nil || len(checkpoints) > 0 && step < checkpoints[len(checkpoints)-1] {
		return err
	}
	if err := removeTemps(d.path(stateDir, name)); err != nil {
		return err
	}
	if err := writeFile(d.path(stateDir, name, number(step)), state.write); err != nil {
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
