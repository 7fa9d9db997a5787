package child

// This file reads /proc to learn whether a program is waiting for its next request.

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A blockedReader is a process that has a thread blocked in read.
type blockedReader struct {
	input  string // the file that it reads, as /proc names it
	stdout string
	idle   bool // it has no other thread and no child that might still be working
}

// waitsForInput reports whether the process root and its descendants have finished with all that they read from the
// pipe input. That is so if a chain of blocked readers leads from input to the pipe output, each reader writing to
// the next, as in "jq | python". Idle says that those readers also have no other thread or child that could be
// working.
//
// Waiting is false if /proc lacks the information, and for a program that waits in another way, such as an event loop.
func waitsForInput(root int, input, output string) (waiting, idle bool) {
	var readers []blockedReader
	queue := []string{strconv.Itoa(root)}
	for len(queue) > 0 {
		found, children := inspectProcess(queue[0])
		readers = append(readers, found...)
		queue = append(queue[1:], children...)

		waiting, idle = findChain(readers, input, output)
		if waiting {
			return true, idle
		}
	}
	return false, false
}

// findChain reports whether a chain of readers leads from input to output, and whether every reader in it is idle.
func findChain(readers []blockedReader, input, output string) (found, idle bool) {
	idle = true
	for range len(readers) { // a longer chain would be a cycle
		i := slices.IndexFunc(readers, func(r blockedReader) bool { return r.input == input })
		if i < 0 {
			break
		}
		idle = idle && readers[i].idle
		if readers[i].stdout == output {
			return true, idle
		}
		input = readers[i].stdout
	}
	return false, false
}

// inspectProcess returns a blockedReader if the process is blocked in read, and the ids of its children.
// It ignores errors, because a process may end at any time.
func inspectProcess(pid string) (readers []blockedReader, children []string) {
	processDir := "/proc/" + pid
	threads, _ := os.ReadDir(processDir + "/task")
	for _, thread := range threads {
		threadDir := processDir + "/task/" + thread.Name()
		childList, _ := os.ReadFile(threadDir + "/children")
		children = append(children, strings.Fields(string(childList))...)

		fd, blocked := blockedInRead(threadDir)
		if !blocked {
			continue
		}
		input, _ := os.Readlink(processDir + "/fd/" + strconv.Itoa(fd))
		stdout, _ := os.Readlink(processDir + "/fd/1")
		reader := blockedReader{input: input, stdout: stdout, idle: len(threads) == 1 && len(children) == 0}
		// The other threads are skipped, because a numerical library may have started hundreds.
		return []blockedReader{reader}, children
	}
	return nil, children
}

// blockedInRead returns the descriptor that a thread is blocked reading, if there is one.
func blockedInRead(threadDir string) (fd int, blocked bool) {
	// For a blocked thread this file holds the number of its system call, and then the arguments.
	state, _ := os.ReadFile(threadDir + "/syscall")
	var number int
	if _, err := fmt.Sscanf(string(state), "%d 0x%x", &number, &fd); err != nil {
		return 0, false
	}
	return fd, number == syscall.SYS_READ || number == syscall.SYS_READV
}

// pipeName returns the name that /proc has for a pipe.
func pipeName(pipe *os.File) string {
	info, err := pipe.Stat()
	if err != nil {
		return "a closed pipe"
	}
	return fmt.Sprintf("pipe:[%d]", info.Sys().(*syscall.Stat_t).Ino)
}
