package run

// This file ensures that only one update trains a run, and lets the other stages see whether that update is alive.
//
// The lock has two parts. The first is an flock on update.lock, which the kernel releases when the process ends. On a
// shared file system other machines may not see that flock. So the holder also has a lease: it writes the time into
// the file every few seconds. A process on the holder's machine checks the flock, and a process on another machine
// checks the lease.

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

// ErrBusy says that another update is alive and holds the run's lock.
var ErrBusy = errors.New("another update is training it")

// What the update that holds the lock is doing.
const (
	starting = "starting" // it may still delete uncommitted policies
	training = "training"
	ended    = "ended" // it failed or was interrupted
)

// These are variables so that tests can stand in for other machines and file systems.
var (
	renewalInterval = 5 * time.Second
	leaseLength     = time.Minute
	flockCall       = syscall.Flock
	// kernelID identifies this machine, and is the same in all its containers. If it is empty, only the lease is used.
	kernelID = sync.OnceValue(func() string {
		id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
		return strings.TrimSpace(string(id))
	})
)

const lockPollInterval = 20 * time.Millisecond

// A holder describes the update that has the lock, or last had it. The lock file stores it as JSON.
type holder struct {
	Doing   string    `json:"doing"`
	Host    string    `json:"host"` // Host and PID are used only in messages
	PID     int       `json:"pid"`
	Token   string    `json:"token"`  // random, and so different for each update
	Kernel  string    `json:"kernel"` // the holder's kernelID; empty if flock is unsupported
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

// hasLease reports whether a holder whose flock cannot be seen from here still counts as alive.
func (h holder) hasLease() bool {
	return h.Doing != ended && !h.isLocal() && time.Since(h.Renewed).Abs() < leaseLength
}

// showsLifeSince reports whether the holder is certainly alive: it has the flock, or it has renewed its lease since
// the earlier reading.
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

// acquire takes the run's lock. An update that was just killed takes a moment to release it, so acquire retries for
// the duration patience before it returns [ErrBusy]. If the holder is on another machine, acquire also waits until the
// holder renews its lease, which gives ErrBusy, or until the lease expires.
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
		case state != held: // tryLock failed only because another stage's probe briefly held the flock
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
	state, h, _ := d.probe() // ResumePoint or Begin will report any error
	note = fmt.Sprintf("run %s was held by %s; waiting up to %s to see whether it lives", d, h, leaseLength)
	return note, state == held && !h.flocked
}

// tryLock returns nil and no error if another process has the lock.
func (d Dir) tryLock() (*lock, error) {
	file, err := os.OpenFile(d.path(lockFile), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := markDeadHolder(file); err != nil {
		file.Close()
		return nil, err
	}
	got, supported := tryFlock(file, syscall.LOCK_EX)
	if !got || !isStillAtPath(file) || readHolder(file).hasLease() {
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

// markDeadHolder changes the record of a killed update from training to ended, before a new update takes the flock.
// Otherwise a waiting stage could see the new update's flock with the old record, conclude that the killed update
// is alive, and sample from policies that are about to be deleted.
func markDeadHolder(file *os.File) error {
	// The shared flock shows that no update has the exclusive flock, and keeps all updates from taking it meanwhile.
	isFree, supported := tryFlock(file, syscall.LOCK_SH)
	if !isFree || !supported {
		return nil
	}
	old := lock{file: file, holder: readHolder(file)}
	if old.holder.Doing != training || old.holder.hasLease() {
		return nil
	}
	old.holder.Doing = ended
	return old.write()
}

// isStillAtPath reports whether the open lock file is still the file at its path. The last holder may have removed it.
func isStillAtPath(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named)
}

// tryFlock takes an flock without waiting. On a file system that has no locks, it returns got and not supported.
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

// check fails if another process has taken the lock, which can happen if this process stalls beyond its lease.
func (l *lock) check() error {
	// The file is opened afresh, because NFS revalidates its cache only on open.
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
		_ = l.write() // if the error persists, the next commit reports it
	}
	l.renewal.Reset(renewalInterval)
}

// abandon releases the lock but leaves the file, which tells waiting stages that the holder has failed.
func (l *lock) abandon() {
	_ = l.announce(ended) // if this fails, the lease will run out
	l.close()
}

// remove releases the lock and deletes the file. It is for an update that succeeded.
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
	absent lockState = iota // no update has started, or the last update succeeded
	held                    // the holder has the flock, or an unexpired lease
	stale                   // the holder died or failed
)

// probe returns the lock's state and holder. It needs no permission to write to the run.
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
	case !isStillAtPath(file):
		return absent, h, nil
	case h.hasLease():
		return held, h, nil
	}
	return stale, h, nil
}

// sleep waits for duration. If the context ends first, it returns the context's cause.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
