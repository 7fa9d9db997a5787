package memory

import (
	"testing"
	"testing/fstest"
)

func TestTheTightestLimitCounts(t *testing.T) {
	const total, available = 100 << 10, 60 << 10
	for name, c := range map[string]struct {
		membership  string
		groups      map[string]string
		limit, free int64
	}{
		"version 2": {
			membership: "0::/job/step\n",
			groups: map[string]string{
				"job/step/memory.max": "max\n",
				"job/memory.max":      "5000\n",
				"job/memory.current":  "4000\n",
				"job/memory.stat":     "anon 500\nfile 3500\nshmem 500\ninactive_file 2000\nactive_file 1000\n",
				"memory.max":          "7000\n",
				"memory.current":      "2000\n",
			},
			limit: 5000,
			free:  4000,
		},
		"version 1": {
			membership: "3:cpu:/a\n2:memory:/b\n",
			groups: map[string]string{
				"cpu/a/memory.max":               "1",
				"memory/b/memory.limit_in_bytes": "6000",
				"memory/b/memory.usage_in_bytes": "5000",
				"memory/b/memory.stat":           "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 200\n",
			},
			limit: 6000,
			free:  1500,
		},
		"over the limit": {
			membership: "0::/\n",
			groups:     map[string]string{"memory.max": "7000", "memory.current": "7100"},
			limit:      7000,
		},
		"no limit": {
			membership: "2:memory:/\n",
			groups:     map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712"},
			limit:      total,
			free:       available,
		},
	} {
		root := fstest.MapFS{
			"proc/meminfo":     {Data: []byte("MemTotal:  100 kB\nMemFree:  10 kB\nMemAvailable:  60 kB\n")},
			"proc/self/cgroup": {Data: []byte(c.membership)},
		}
		for file, text := range c.groups {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if limit(root) != c.limit || free(root) != c.free {
			t.Errorf("%s: %d of %d bytes are free, want %d of %d", name, free(root), limit(root), c.free, c.limit)
		}
	}
}

func TestThisMachineHasSomeFreeMemory(t *testing.T) {
	if Free() <= 0 || Free() > Limit() {
		t.Errorf("%d of %d bytes are free", Free(), Limit())
	}
}
