package recipe

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
)

// FetchModel is [hub.Resolve] for a model that the stages are to run. It does not download the weights of a model that
// they would refuse. Only the stages have the engine, so it asks the sample that is installed beside this program.
func FetchModel(ctx context.Context, name, revision string, progress func(line string)) (hub.Snapshot, error) {
	return hub.ResolveChecked(ctx, name, revision, progress, func(dir string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		sample := filepath.Join(filepath.Dir(self), "sample")
		if !exists(sample) { // it needs a C compiler, and the other commands can be installed without it
			return nil
		}
		_, err = exec.CommandContext(ctx, sample, "--check-model", "--model", dir).Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
			return errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "sample: "))
		}
		return err
	})
}
