package tool

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

var pythonEntry = method.Entry[Tool]{
	Name: "python", Summary: "what a program prints, run in the sandbox of the verifier code",
	Settings: []method.Setting{
		method.Float("seconds", 5, "of processor time").Above(0).Max(86400), method.Int("memory", 1024, "in MiB").Min(64).Max(1 << 24),
		method.Int("output", 2000, "the bytes that the model is shown").Min(1),
	},
	New: func(v method.Values) (Tool, error) {
		python, err := sandbox.FindPython()
		if err = cmp.Or(sandbox.Available(), err); err != nil {
			return Tool{}, err
		}
		cpu, running := time.Duration(v.Float("seconds")*float64(time.Second)), make(chan struct{}, 2*runtime.GOMAXPROCS(0))
		return ofText("python", "Runs a Python program, and returns what it prints.", "code", func(code string, _ *format.Batch) (Result, error) {
			running <- struct{}{}
			defer func() { <-running }()
			command := python.Command("main.py")
			command.Files, command.Limits = map[string]string{"main.py": code}, sandbox.Limits{CPU: cpu, Wall: 4 * cpu, Memory: int64(v.Int("memory")) << 20, Output: 16 << 20}
			ran, err := sandbox.Run(command)
			return printed(ran, v.Int("output")), err
		}), nil
	},
}

// printed leaves out the traceback, whose folder is another each time.
func printed(ran sandbox.Result, most int) Result {
	output := clipped(string(ran.Stdout), most)
	switch {
	case ran.Exceeded != "":
		return Failure(fmt.Sprintf("the program met its %s limit", ran.Exceeded))
	case !ran.Succeeded():
		return Result{strings.TrimLeft(output+"\n"+Failure(cmp.Or(clipped(sandbox.LastLine(ran.Stderr), most), "the program failed")).Text, "\n"), true}
	}
	return Result{Text: cmp.Or(output, "It printed nothing.")}
}
