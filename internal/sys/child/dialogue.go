package child

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// ExitTime is how long a program has to run its exit handlers.
	ExitTime = time.Second
)

// ErrTimeout says that a reply did not come in time.
var ErrTimeout = errors.New("it gave no result")

// A Dialogue is a program, in a Group, that answers each line with a line.
type Dialogue struct {
	MaxReplyBytes int

	name              string
	cmd               *exec.Cmd
	group             *Group
	requests, replies *os.File
	reader            *bufio.Reader
	exited            chan struct{}
	stopped           bool

	// What Ask has learned of the program.
	visibility visibility
	certain    bool            // the last reply is known to be the last request's
	replyTimes []time.Duration // of the latest requests
}

// StartDialogue starts cmd, which messages call name. Connect gives cmd its ends of the two pipes.
func StartDialogue(name string, cmd *exec.Cmd, connect func(requests, replies *os.File)) (*Dialogue, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		requests.Close()
		return nil, err
	}
	defer theirReplies.Close()

	connect(theirRequests, theirReplies)
	group, err := Start(cmd)
	if err != nil {
		requests.Close()
		replies.Close()
		return nil, err
	}
	d := &Dialogue{
		MaxReplyBytes: 64 << 20,
		name:          name,
		cmd:           cmd,
		group:         group,
		requests:      requests,
		replies:       replies,
		reader:        bufio.NewReader(replies),
		exited:        make(chan struct{}),
	}
	go func() {
		_ = cmd.Wait() // Exchange reports cmd.ProcessState
		// Processes that it forked would hold the pipes open.
		group.Signal(syscall.SIGKILL)
		close(d.exited)
	}()
	return d, nil
}

// StartShell starts a shell command that reads requests on stdin, and replies on stdout.
func StartShell(name, command string) (*Dialogue, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Env, cmd.Stderr = append(os.Environ(), "PYTHONUNBUFFERED=1"), os.Stderr
	return StartDialogue(name, cmd, func(requests, replies *os.File) { cmd.Stdin, cmd.Stdout = requests, replies })
}

// Exchange sends the line request, if there is one, and reads a line. It trusts the program to
// write no other lines; Ask is for a user's program. After an error the Dialogue is of no use.
func (d *Dialogue) Exchange(request []byte, timeout time.Duration) ([]byte, error) {
	return d.exchange(request, time.Now().Add(timeout), timeout)
}

// exchange takes the timeout only to name it.
func (d *Dialogue) exchange(request []byte, deadline time.Time, timeout time.Duration) ([]byte, error) {
	err := errors.Join(d.requests.SetDeadline(deadline), d.replies.SetDeadline(deadline))
	if err == nil && request != nil {
		_, err = d.requests.Write(append(request, '\n'))
	}
	var line []byte
	for more := err == nil; more; more = errors.Is(err, bufio.ErrBufferFull) {
		var piece []byte
		piece, err = d.reader.ReadSlice('\n')
		if line = append(line, piece...); len(line) > d.MaxReplyBytes {
			return nil, fmt.Errorf("its reply is longer than %d MiB", d.MaxReplyBytes>>20)
		}
	}
	switch {
	case err == nil:
		return line, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("%w within %v (--timeout)", ErrTimeout, timeout)
	}
	select {
	case <-d.exited:
		return nil, fmt.Errorf("%s died (%v)", d.name, d.cmd.ProcessState)
	case <-time.After(ExitTime):
		return nil, fmt.Errorf("%s stopped answering: %w", d.name, err)
	}
}

// Stop gives the program some time to end by itself, and kills it then. It may be called again.
func (d *Dialogue) Stop(grace time.Duration) {
	if d.stopped {
		return
	}
	d.stopped = true
	d.requests.Close()
	select {
	case <-d.exited:
	case <-time.After(grace):
		_ = d.cmd.Process.Kill() // it fails only if the process has just ended
		<-d.exited
	}
	d.group.Close()
	d.replies.Close()
}
