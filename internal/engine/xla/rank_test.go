package xla_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

type memoryStore struct{ values sync.Map }

func (s *memoryStore) Put(key string, value []byte) error {
	s.values.Store(key, value)
	return nil
}

func (s *memoryStore) TryGet(key string) (value []byte, found bool, err error) {
	stored, found := s.values.Load(key)
	value, _ = stored.([]byte)
	return value, found, nil
}

type brokenStore struct{}

func (brokenStore) Put(string, []byte) error { return errors.New("the disk is full") }
func (brokenStore) TryGet(string) (value []byte, found bool, err error) {
	return nil, false, errors.New("the disk is gone")
}

// useMockGPU makes "cuda" mean the mock. It returns a function that checks what the mock has logged.
func useMockGPU(t *testing.T) (expectLog func(lines ...string)) {
	t.Setenv("RLPIPE_PLUGIN", mt.MockGPU(t))
	log := filepath.Join(t.TempDir(), "log")
	t.Setenv("MOCK_GPU_LOG", log)
	return func(lines ...string) {
		t.Helper()
		text := string(mt.Must(os.ReadFile(log))(t))
		for _, line := range lines {
			if !strings.Contains(text, line+"\n") {
				t.Errorf("the plugin did not log %q, but:\n%s", line, text)
			}
		}
	}
}

func TestRanksFindEachOtherThroughTheStore(t *testing.T) {
	expectLog := useMockGPU(t)
	store := &memoryStore{}
	devices := make([]*xla.Device, 2)
	var ranks errgroup.Group
	for index := range devices {
		ranks.Go(func() (err error) {
			devices[index], err = xla.OpenRank("cuda", 3, xla.Rank{Index: index, Count: 2, Store: store})
			return err
		})
	}
	mt.Check(t, ranks.Wait())

	expectLog("node_id = 0", "node_id = 1", "num_nodes = 2",
		"got rank/0: 7 0 0", "got rank/1: 7 0 1", "found rank/0: 7 0 0", "found rank/1: 7 0 1",
		`error 5: no rank has set "missing"`, `error 4: no rank has set "missing" within 5ms`)
	for index, device := range devices {
		if first, total := device.Replicas(); first != 3*index || total != 6 {
			t.Errorf("rank %d starts at replica %d of %d", index, first, total)
		}
	}

	// Otherwise a rank that compiles would wait for one that has found the program in its cache.
	mt.Must(devices[1].Compile(doubling()))(t)
	expectLog("compiled without shared autotuning")
}

func TestThePluginLearnsWhyTheStoreFailed(t *testing.T) {
	expectLog := useMockGPU(t)
	mt.Must(xla.OpenRank("cuda", 1, xla.Rank{Count: 2, Store: brokenStore{}}))(t)
	expectLog("error 14: the disk is full", "error 14: the disk is gone")
}

func TestTheCPUIgnoresRanks(t *testing.T) {
	device := mt.Must(xla.OpenRank("cpu", 2, xla.Rank{Index: 1, Count: 2, Store: brokenStore{}}))(t)
	if first, total := device.Replicas(); first != 0 || total != 2 {
		t.Errorf("it starts at replica %d of %d", first, total)
	}
}

func TestBadRanksAreRefused(t *testing.T) {
	for want, rank := range map[string]xla.Rank{
		"no rank 2 among 2": {Index: 2, Count: 2, Store: &memoryStore{}},
		"need a store":      {Count: 2},
	} {
		_, err := xla.OpenRank("cpu", 1, rank)
		expectError(t, err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}
