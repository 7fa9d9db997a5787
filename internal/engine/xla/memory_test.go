package xla

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHostMemoryIsTheTightestLimit(t *testing.T) {
	machine := hostMemory("", "")
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"version 2": {map[string]string{"self": "0::/job/step\n", "job/step/memory.max": "max\n", "job/memory.max": "5000\n", "memory.max": "7000\n"}, 5000},
		"version 1": {map[string]string{"self": "3:cpu:/a\n2:memory:/b\n", "cpu/a/memory.max": "1", "memory/b/memory.limit_in_bytes": "6000"}, 6000},
		"no limit":  {map[string]string{"self": "2:memory:/\n", "memory/memory.limit_in_bytes": "9223372036854771712"}, machine},
	} {
		root := t.TempDir()
		for file, text := range c.files {
			path := filepath.Join(root, file)
			if os.MkdirAll(filepath.Dir(path), 0o777) != nil || os.WriteFile(path, []byte(text), 0o666) != nil {
				t.Fatal("cannot write", path)
			}
		}
		if got := hostMemory(filepath.Join(root, "self"), root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
