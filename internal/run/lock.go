package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// ErrBusy says that a living update holds the run.
var ErrBusy = errors.New("another update is training it")

// What the holder of the lock is doing.
const (
	clearing = "clearing" // prompts, for a moment
	starting = "starting" // update, which may yet clear uncommitted policies
	training = "training" // update
)

// holder is the content of the lock file. Only the flock says whether it lives.
type holder struct {
	Doing string `json:"doing"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
}

func (h holder) String() string {
	if h.PID == 0 {
		return "process unknown"
	}
	return fmt.Sprintf("process %d on %q", h.PID, h.Host)
}

type lock struct{ file *os.File }

// acquire takes the run's lock. It waits for probes and for prompts, but for
// an update only as long as patience: one that was just killed takes a moment to let go.
func (d Dir) acquire(ctx context.Context, doing string, patience time.Duration) (*lock, error) {
	var busySince time.Time
	for {
		l, err := d.tryLock()
		if err != nil {
			return nil, err
		}
		if l != nil {
			if err := l.announce(doing); err != nil {
				l.release()
				return nil, err
			}
			return l, nil
		}
		state, h, err := d.probe()
		switch {
		case err != nil:
			return nil, err
		case state != held || h.Doing == clearing:
			busySince = time.Time{}
		case busySince.IsZero():
			busySince = time.Now()
		case time.Since(busySince) >= patience:
			return nil, fmt.Errorf("%w (%s)", ErrBusy, h)
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// tryLock returns nil when somebody else has the lock.
func (d Dir) tryLock() (*lock, error) {
	f, err := os.OpenFile(d.path(lockFile), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	got, err := flock(f, syscall.LOCK_EX)
	if !got || !stillNamed(f) {
		f.Close()
		return nil, err
	}
	return &lock{f}, nil
}

// stillNamed is false when the last holder removed the file after we opened it.
func stillNamed(f *os.File) bool {
	open, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(open, named)
}

func flock(f *os.File, how int) (bool, error) {
	err := syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("cannot lock %s: %w; put the run on a file system that has flock", f.Name(), err)
	}
	return true, nil
}

func (l *lock) announce(doing string) error {
	host, _ := os.Hostname() // only for messages
	line, err := json.Marshal(holder{doing, host, os.Getpid()})
	if err != nil {
		return err
	}
	if _, err := l.file.WriteAt(append(line, '\n'), 0); err != nil {
		return err
	}
	if err := l.file.Truncate(int64(len(line) + 1)); err != nil {
		return err
	}
	afterChange()
	return fsync(l.file)
}

// release leaves the file, which tells waiting stages that the holder failed.
func (l *lock) release() { l.file.Close() }

func (l *lock) remove() error {
	defer l.release()
	return remove(l.file.Name())
}

type lockState int

const (
	absent lockState = iota // no update has started, or the last one ended well
	held
	stale // the holder died or failed
)

// probe looks at the lock without needing to write to the run.
func (d Dir) probe() (lockState, holder, error) {
	var h holder
	f, err := os.Open(d.path(lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return absent, h, nil
	}
	if err != nil {
		return absent, h, err
	}
	defer f.Close()
	free, err := flock(f, syscall.LOCK_SH)
	_ = json.NewDecoder(io.LimitReader(f, 4096)).Decode(&h) // empty for an instant after it is made
	switch {
	case !free:
		return held, h, err
	case !stillNamed(f):
		return absent, h, nil
	}
	return stale, h, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
