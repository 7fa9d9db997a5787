package sample

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
)

// CheckModel reports to w whether rlpipe supports the configured model's config.json. It downloads no weights.
// rlpipe is built without the engine, so it runs sample --check-model before it downloads a model.
func CheckModel(ctx context.Context, w io.Writer, config Config) error {
	if config.Model == "" {
		return errors.New("--check-model needs --model")
	}
	var dir string
	errEnough := errors.New("the weights are not needed")
	snapshot, err := hub.ResolveChecked(ctx, config.Model, "", nil, func(downloaded string) error {
		dir = downloaded
		return errEnough
	})
	switch {
	case err == nil:
		dir = snapshot.Dir
	case !errors.Is(err, errEnough):
		return err
	}
	architecture, err := model.ReadConfig(dir)
	if err != nil {
		return err
	}
	if _, err := architecture.Split(config.TensorParallel); err != nil {
		return fmt.Errorf("--tensor-parallel: %w", err)
	}
	_, err = fmt.Fprintf(w, "supported: %d layers, %d weights, and texts of up to %d tokens\n",
		len(architecture.Layers), architecture.CountWeights(), architecture.MaxPositions)
	return err
}
