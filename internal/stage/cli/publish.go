package cli

// This file is for commands whose -o is a folder.

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// RefuseFullFolder returns an error if dir has files, so that a command can fail before it does its work.
func RefuseFullFolder(dir string) error {
	entries, _ := os.ReadDir(dir) // a folder that is missing is as good as an empty one
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or give another -o", dir)
	}
	return nil
}

// Publish creates the folder path, which appears only once fill has succeeded. It may replace an empty folder.
func (s *Stage) Publish(path string, fill func(folder.Writer) error) error {
	path = filepath.Clean(path)
	temporary := temporaryBeside(path)
	s.OnExit(func() { os.RemoveAll(temporary) })
	if err := fillAndRename(temporary, path, fill); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func fillAndRename(temporary, path string, fill func(folder.Writer) error) error {
	if err := os.MkdirAll(temporary, 0o777); err != nil {
		return err
	}
	if err := fill(folder.At(temporary)); err != nil {
		return err
	}
	return syscall.Rename(temporary, path) // unlike os.Rename, it replaces an empty folder
}
