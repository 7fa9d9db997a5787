package srun

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A Store is a folder on the shared file system in which the tasks of one srun leave small values for each other.
// Only its owner can read it, since whoever has NCCL's ids can join the ranks.
type Store string

// StoreBeside returns the store of this task's srun, which is a hidden folder next to path.
func StoreBeside(path string) Store {
	path = filepath.Clean(path)
	// A job that is requeued keeps its id, and counts its steps afresh.
	name := os.ExpandEnv("$SLURM_JOB_ID-$SLURM_RESTART_COUNT-$SLURM_STEP_ID")
	return Store(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".ranks-"+name))
}

// Remove deletes the store.
func (s Store) Remove() { _ = os.RemoveAll(string(s)) } // what is left over is small, and is never read again

func (s Store) path(key string) string {
	return filepath.Join(string(s), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

// Put sets a key. A reader sees the whole value or none.
func (s Store) Put(key string, value []byte) error {
	if err := os.MkdirAll(filepath.Dir(string(s)), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(string(s), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	file, err := os.CreateTemp(string(s), "new-")
	if err != nil {
		return err
	}
	_, err = file.Write(value)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(key))
}

// TryGet returns the value of a key, if any task has set it.
func (s Store) TryGet(key string) (value []byte, found bool, err error) {
	// NFS remembers for up to a minute that a file was missing, unless its folder is opened again.
	for _, folder := range []string{filepath.Dir(string(s)), string(s)} {
		if opened, err := os.Open(folder); err == nil {
			opened.Close()
		}
	}
	value, err = os.ReadFile(s.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return value, err == nil, err
}

// Await returns the value of a key once a task has set it, however long that takes.
func (s Store) Await(key string) ([]byte, error) {
	const pause = 250 * time.Millisecond
	for ; ; time.Sleep(pause) {
		value, found, err := s.TryGet(key)
		if found || err != nil {
			return value, err
		}
	}
}
