package xla

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestHostMemoryIsTheTightestLimit(t *testing.T) {
	wholeMachine := hostMemory("", "")
	for _, c := range []struct {
		name  string
		files map[string]string // "self" lists the process's control groups
		want  int
	}{
		{
			name: "version 2",
			files: map[string]string{
				"self":                "0::/job/step\n",
				"job/step/memory.max": "max\n",
				"job/memory.max":      "5000\n",
				"memory.max":          "7000\n",
			},
			want: 5000,
		},
		{
			name: "version 1",
			files: map[string]string{
				"self":                           "3:cpu:/a\n2:memory:/b\n",
				"cpu/a/memory.max":               "1",
				"memory/b/memory.limit_in_bytes": "6000",
			},
			want: 6000,
		},
		{
			name: "no limit",
			files: map[string]string{
				"self":                         "2:memory:/\n",
				"memory/memory.limit_in_bytes": "9223372036854771712",
			},
			want: wholeMachine,
		},
	} {
		tree := fstest.MapFS{}
		for name, text := range c.files {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
		root := t.TempDir()
		if err := os.CopyFS(root, tree); err != nil {
			t.Fatal(err)
		}
		got := hostMemory(filepath.Join(root, "self"), root)
		if got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
