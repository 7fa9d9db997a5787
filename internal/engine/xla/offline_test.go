package xla_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	g "github.com/rlpipe/rlpipe/internal/engine/graph"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

type recorder struct {
	hlo  string
	key  any
	ints []int32
}

func (r *recorder) Compiled(_ *xla.Program, optimizedHLO string, _ int) { r.hlo = optimizedHLO }

func (r *recorder) Ran(_ *xla.Program, key any, arguments map[string]*xla.Buffer) {
	r.key = key
	r.ints, _ = arguments["count"].Ints()
}

func openOffline(t *testing.T, hosts, cardsPerHost int) *xla.Device {
	if _, err := plugin.CUDA.Path(); err != nil {
		t.Skip(err)
	}
	h100 := string(mt.Must(os.ReadFile("../../../scripts/gpucompile/h100.txtpb"))(t))
	return mt.Must(xla.OpenOffline(h100, 80<<30, hosts, cardsPerHost))(t)
}

func TestOfflineDevicesCompileForSeveralHosts(t *testing.T) {
	cache := useCache(t)
	device := openOffline(t, 2, 2)
	seen := &recorder{}
	device.Observe(seen)

	build := func() g.Program {
		count := g.Param("count", g.I32.Of(2))
		sum := g.SumOverDevices(g.Convert(count, g.F32), 4)
		program := g.Build(g.Named{"sum": sum, "count": g.Add(count, count)}, nil)
		program.Options = map[string]any{"xla_gpu_dot_merger_threshold_mb": 0}
		return program
	}
	values := []xla.Values{{"count": device.Ints([]int32{3, 4})}, {"count": device.Peers()[1].Ints([]int32{5, 6})}}
	mt.Must(device.RunTogether("key", build, [][]xla.Scope{{values[0]}, {values[1]}}))(t)

	for _, want := range []string{"is_scheduled=true", "replica_count=4", "all-reduce"} {
		if !strings.Contains(seen.hlo, want) {
			t.Errorf("the optimised program lacks %q:\n%s", want, seen.hlo)
		}
	}
	if seen.key != "key" || !slices.Equal(seen.ints, []int32{3, 4}) {
		t.Errorf("the observer saw %v run on %v", seen.key, seen.ints)
	}
	if result := mt.Must(values[0]["count"].Ints())(t); !slices.Equal(result, []int32{0, 0}) {
		t.Errorf("a result reads as %v", result)
	}
	const bytesEach = 2*4 + 2*4
	if _, live, programs := device.OfflineUse(); live != 2*bytesEach || programs != 1 {
		t.Errorf("%d bytes are in use after %d programs", live, programs)
	}
	if entries := mt.Must(os.ReadDir(cache))(t); len(entries) > 0 {
		t.Errorf("programs that were tuned on no card are in the cache: %v", entries)
	}
}

func TestAJoinedOfflineDeviceCountsEveryPart(t *testing.T) {
	device := openOffline(t, 1, 2).Joined()
	values := xla.Values{"x": device.Floats([]float32{1, 2})}
	mt.Must(device.Run("double", doubling, values))(t)
	if _, live, _ := device.OfflineUse(); live != 2*8 {
		t.Errorf("%d bytes are in use", live)
	}
	values.Free()
	if _, live, _ := device.OfflineUse(); live != 0 {
		t.Errorf("%d bytes are left", live)
	}
}
