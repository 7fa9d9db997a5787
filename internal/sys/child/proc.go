package child

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A reader is a process with a thread that is blocked in read.
type reader struct {
	from, to string // what it reads, and its stdout, as /proc names them
	alone    bool   // it has no other thread and no child, which might be at work
}

// waitsForInput reports whether process root and its descendants have nothing under way between
// two pipes: a process is blocked reading the first, and writes to the second, or to a pipe that
// the next such process reads. It is false where /proc does not tell, and for a program that waits
// in another way, as in an event loop.
func waitsForInput(root int, input, output string) (waiting, alone bool) {
	var readers []reader
	for queue := []string{strconv.Itoa(root)}; len(queue) > 0; queue = queue[1:] {
		found, children := inspect(queue[0])
		readers = append(readers, found...)
		queue = append(queue, children...)
		if waiting, alone = connects(readers, input, output); waiting {
			return true, alone
		}
	}
	return false, false
}

func connects(readers []reader, input, output string) (connected, alone bool) {
	alone = true
	for range readers { // no chain is longer, unless it is a loop
		at := slices.IndexFunc(readers, func(r reader) bool { return r.from == input })
		if at < 0 {
			break
		}
		input = readers[at].to
		alone = alone && readers[at].alone
		if input == output {
			return true, alone
		}
	}
	return false, false
}

// inspect ignores errors, as a process may end at any time.
func inspect(pid string) (readers []reader, children []string) {
	dir := "/proc/" + pid
	threads, _ := os.ReadDir(dir + "/task")
	for _, thread := range threads {
		threadDir := dir + "/task/" + thread.Name()
		list, _ := os.ReadFile(threadDir + "/children")
		children = append(children, strings.Fields(string(list))...)

		// A blocked thread has the number of its system call here, and then the arguments.
		state, _ := os.ReadFile(threadDir + "/syscall")
		var call, descriptor int
		_, err := fmt.Sscanf(string(state), "%d 0x%x", &call, &descriptor)
		if err != nil || call != syscall.SYS_READ && call != syscall.SYS_READV {
			continue
		}
		from, _ := os.Readlink(dir + "/fd/" + strconv.Itoa(descriptor))
		to, _ := os.Readlink(dir + "/fd/1")
		readers = append(readers, reader{from: from, to: to})
		if len(threads) > 1 {
			return readers, children // a numerical library may have started hundreds
		}
	}
	for i := range readers {
		readers[i].alone = len(children) == 0
	}
	return readers, children
}

// pipeName returns what /proc calls the pipe.
func pipeName(pipe *os.File) string {
	info, err := pipe.Stat()
	if err != nil {
		return "a closed pipe"
	}
	return fmt.Sprintf("pipe:[%d]", info.Sys().(*syscall.Stat_t).Ino)
}
