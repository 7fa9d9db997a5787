package main

// This file runs parts and steps within their time limits, and keeps the report.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// partLimit leaves some of a part's 8 minutes for ending its last step and removing its models.
	partLimit = 460 * time.Second
	// stepLimit leaves time for the rest of a part after one step has hung.
	stepLimit = 300 * time.Second

	// maxLogBytes is how much of one step's standard error is kept, so that the log stays small enough to send.
	maxLogBytes = 256 << 10
)

// The files of the results, besides the traces.
const (
	reportFile  = "report.txt"    // all that the check prints
	logFile     = "log.txt"       // the steps' standard error
	metricsFile = "metrics.jsonl" // the metrics of every training run
)

// A check is one run of gpu-check.sh.
type check struct {
	choice
	root    string // the unpacked archive
	out     string // the folder of the results
	scratch string

	report io.Writer
	log    io.Writer
	files  []*os.File
	env    []string // added to every step's environment

	partLimit time.Duration
	stepLimit time.Duration
	failures  int
	probed    bool // the device has been tried
}

func newCheck(chosen choice) (*check, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &check{choice: chosen, root: filepath.Dir(filepath.Dir(self)), partLimit: partLimit, stepLimit: stepLimit}
	if c.out, err = filepath.Abs(cmp.Or(os.Getenv("OUT"), "gpu-check-results")); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.out, 0o777); err != nil {
		return nil, err
	}
	for _, name := range []string{reportFile, logFile} {
		file, err := c.openResult(name)
		if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
	}
	c.report = io.MultiWriter(c.files[0], os.Stdout)
	c.log = c.files[1]
	if c.scratch, err = os.MkdirTemp("", "gpu-check-"); err != nil {
		return nil, err
	}

	// A user's settings for their own runs must not reach the check's.
	for _, name := range []string{"RUN", "MODEL", "POLICY", "SEED", "SHARD", "DTYPE"} {
		_ = os.Unsetenv("RLPIPE_" + name) // the name is well formed
	}
	c.env = []string{
		"PATH=" + filepath.Join(c.root, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"RLPIPE_DEVICE=" + c.device,
		"TF_CPP_MIN_LOG_LEVEL=" + cmp.Or(os.Getenv("TF_CPP_MIN_LOG_LEVEL"), "1"), // XLA's warnings go to the log
		"PYTHONUNBUFFERED=1",
		"HF_HUB_OFFLINE=1",
	}
	return c, nil
}

// openResult opens a file for adding to it, so that parts which are run one by one share it.
func (c *check) openResult(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(c.out, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

func (c *check) close() {
	for _, file := range c.files {
		file.Close()
	}
	os.RemoveAll(c.scratch)
}

func (c *check) printf(format string, args ...any) { fmt.Fprintf(c.report, format+"\n", args...) }

// expect reports a finding as right or wrong.
func (c *check) expect(right bool, format string, args ...any) {
	c.printf("%s", finding{right: right, text: fmt.Sprintf(format, args...)})
	if !right {
		c.failures++
	}
}

// runParts reports whether all parts passed.
func (c *check) runParts(ctx context.Context) bool {
	if c.small {
		c.printf("The models are tiny, so no speed here says anything about a real one.")
	}
	var failed []string
	for _, p := range c.parts {
		if ctx.Err() != nil {
			break
		}
		began := time.Now()
		c.printf("\n== %s on %s, %s", p.name, c.device, began.UTC().Format(time.DateTime))
		c.failures = 0
		partCtx, cancel := context.WithTimeoutCause(ctx, c.partLimit, errors.New("the part's time ran out"))
		p.run(c, partCtx)
		cancel()

		outcome := "passed"
		if c.failures > 0 {
			outcome = "FAILED"
			failed = append(failed, p.name)
		}
		c.printf("== %s %s after %.0f s", p.name, outcome, time.Since(began).Seconds())
	}
	switch {
	case ctx.Err() != nil:
		c.printf("\ngpu-check.sh: interrupted; the results so far are in %s", c.out)
	case len(failed) > 0:
		c.printf("\ngpu-check.sh: FAILED in %s; the results are in %s", strings.Join(failed, ", "), c.out)
	default:
		c.printf("\ngpu-check.sh: passed; the results are in %s", c.out)
		return true
	}
	return false
}

// step runs a command whose output goes to the report, and reports whether it succeeded.
func (c *check) step(ctx context.Context, title string, command ...string) bool {
	c.printf("-- %s", title)
	began := time.Now()
	stderr, err := c.execute(ctx, title, c.report, command...)
	if err == nil {
		return true
	}
	c.expect(false, "%s: %v, after %.0f s", title, err, time.Since(began).Seconds())
	for _, line := range excerpt(stderr) {
		c.printf("     | %s", line)
	}
	return false
}

// execute runs a command within the time limits, and returns what the log kept of its standard error.
func (c *check) execute(ctx context.Context, title string, stdout io.Writer, command ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.stepLimit, errors.New("the step's time ran out"))
	defer cancel()
	fmt.Fprintf(c.log, "\n-- %s\n", title)
	stderr := &cappedLog{file: c.log}

	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Env = append(os.Environ(), c.env...)
	process.Stdout = stdout
	process.Stderr = stderr
	// In a group of their own, all the stages of a pipeline can be ended, and none keeps the GPU's memory.
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	process.WaitDelay = 5 * time.Second
	err := process.Run()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return stderr.kept.String(), err
}

// A cappedLog passes on the first maxLogBytes, and keeps a copy of them.
type cappedLog struct {
	file io.Writer
	kept bytes.Buffer
}

func (l *cappedLog) Write(data []byte) (int, error) {
	fits := data[:min(len(data), maxLogBytes-l.kept.Len())]
	l.kept.Write(fits)
	_, err := l.file.Write(fits)
	return len(data), err
}

// excerpt returns the first and the last lines of a text. Go names the cause of a crash first, and Python last.
func excerpt(text string) []string {
	const linesAtEachEnd = 6
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	if len(lines) <= 2*linesAtEachEnd {
		return lines
	}
	return slices.Replace(lines, linesAtEachEnd, len(lines)-linesAtEachEnd, "... "+logFile+" has more")
}

// A finding is one line of the report that is right or wrong.
type finding struct {
	right bool
	text  string
}

func (f finding) String() string {
	if f.right {
		return "ok   " + f.text
	}
	return "FAIL " + f.text
}

// printFindings is for jobs. It returns an error if any finding is wrong.
func printFindings(findings []finding) error {
	var err error
	for _, f := range findings {
		fmt.Println(f)
		if !f.right {
			err = errors.New("a result is wrong")
		}
	}
	return err
}
