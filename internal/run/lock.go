package run

// This file lets only one update train a run, and lets the other stages see whether that update still lives.
//
// The lock has two parts. An flock on update.lock ends the moment its process does, but on a shared file system
// other machines may not see it. So the holder also writes the time into the file every few seconds, which gives
// it a lease. A process on the holder's machine goes by the flock, and one elsewhere by the lease.

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrBusy says that a living update holds the run.
var ErrBusy = errors.New("another update is training it")

// What the update that holds the lock is doing.
const (
	starting = "starting" // it may yet clear policies that have no checkpoint
	training = "training"
	ended    = "ended" // it failed or was interrupted
)

// These are variables so that tests can stand in for other machines and file systems.
var (
	renewalInterval = 5 * time.Second
	leaseLength     = time.Minute
	flockCall       = syscall.Flock
	// kernelID tells machines apart, and is the same in all containers of one. Where it is empty, the lease decides.
	kernelID = sync.OnceValue(func() string {
		id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
		return strings.TrimSpace(string(id))
	})
)

const lockPollInterval = 20 * time.Millisecond

// A holder is the content of the lock file.
type holder struct {
	Doing   string    `json:"doing"`
	Host    string    `json:"host"` // only for messages, like PID
	PID     int       `json:"pid"`
	Token   string    `json:"token"`  // random, and so different for each update
	Kernel  string    `json:"kernel"` // the kernelID that knows of its flock; empty if it has no flock
	Renewed time.Time `json:"renewed"`

	flocked bool // probe saw an flock on the file
}

const (
	// holderSize is the size of the lock file. It is fixed, so that a renewal is one write and needs no new space.
	holderSize = 512
	// maxHolderSize leaves room for a very long host name.
	maxHolderSize = 4096
)

func (h holder) String() string {
	if h.PID == 0 {
		return "process unknown"
	}
	return fmt.Sprintf("process %d on %q", h.PID, h.Host)
}

// isLocal reports whether the holder's flock can be seen from this process.
func (h holder) isLocal() bool { return h.Kernel != "" && h.Kernel == kernelID() }

// hasLease reports whether a holder whose flock cannot be seen from here must still be taken for alive.
func (h holder) hasLease() bool {
	return h.Doing != ended && !h.isLocal() && time.Since(h.Renewed).Abs() < leaseLength
}

// showsLifeSince reports whether the holder is certainly alive, given how it looked earlier.
func (h holder) showsLifeSince(earlier holder) bool {
	return h.flocked || !h.Renewed.Equal(earlier.Renewed)
}

// readHolder returns the zero holder for a file that has only just been created, and is still empty.
func readHolder(file *os.File) holder {
	var h holder
	_ = json.NewDecoder(io.NewSectionReader(file, 0, maxHolderSize)).Decode(&h)
	return h
}

// A lock is update's hold on update.lock. It renews its lease until it is closed.
type lock struct {
	file *os.File

	mu      sync.Mutex
	holder  holder
	renewal *time.Timer // nil once closed
}

// acquire takes the run's lock. An update that was just killed takes a moment to let go, so it waits as long as
// patience before it returns [ErrBusy]. For an update on another machine it also waits until that one renews
// its lease, or the lease runs out.
func (d Dir) acquire(ctx context.Context, patience time.Duration) (*lock, error) {
	var busySince time.Time
	var firstSeen holder
	for {
		l, err := d.tryLock()
		if l != nil || err != nil {
			return l, err
		}
		state, h, err := d.probe()
		switch {
		case err != nil:
			return nil, err
		case state != held: // only another stage's probe was in the way
			busySince = time.Time{}
		case busySince.IsZero():
			busySince = time.Now()
			firstSeen = h
		case time.Since(busySince) >= patience && h.showsLifeSince(firstSeen):
			return nil, fmt.Errorf("%w (%s)", ErrBusy, h)
		}
		if err := sleep(ctx, lockPollInterval); err != nil {
			return nil, err
		}
	}
}

