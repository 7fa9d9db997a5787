package tool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// interpreter runs each of the model's programs in a new sandbox, so nothing carries over between calls.
type interpreter struct {
	cpuSeconds float64
	memoryMiB  int
	shownBytes int

	python *sandbox.Python
	slots  chan struct{} // holds a value for each running program
}

var pythonMethod = method.Entry[Tool]{
	Name:    "python",
	Summary: "runs a program in the sandbox of the verifier code, and returns what it prints",
	New:     func() Tool { return &interpreter{} },
}

var pythonSignature = signature{
	name:        "python",
	description: "Runs a Python program, and returns what it prints.",
	parameter:   "code",
}

const (
	programsPerCore  = 2
	wallTimePerCPU   = 4 // the wall-clock limit is this multiple of the CPU limit, as a program may wait for a core
	maxPrintedBytes  = 16 << 20
	pythonScriptName = "main.py"
)

func (in *interpreter) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&in.cpuSeconds, "seconds", 5, "the processor time that a program may use").Above(0).Max(86400),
		method.Int(&in.memoryMiB, "memory", 1024, "the memory that it may use, in MiB").Min(64).Max(1 << 24),
		method.Int(&in.shownBytes, "output", 2000, "how many bytes of its output the model is shown").Min(1),
	}
}

func (in *interpreter) Init() (err error) {
	if err := sandbox.Available(); err != nil {
		return err
	}
	in.slots = make(chan struct{}, programsPerCore*runtime.GOMAXPROCS(0))
	in.python, err = sandbox.FindPython()
	return err
}

func (in *interpreter) Info() Info { return pythonSignature.info() }

func (in *interpreter) Call(arguments json.RawMessage, _ *format.Batch) (Result, error) {
	code, ok := pythonSignature.argument(arguments)
	if !ok {
		return pythonSignature.usage(), nil
	}
	in.slots <- struct{}{}
	defer func() { <-in.slots }()

	cpuTime := time.Duration(in.cpuSeconds * float64(time.Second))
	command := in.python.Command(pythonScriptName)
	command.Files = map[string]string{pythonScriptName: code}
	command.Limits = sandbox.Limits{
		CPU:    cpuTime,
		Wall:   wallTimePerCPU * cpuTime,
		Memory: int64(in.memoryMiB) << 20,
		Output: maxPrintedBytes,
	}
	ran, err := sandbox.Run(command)
	return in.result(ran), err
}

// result shows only the last line of a traceback. The other lines name a temporary folder, and would make the
// episode's tokens differ from run to run.
func (in *interpreter) result(ran sandbox.Result) Result {
	if ran.Exceeded != "" {
		return Failure(fmt.Sprintf("the program met its %s limit", ran.Exceeded))
	}
	output := truncate(string(ran.Stdout), in.shownBytes)
	if ran.Succeeded() {
		return Result{Text: cmp.Or(output, "It printed nothing.")}
	}
	exception := truncate(sandbox.LastLine(ran.Stderr), in.shownBytes)
	failure := Failure(cmp.Or(exception, "the program failed"))
	failure.Text = strings.TrimLeft(output+"\n"+failure.Text, "\n")
	return failure
}
