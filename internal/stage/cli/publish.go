package cli

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// Publish makes a folder that appears only once fill has succeeded. It may replace an empty one.
func (s *Stage) Publish(path string, fill func(folder.Writer) error) error {
	path = filepath.Clean(path)
	temporary := filepath.Join(filepath.Dir(path), ".rlpipe-"+rand.Text()+".tmp")
	s.OnExit(func() { os.RemoveAll(temporary) })
	err := os.MkdirAll(temporary, 0o777)
	if err == nil {
		err = fill(folder.At(temporary))
	}
	if err == nil {
		err = syscall.Rename(temporary, path) // unlike os.Rename, it replaces an empty folder
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
