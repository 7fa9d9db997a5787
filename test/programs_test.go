package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// onMockGPU has a script use a plugin that says it is CUDA, and that logs to the file plugin.log.
func (s shell) onMockGPU(script string) string {
	return "export RLPIPE_DEVICE=cuda RLPIPE_PLUGIN=" + mt.MockGPU(s) + " MOCK_GPU_LOG=plugin.log " +
		kernels("none") + "; " + script
}

func TestASecondStartCompilesNothing(t *testing.T) {
	s := newShell(t)
	loop := s.onMockGPU("export RLPIPE_PROGRAM_CACHE=programs; " + pipe(ask(2), middle, learn+" --kl 0.1"))
	start := func(run string) (compiled int) {
		s.writeExactly("plugin.log", "")
		s.run(in(run, loop))
		return strings.Count(s.read("plugin.log"), "compiled\n")
	}
	if compiled := start("first"); compiled < 5 {
		t.Fatalf("the first start compiled %d programs", compiled)
	}
	if compiled := start("second"); compiled != 0 {
		t.Errorf("the second start compiled %d programs", compiled)
	}

	entries := mt.Must(filepath.Glob(s.path("programs/*")))(t)
	s.check(os.Truncate(entries[0], 100))
	if compiled := start("third"); compiled < 1 || compiled > 2 { // both stages may need the program at once
		t.Errorf("%d programs were compiled after one was damaged", compiled)
	}
	if size := mt.Must(os.Stat(entries[0]))(t).Size(); size == 100 {
		t.Error("the damaged entry is still there")
	}
	const weights = "/latest/adapter_model.safetensors"
	if s.read("second"+weights) != s.read("first"+weights) || s.read("third"+weights) != s.read("first"+weights) {
		t.Error("the runs have different weights")
	}
}

// A CPU's programs call the C kernels, which a stored executable must find again.
func TestProgramsAreKeptInTheUsersCache(t *testing.T) {
	s := newShell(t)
	sample := "export RLPIPE_PROGRAM_CACHE= RLPIPE_CACHE=cache RLPIPE_PLUGIN=" + mt.Must(plugin.CPU.Path())(t) + "; " +
		pipe("prompts data.jsonl", draw+" --format jsonl")
	s.run("RLPIPE_PROGRAM_CACHE=checked sample --check-device --tensor-parallel 2")
	if s.exists("checked") {
		t.Error("the check of the device uses the cache, and so may not compile")
	}
	const inodes = "ls -i cache/programs"
	first := s.run(sample).stdout
	entries := s.run(inodes).stdout
	s.match(entries, `\.entry\n`)
	if s.run(sample).stdout != first {
		t.Error("the second start sampled other rows")
	}
	if after := s.run(inodes).stdout; after != entries {
		t.Errorf("the second start changed the cache from\n%sto\n%s", entries, after)
	}
}
