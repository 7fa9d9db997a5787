// Package python runs a user's reward function, or tool, in a long-lived Python process.
package python

import (
	"cmp"
	_ "embed" // for worker.py
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/rlpipe/rlpipe/internal/sys/child"
)

//go:embed worker.py
var workerSource string

// launcher lets a program import worker.py, and then leaves that name to the user's modules.
const launcher = `import sys, types
sys.modules["worker"] = worker = types.ModuleType("worker")
exec(sys.argv.pop(1), vars(worker))
program = {"__name__": "program"}
exec(sys.argv.pop(1), program)
del sys.modules["worker"]
worker.serve(program["start"])`

// Importing PyTorch from a cold network file system takes minutes, whatever a call may take.
const minLoadTime = 10 * time.Minute

type reply struct {
	Signatures []Signature     // of reward functions
	Scores     []Score         // of a call of one
	Schema     json.RawMessage // of a tool
	Result     string          // of its call
	Error      string
}

// start runs a program on the user's source, a file or a module, and reads its first reply.
func start(timeout time.Duration, program, source, argument string) (*child.Dialogue, reply, error) {
	interpreter := cmp.Or(os.Getenv("RLPIPE_PYTHON"), "python3")
	// -u keeps what the function printed before a crash; -B leaves no __pycache__ beside the user's file.
	cmd := exec.Command(interpreter, "-u", "-B", "-c", launcher, workerSource, program, source, argument)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr // our stdout is the stream
	p, err := child.StartDialogue("the Python process", cmd, func(requests, replies *os.File) {
		cmd.ExtraFiles = []*os.File{requests, replies}
	})
	if err != nil {
		return nil, reply{}, fmt.Errorf("cannot start Python: %w; RLPIPE_PYTHON names the interpreter", err)
	}
	loaded, err := exchange(p, nil, max(timeout, minLoadTime))
	if err == nil && loaded.Error != "" {
		err = errors.New(loaded.Error)
	}
	if err != nil {
		p.Stop(0)
		return nil, reply{}, fmt.Errorf("cannot load it: %w", err)
	}
	return p, loaded, nil
}

func exchange(p *child.Dialogue, request []byte, timeout time.Duration) (reply, error) {
	line, err := p.Exchange(request, timeout)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	if err := json.Unmarshal(line, &answer); err != nil {
		return reply{}, fmt.Errorf("it wrote to the worker's descriptor 4: %w", err)
	}
	return answer, nil
}
