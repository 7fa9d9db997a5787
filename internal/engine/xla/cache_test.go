package xla_test

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/diskcache"
)

// doubling updates x in place.
func doubling() g.Program {
	x := g.Param("x", g.F32.Of(2))
	return g.Build(g.Named{"x": g.Add(x, x)}, nil)
}

func useCache(t *testing.T) (dir string) {
	dir = t.TempDir()
	t.Setenv("RLPIPE_PROGRAM_CACHE", dir)
	return dir
}

// expectStart opens a device anew, runs a program that doubles x, and checks where that program came from.
func expectStart(t *testing.T, name string, program g.Program, fromDisk bool) {
	t.Helper()
	device := mt.Must(xla.Open(name, 1))(t)
	values := xla.Values{"x": device.Floats([]float32{1, 2})}
	mt.Must(mt.Must(device.Compile(program))(t).Run(values))(t)
	expectFloats(t, values["x"], 2, 4)
	if compiled, loaded := device.ProgramCounts(); compiled+loaded != 1 || (loaded == 1) != fromDisk {
		t.Errorf("%d programs were compiled, and %d loaded", compiled, loaded)
	}
}

const (
	wantCompiled = false
	wantLoaded   = true
)

func TestAProgramIsCompiledAgainWhenItsCompilerDiffers(t *testing.T) {
	useCache(t)
	expectStart(t, "cpu", doubling(), wantCompiled)
	expectStart(t, "cpu", doubling(), wantLoaded)

	flagsFile := filepath.Join(t.TempDir(), "flags")
	t.Setenv("XLA_FLAGS", flagsFile)
	for _, flags := range []string{"--xla_cpu_max_isa=AVX", "--xla_cpu_max_isa=AVX2"} {
		mt.Check(t, os.WriteFile(flagsFile, []byte(flags), 0o666))
		expectStart(t, "cpu", doubling(), wantCompiled)
	}

	useMockGPU(t)
	expectStart(t, "cuda", doubling(), wantCompiled)
	expectStart(t, "cuda", doubling(), wantLoaded)

	withOption := doubling()
	withOption.Options = map[string]any{"xla_gpu_dot_merger_threshold_mb": 0}
	expectStart(t, "cuda", withOption, wantCompiled)
	expectStart(t, "cuda", withOption, wantLoaded)

	mt.Check(t, os.Chtimes(os.Getenv("RLPIPE_PLUGIN"), time.Time{}, time.Now().Add(time.Hour)))
	expectStart(t, "cuda", doubling(), wantCompiled)
}

func TestAnEntryThatThePluginRefusesIsMadeAgain(t *testing.T) {
	dir := useCache(t)
	expectStart(t, "cpu", doubling(), wantCompiled)
	name := mt.Must(os.ReadDir(dir))(t)[0].Name()
	key := diskcache.Key(mt.Must(hex.DecodeString(strings.TrimSuffix(name, ".entry")))(t))
	cache := diskcache.Cache{Dir: dir, MaxBytes: 1 << 20, MaxEntries: 10}
	cache.Put(key, []byte("no executable"))

	expectStart(t, "cpu", doubling(), wantCompiled)
	expectStart(t, "cpu", doubling(), wantLoaded)
}

func TestProgramsRunWithoutACache(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	mt.Check(t, os.WriteFile(file, nil, 0o666))
	for _, dir := range []string{"off", filepath.Join(file, "cannot be made")} {
		t.Setenv("RLPIPE_PROGRAM_CACHE", dir)
		expectStart(t, "cpu", doubling(), wantCompiled)
		expectStart(t, "cpu", doubling(), wantCompiled)
	}
}

func TestAProgramForSeveralDevicesIsCached(t *testing.T) {
	useCache(t)
	build := func() g.Program {
		return g.Build(g.Named{"sum": g.SumOverDevices(g.Param("x", g.F32.Of(1)), 2)}, nil)
	}
	for start := range 2 {
		device := mt.Must(xla.Open("cpu", 2))(t)
		var scopes [][]xla.Scope
		for i, peer := range device.Peers() {
			scopes = append(scopes, []xla.Scope{xla.Values{"x": peer.Floats([]float32{float32(i + 1)})}})
		}
		results := mt.Must(device.RunTogether("sum", build, scopes))(t)
		expectFloats(t, results[1]["sum"], 3)
		if _, loaded := device.ProgramCounts(); loaded != start {
			t.Errorf("start %d loaded %d programs", start, loaded)
		}
	}
}
