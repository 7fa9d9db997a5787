package code

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

//go:embed code_*.py
var scripts embed.FS

//go:embed compile_scripts.py
var compileScripts string

// wireModules are what both processes need to talk to each other.
var wireModules = []string{"code_wire", "code_values", "code_arrays", "code_errors", "code_shared", "code_proxy"}

// serverModules are imported in the program's process, when the harness calls its functions.
var serverModules = append([]string{"code_server", "code_equality", "code_leetcode"}, wireModules...)

// harnessModules are imported in the tests' process.
var harnessModules = append([]string{
	"code_remote", "code_access", "code_surroundings", "code_suite", "code_calls", "code_syntax",
	"code_source", "code_asserts", "code_testfile", "code_pytest", "code_fixtures", "code_unittest",
}, wireModules...)

// bytecode returns each script's .pyc file by the module's name. They are compiled once, because every run
// starts in a new folder, where Python would compile them all again.
var bytecode = sync.OnceValues(func() (map[string][]byte, error) {
	python, err := sandbox.FindPython()
	if err != nil {
		return nil, err
	}
	sources := map[string]string{}
	entries, _ := scripts.ReadDir(".") // embedded files can always be read
	for _, entry := range entries {
		source, _ := scripts.ReadFile(entry.Name())
		sources[strings.TrimSuffix(entry.Name(), ".py")] = string(source)
	}
	input, err := json.Marshal(sources)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	compiler := exec.Command(python.Executable, "-I", "-S", "-c", compileScripts)
	compiler.Stdin = bytes.NewReader(input)
	compiler.Stderr = &stderr
	output, err := compiler.Output()
	if err != nil {
		return nil, fmt.Errorf("%s cannot compile the checker: %w: %s",
			python.Executable, err, sandbox.LastLine(stderr.Bytes()))
	}
	var compiled map[string][]byte
	err = json.Unmarshal(output, &compiled)
	return compiled, err
})
