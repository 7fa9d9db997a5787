package policy

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/run"
)

// Weights are a model on disk, and the folder of its adapter if it has one.
type Weights struct {
	Model   hub.Snapshot
	Adapter string
}

// String names the weights for the user.
func (w Weights) String() string {
	if w.Adapter != "" {
		return fmt.Sprintf("%s with the adapter %s", w.Model.Name, w.Adapter)
	}
	return w.Model.Name
}

// Stored returns the folders of the model and of the adapter.
func (w Weights) Stored() modeldir.Stored {
	return modeldir.Stored{Dir: w.Model.Dir, Adapter: w.Adapter}
}

// Load puts the weights on the device, for inference. Previous is the model that was loaded before, or nil. If only the
// adapter differs, Load reuses previous. Otherwise it frees previous.
func (w Weights) Load(runtime model.Runtime, previous *model.Model) (*model.Model, error) {
	const trainable = false
	if previous != nil && previous.Dir == w.Model.Dir {
		return previous, adapter.Load(previous, w.Adapter, trainable)
	}
	if previous != nil {
		previous.Free()
	}
	m, err := runtime.Load(w.Model.Dir)
	if err != nil {
		return nil, err
	}
	return m, adapter.Load(m, w.Adapter, trainable)
}

// baseOf returns the names of the weights that a run began from, without locating their files.
func baseOf(info run.Info) Weights {
	return Weights{Model: hub.Snapshot{Name: info.Model}, Adapter: info.Adapter}
}

// isBaseOf reports whether a run began from these weights.
func (w Weights) isBaseOf(info run.Info) bool {
	sameModel := SameFile(w.Model.Name, info.Model) && w.Model.Revision == info.Revision
	return sameModel && SameFile(w.Adapter, info.Adapter)
}
