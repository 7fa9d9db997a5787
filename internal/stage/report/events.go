package report

import (
	"path/filepath"
	"strings"

	"github.com/rlpipe/rlpipe/internal/report/tensorboard"
	"github.com/rlpipe/rlpipe/internal/run"
)

// writeEvents brings TensorBoard's files under logDir up to date.
// Each run's folder is named by its path, without the part that all the runs share.
func writeEvents(paths []string, logDir string) error {
	var absolutePaths []string
	for _, path := range paths {
		// This refuses a file of rollouts, which has no metrics.
		if _, err := run.Dir(path).Info(); err != nil {
			return err
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		absolutePaths = append(absolutePaths, absolute)
	}

	parent := commonParent(absolutePaths)
	for _, path := range absolutePaths {
		folder := filepath.Join(logDir, strings.TrimPrefix(path, parent))
		if err := tensorboard.Write(run.Dir(path), folder); err != nil {
			return err
		}
	}
	return nil
}
