package sandbox

import (
	"cmp"
	_ "embed" // for describe_python.py
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

//go:embed describe_python.py
var describePython string

// systemLibraries are where the dynamic loader looks for what an extension module needs.
var systemLibraries = []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"}

// systemTables are public data that the standard library reads, for zoneinfo and mimetypes.
var systemTables = []string{"/usr/share/zoneinfo", "/etc/mime.types"}

// A Python is an interpreter, and the files that it is made of.
type Python struct {
	Executable string
	Path       []string // the standard library, then the installed packages
	Libraries  []string // shared objects, and what else it reads to start
}

var findPython = sync.OnceValues(func() (*Python, error) {
	name := cmp.Or(os.Getenv("RLPIPE_PYTHON"), "python3")
	// The name may be a version manager's script, so the interpreter is asked where it is.
	out, err := exec.Command(name, "-I", "-c", describePython).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, LastLine(exit.Stderr))
	}
	python := &Python{}
	if err == nil {
		err = json.Unmarshal([]byte(LastLine(out)), python)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w; RLPIPE_PYTHON names the interpreter", name, err)
	}
	return python, nil
})

// FindPython returns the interpreter that RLPIPE_PYTHON names, or else python3.
func FindPython() (*Python, error) { return findPython() }

// Command returns a command that runs the interpreter with some arguments. Installed packages can be
// imported, but their .pth files are not run: those are slow, and lead to folders outside the sandbox.
func (p *Python) Command(args ...string) Command {
	env := []string{
		"PYTHONHASHSEED=0", "PYTHONUTF8=1", "LC_ALL=C", "TZ=UTC",
		// Each thread of these would take address space, and count as the program's.
		"MALLOC_ARENA_MAX=1", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1",
		"PYTHONPATH=" + strings.Join(p.Path, ":"),
	}
	if path := os.Getenv("LD_LIBRARY_PATH"); path != "" {
		env = append(env, "LD_LIBRARY_PATH="+path)
	}
	return Command{
		Args:     append([]string{p.Executable, "-S", "-B"}, args...),
		Env:      env,
		Readable: slices.Concat([]string{p.Executable}, p.Path, p.Libraries, systemLibraries, systemTables),
	}
}

// LastLine returns the last line of some output that is not blank, which is where Python puts its error.
func LastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
