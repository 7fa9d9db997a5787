// Package python runs a user's reward function in a long-lived Python process.
package python

import (
	"bufio"
	"cmp"
	_ "embed" // for worker.py
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/child"
)

//go:embed worker.py
var workerSource string

const (
	// Importing PyTorch from a cold network file system takes minutes, whatever a call may take.
	minLoadTime = 10 * time.Minute
	// How long a worker has to run its exit handlers.
	exitTime = time.Second
)

// A Request is one call of the function.
type Request struct {
	Columns     format.Object // its keyword arguments, each a list by row; "completions" is required
	Step, Steps int64         // for trainer_state
}

// A Score is what the function returned for one row.
type Score struct {
	Reward    *float64 // nil for None, and when Error is set
	Correct   *bool
	Extracted string
	Reason    string
	Error     string // why the value is no reward
}

type reply struct {
	Scores []Score
	Error  string
}

// A Worker calls one function, one call at a time. After a timeout or a crash, the next call starts
// a new process.
type Worker struct {
	Source   string        // a file, or the name of a module
	Function string        // its name in Source
	Timeout  time.Duration // for one call
	process  *process
}

// Start loads the function, unless it is loaded.
func (w *Worker) Start() error {
	if w.process != nil {
		return nil
	}
	interpreter := cmp.Or(os.Getenv("RLPIPE_PYTHON"), "python3")
	// -u keeps what the function printed before a crash; -B leaves no __pycache__ beside the user's file.
	p, err := start(exec.Command(interpreter, "-u", "-B", "-c", workerSource, w.Source, w.Function))
	if err != nil {
		return fmt.Errorf("cannot start Python: %w; RLPIPE_PYTHON names the interpreter", err)
	}
	loaded, err := p.exchange(nil, max(w.Timeout, minLoadTime))
	if err == nil && loaded.Error != "" {
		err = errors.New(loaded.Error)
	}
	if err != nil {
		p.stop(0)
		return fmt.Errorf("cannot load it: %w", err)
	}
	w.process = p
	return nil
}

// Call returns a Score for each completion, or the reason why the whole call failed.
func (w *Worker) Call(request Request) ([]Score, error) {
	line := format.AppendJSON(nil, format.Object{
		{Name: "columns", Value: request.Columns}, {Name: "step", Value: request.Step}, {Name: "steps", Value: request.Steps},
	})
	if err := w.Start(); err != nil {
		return nil, err
	}
	answer, err := w.process.exchange(append(line, '\n'), w.Timeout)
	if err != nil {
		w.process.stop(0)
		w.process = nil
		return nil, err
	}
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Scores, nil
}

// Close ends the process and all that it started.
func (w *Worker) Close() {
	if w.process != nil {
		w.process.stop(exitTime)
		w.process = nil
	}
}

type process struct {
	cmd               *exec.Cmd
	group             *child.Group
	requests, replies *os.File
	reader            *bufio.Reader
	exited            chan struct{}
}

func start(cmd *exec.Cmd) (*process, error) {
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

	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // our stdout is the stream
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	group, err := child.Start(cmd)
	if err != nil {
		requests.Close()
		replies.Close()
		return nil, err
	}
	p := &process{cmd, group, requests, replies, bufio.NewReader(replies), make(chan struct{})}
	go func() {
		_ = cmd.Wait() // exchange reports cmd.ProcessState
		// Processes that it forked would hold the pipes open.
		group.Signal(syscall.SIGKILL)
		close(p.exited)
	}()
	return p, nil
}

// exchange sends request, if there is one, and reads a reply. After an error the process is of no use.
func (p *process) exchange(request []byte, timeout time.Duration) (reply, error) {
	deadline := time.Now().Add(timeout)
	err := errors.Join(p.requests.SetDeadline(deadline), p.replies.SetDeadline(deadline))
	if err == nil && request != nil {
		_, err = p.requests.Write(request)
	}
	var line []byte
	if err == nil {
		line, err = p.reader.ReadBytes('\n')
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return reply{}, fmt.Errorf("it gave no result within %v (--timeout)", timeout)
	}
	if err != nil {
		select {
		case <-p.exited:
			return reply{}, fmt.Errorf("the Python process died (%v)", p.cmd.ProcessState)
		case <-time.After(exitTime):
			return reply{}, fmt.Errorf("the Python process stopped answering: %w", err)
		}
	}
	var answer reply
	if err := json.Unmarshal(line, &answer); err != nil {
		return reply{}, fmt.Errorf("it wrote to the worker's descriptor 4: %w", err)
	}
	return answer, nil
}

// stop gives the process some time to end by itself, and kills it then.
func (p *process) stop(grace time.Duration) {
	p.requests.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		_ = p.cmd.Process.Kill() // it fails only if the process has just ended
		<-p.exited
	}
	p.group.Close()
	p.replies.Close()
}
