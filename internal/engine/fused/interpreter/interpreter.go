// Package interpreter lets tests run the GPU's programs on a CPU.
// XLA's CPU plugin runs each program, and hands every kernel in it to Triton's interpreter.
package interpreter

/*
#include <stdlib.h>
void *handle_launch(void *frame);
*/
import "C"

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"unsafe"

	"github.com/rlpipe/rlpipe/internal/engine/fused"
	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

const callTarget = "rlpipe_interpreter"

// python is the one process that runs kernels, and what it has been asked.
var python struct {
	sync.Mutex
	requests io.Writer
	replies  *bufio.Reader
	launches []fused.Launch // the index of each is the only constant of its custom call
	runs     []Run
}

// A Run is a launch that has been interpreted.
type Run struct {
	fused.Launch
	BytesMoved int     // by all its loads and stores
	Ranges     []int32 // the [nn.Layout]'s, for a kernel of attention
}

// Start starts the interpreter for a CPU device. Command is a Python with Triton, and the path of interpret.py.
// The process ends when this one does.
func Start(device *xla.Device, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1")
	requests, requestsErr := cmd.StdinPipe()
	replies, repliesErr := cmd.StdoutPipe()
	python.requests = requests
	python.replies = bufio.NewReader(replies)
	return errors.Join(requestsErr, repliesErr, cmd.Start(), device.Register(callTarget, C.handle_launch))
}

// Launcher is the [fused.Launcher] for a device that was given to [Start].
type Launcher struct{}

// Launch implements [fused.Launcher].
func (Launcher) Launch(l fused.Launch) []*g.Node {
	python.Lock()
	defer python.Unlock()
	config := fmt.Sprintf("numbers = array<f64: %d.0>", len(python.launches))
	python.launches = append(python.launches, l)
	return g.Call{Target: callTarget, Config: config, Inputs: l.Inputs, Outputs: l.Outputs, InPlace: l.InPlace}.Results()
}

// TakeRuns returns the runs since its last call.
func TakeRuns() []Run {
	python.Lock()
	defer python.Unlock()
	runs := python.runs
	python.runs = nil
	return runs
}

// interpret runs a launch on the memory of its inputs and then its outputs. It returns nil or an error's text.
//
//export interpret
func interpret(index C.int, pointers *unsafe.Pointer, count C.int) *C.char {
	python.Lock()
	defer python.Unlock()
	launch := python.launches[index]
	if err := exchange(launch, unsafe.Slice(pointers, count)); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", launch.Kernel, err) // package xla keeps only an error's first line
		return C.CString(launch.Kernel + " failed in the interpreter")
	}
	return nil
}

// A buffer is how interpret.py is told of an input or an output.
type buffer struct {
	Type  g.DType
	Bytes int
	data  []byte
}

func exchange(launch fused.Launch, pointers []unsafe.Pointer) error {
	run := Run{Launch: launch}
	var inputs, outputs []buffer
	at := func(pointer unsafe.Pointer, shape g.Shape) buffer {
		return buffer{Type: shape.DType, Bytes: shape.Bytes(), data: unsafe.Slice((*byte)(pointer), shape.Bytes())}
	}
	for i, input := range launch.Inputs {
		inputs = append(inputs, at(pointers[i], input.Shape))
		if input == launch.Ranges {
			run.Ranges = append(run.Ranges, unsafe.Slice((*int32)(pointers[i]), input.Len())...)
		}
	}
	for i, output := range launch.Outputs {
		outputs = append(outputs, at(pointers[len(inputs)+i], output))
	}

	err := json.NewEncoder(python.requests).Encode(map[string]any{
		"Kernel": launch.Kernel, "Grid": launch.Grid, "Constants": launch.Constants, "Inputs": inputs, "Outputs": outputs,
		"InPlace": launch.InPlace,
	})
	for _, input := range inputs {
		_, writeErr := python.requests.Write(input.data)
		err = errors.Join(err, writeErr)
	}
	if err != nil {
		return err
	}
	if run.BytesMoved, err = readReply(outputs); err != nil {
		return err
	}
	python.runs = append(python.runs, run)
	return nil
}

func readReply(outputs []buffer) (bytesMoved int, err error) {
	line, err := python.replies.ReadBytes('\n')
	if err != nil {
		return 0, err
	}
	var reply struct {
		Error      string
		BytesMoved int
	}
	if err := json.Unmarshal(line, &reply); err != nil {
		return 0, err
	}
	if reply.Error != "" {
		return 0, errors.New(reply.Error)
	}
	for _, output := range outputs {
		if _, err := io.ReadFull(python.replies, output.data); err != nil {
			return 0, err
		}
	}
	return reply.BytesMoved, nil
}