// WaitsForLease reports whether [Dir.ResumePoint] or [Dir.Begin] is about to wait for a lease,
// with a note for the user.
func (d Dir) WaitsForLease() (note string, waits bool) {
	state, h, _ := d.probe() // those two will report an error
	note = fmt.Sprintf("run %s was held by %s; waiting up to %s to see whether it lives", d, h, leaseLength)
	return note, state == held && !h.flocked
}

// tryLock returns a nil lock if somebody else has it.
func (d Dir) tryLock() (*lock, error) {
	file, err := os.OpenFile(d.path(lockFile), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	got, supported := tryFlock(file, syscall.LOCK_EX)
	if !got || !isStillNamed(file) || readHolder(file).hasLease() {
		return nil, file.Close()
	}
	host, _ := os.Hostname()
	l := &lock{file: file, holder: holder{Doing: starting, Host: host, PID: os.Getpid(), Token: rand.Text()}}
	if supported {
		l.holder.Kernel = kernelID()
	}
	if err := l.write(); err != nil {
		file.Close()
		return nil, err
	}
	afterChange()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewal = time.AfterFunc(renewalInterval, l.renew)
	return l, nil
}

// isStillNamed is false if the last holder has removed the file since we opened it.
func isStillNamed(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named)
}

// tryFlock does not wait. On a file system that has no locks, it always gets the lock.
func tryFlock(file *os.File, kind int) (got, supported bool) {
	err := flockCall(int(file.Fd()), kind|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, true
	}
	return true, err == nil
}

// write stores the holder, and so renews the lease.
func (l *lock) write() error {
	l.holder.Renewed = time.Now().UTC()
	line, err := json.Marshal(l.holder)
	if err != nil {
		return err
	}
	padded := fmt.Appendf(nil, "%-*s\n", holderSize-1, line)
	if _, err := l.file.WriteAt(padded, 0); err != nil {
		return err
	}
	return fsync(l.file)
}

// check fails if another process has taken the run, as it may if this one has stalled for longer than its lease.
func (l *lock) check() error {
	// The file is opened afresh, because that is when NFS looks for changes.
	file, err := os.Open(l.file.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was removed, so another process may have the run", lockFile)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	current := readHolder(file)
	if current.Token != l.holder.Token {
		return fmt.Errorf("another update (%s) has taken the run over", current)
	}
	return nil
}

// announce tells the other stages what the holder is doing.
func (l *lock) announce(doing string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.check(); err != nil {
		return err
	}
	l.holder.Doing = doing
	defer afterChange()
	return l.write()
}

func (l *lock) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewal == nil {
		return
	}
	if l.check() == nil {
		_ = l.write() // the next commit will meet the same error
	}
	l.renewal.Reset(renewalInterval)
}

// abandon lets go and leaves the file, which tells waiting stages that the holder has failed.
func (l *lock) abandon() {
	_ = l.announce(ended) // if this fails, the lease will run out
	l.close()
}

// remove lets go and removes the file, as after an update that went well.
func (l *lock) remove() error {
	defer l.close()
	if err := l.check(); err != nil {
		return err
	}
	return remove(l.file.Name())
}

func (l *lock) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewal.Stop()
	l.renewal = nil
	l.file.Close()
}

// A lockState is what another process sees of the lock.
type lockState int

const (
	absent lockState = iota // no update has started, or the last one ended well
	held                    // the holder lives, or has a lease
	stale                   // the holder died or failed
)

// probe looks at the lock. It needs no permission to write to the run.
func (d Dir) probe() (lockState, holder, error) {
	file, err := os.Open(d.path(lockFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
		return absent, holder{}, nil
	}
	if err != nil {
		return absent, holder{}, err
	}
	defer file.Close()
	isFree, _ := tryFlock(file, syscall.LOCK_SH)
	h := readHolder(file)
	h.flocked = !isFree
	switch {
	case h.flocked:
		return held, h, nil
	case !isStillNamed(file):
		return absent, h, nil
	case h.hasLease():
		return held, h, nil
	}
	return stale, h, nil
}

// sleep returns the context's cause if that ends first.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
