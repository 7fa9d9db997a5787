package run

// This file passes update's newest policy to the stages on the same machine through memory.
//
// update keeps the policy's files open as a snapshot. Another stage learns update's process and token from the lock,
// and opens the same files through /proc/PID/fd, where their names show the token and the version. The kernel allows
// that only to the same user. A stage that finds nothing there, for whatever reason, waits for the disk instead.

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// countPrefix starts the name of an empty file that is made after a policy's files. The rest of the name is their
// number. No file of a policy has such a name, because theirs are relative paths.
const countPrefix = "/"

// offerLabel starts the names of the files of one policy of one update.
func offerLabel(token string, version int64) string {
	return fmt.Sprintf("rlpipe %s %s ", token, number(version))
}

// An offer is a policy in update's memory. The zero value holds nothing.
type offer struct {
	policy *memoryFolder
	count  *os.File
}

func makeOffer(token string, version int64, fill func(folder.Writer) error) (offer, error) {
	label := offerLabel(token, version)
	policy, err := takeSnapshot(label, fill)
	if err != nil {
		return offer{}, err
	}
	count, err := createMemoryFile(label + countPrefix + strconv.Itoa(len(policy.names)))
	if err != nil {
		policy.close()
		return offer{}, err
	}
	return offer{policy: policy, count: count}, nil
}

// withdraw ends the offer. A stage that has opened the files can still read them.
func (o *offer) withdraw() {
	if o.count != nil {
		o.count.Close()
	}
	o.policy.close()
	*o = offer{}
}

// A Loan is a policy that a stage may read until it calls Release. What it has mapped by then stays valid.
type Loan struct {
	Policy
	// InMemory says that Folder has only links into update's memory, which no other process can follow.
	InMemory bool

	files map[string]*os.File
}

// Release ends the loan.
func (l Loan) Release() {
	if l.InMemory {
		_ = os.RemoveAll(l.Folder) // the next start would also delete it
	}
	for _, file := range l.files {
		file.Close()
	}
}

// borrow returns a version from the memory of the update that has the lock, if that offers it to this process.
func (d Dir) borrow(h holder, version int64) (Loan, bool) {
	if !h.isLocal() {
		return Loan{}, false
	}
	loan := Loan{files: openOffered(h.PID, offerLabel(h.Token, version))}
	count := countPrefix + strconv.Itoa(len(loan.files)-1)
	if loan.files[count] == nil { // update is still making the offer, or is withdrawing it
		loan.Release()
		return Loan{}, false
	}
	// Models are loaded from folders. This one has a temporary name in the run, so a kill leaves nothing elsewhere.
	loan.Policy = Policy{Version: version, Folder: tempBeside(d.policy(version).Folder)}
	loan.InMemory = true
	for name, file := range loan.files {
		if name != count && linkTo(file, filepath.Join(loan.Folder, name)) != nil {
			loan.Release() // the run may be read-only to this stage
			return Loan{}, false
		}
	}
	return loan, true
}

// openOffered opens the files in a process's memory whose names start with label, and returns them by the rest.
func openOffered(pid int, label string) map[string]*os.File {
	descriptors := fmt.Sprintf("/proc/%d/fd", pid)
	entries, _ := os.ReadDir(descriptors) // in another container, the process is not there or is not update
	files := map[string]*os.File{}
	for _, entry := range entries {
		path := filepath.Join(descriptors, entry.Name())
		name, isOffered := offeredName(path, label)
		if !isOffered || files[name] != nil {
			continue
		}
		// The descriptor may meanwhile stand for something else, so the open must not block, and is checked.
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		opened, _ := offeredName(ownPath(file), label)
		if opened != name || !isOwnedByUs(file) {
			file.Close()
			continue
		}
		files[name] = file
	}
	return files
}

// offeredName returns the name within its policy of the file behind a descriptor in /proc.
func offeredName(descriptor, label string) (name string, isOffered bool) {
	target, _ := os.Readlink(descriptor)
	name, isOffered = strings.CutPrefix(strings.TrimSuffix(target, " (deleted)"), "/memfd:"+label)
	return name, isOffered && (filepath.IsLocal(name) || isCount(name))
}

func isCount(name string) bool {
	digits, hasPrefix := strings.CutPrefix(name, countPrefix)
	_, err := strconv.Atoi(digits)
	return hasPrefix && err == nil
}

// isOwnedByUs keeps root from borrowing from another user, who could not delete the links after a kill.
func isOwnedByUs(file fs.File) bool {
	info, err := file.Stat()
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// ownPath returns a path by which this process can open a file again.
func ownPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

func linkTo(file *os.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.Symlink(ownPath(file), path)
}
