package format_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

// peer runs testdata/peer.py and returns what it printed. It skips the test if there is no Python for that.
func peer(t *testing.T, args ...string) []byte {
	t.Helper()
	python := os.Getenv("RLPIPE_TEST_PYTHON")
	if python == "" {
		t.Skip("set RLPIPE_TEST_PYTHON to a Python that has pyarrow")
	}
	out, err := exec.Command(python, append([]string{"testdata/peer.py"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func TestWhatPyarrowWritesIsRead(t *testing.T) {
	dir := t.TempDir()
	peer(t, "write", dir)

	t.Run("any width", func(t *testing.T) {
		for _, kind := range []string{"stream", "zstd", "lz4", "file", "parquet"} {
			b := read(t, readFile(t, filepath.Join(dir, "wide."+kind)))
			equal(t, get(t, format.Step, b), []int64{3, 3})
			equal(t, get(t, format.Answer, b), []string{"27", "0.5"})
			equal(t, get(t, format.Completion, b), []string{"a", "b"})
			equal(t, get(t, format.Finish, b), []string{"stop", "stop"})
			equal(t, get(t, format.Tokens, b), [][]int32{{1, 2}, {}})
			equal(t, get(t, format.Logprobs, b), [][]float32{{-0.5, -1}, {}})
			equal(t, get(t, format.Messages, b)[1], []format.Message{{Role: "user", Content: "yo"}})
			equal(t, []any{b.Value("reward", 0), b.Value("reward", 1)}, []any{int64(1), nil})
		}
	})

	t.Run("every type as JSON", func(t *testing.T) {
		b := read(t, readFile(t, filepath.Join(dir, "types.arrow")))
		equal(t, lines(b.Slice(2, 3)), `{"bool":false,"int8":3,"uint16":3,"uint64":0,"half":5.960464477539063e-08,`+
			`"decimal":-0.01,"decimal256":-0.01,"large_string":"longer than twelve bytes é",`+
			`"string_view":"longer than twelve bytes é",`+
			`"binary":"","large_binary":"","fixed_binary":"//4=","date":"2024-02-29","time":"01:02:03.000000",`+
			`"timestamp":"2024-02-29 01:02:03Z","duration":"3s","list":[3,null],"large_list":[3,null],`+
			`"fixed_list":[3.0,null],`+
			`"list_view":[3,null],"nested":[null,{"a":[],"b":null}],"struct":{"x":null,"y":"c"},`+
			`"map":{},"dictionary":"y",`+
			`"run_ends":"q","sparse":"longer than twelve bytes é","dense":"v","uuid":"1111111111111111"}`+"\n")
		equal(t, b.Value("uint64", 0), any(json.Number("18446744073709551615")))
	})

	t.Run("every type passes through", func(t *testing.T) {
		paths, _ := filepath.Glob(filepath.Join(dir, "type-*.arrow"))
		for _, path := range paths {
			b := read(t, readFile(t, path))
			batches := []*format.Batch{
				b,
				b.Slice(1, 4),
				b.Take([]int{3, 3, 0, 1}),
				format.New(1),
				format.Concat(b.Slice(2, 3), format.New(1)),
			}
			out := strings.TrimSuffix(strings.Replace(path, "type-", "out-", 1), "arrow")
			for _, f := range []format.Format{format.Arrow, format.Parquet} {
				t.Run(filepath.Base(out)+string(f), func(t *testing.T) {
					writeFile(t, out+string(f), write(t, format.Options{Format: f}, batches...))
				})
			}
		}
		// These are the rows of the batches above, with -1 for a row of nulls.
		equal(t, string(peer(t, "compare", dir, "[0,1,2,3, 1,2,3, 3,3,0,1, -1, 2,-1]")), "")
	})

	t.Run("damage", func(t *testing.T) {
		for _, name := range []string{"types.arrow", "wide.lz4", "wide.parquet"} {
			checkDamage(t, readFile(t, filepath.Join(dir, name)))
		}
	})
}

func TestPyarrowReadsWhatIsWritten(t *testing.T) {
	dir := t.TempDir()
	b := read(t, rollouts)
	var cut bytes.Buffer
	w := format.NewWriter(&cut, format.Options{})
	check(t, w.Write(b))
	w.Abort()
	out := peer(t, "show",
		writeFile(t, filepath.Join(dir, "pipe.arrow"), write(t, format.Options{}, b.Slice(0, 1), b.Slice(1, 2))),
		writeFile(t, filepath.Join(dir, "file.arrow"), write(t, format.Options{File: true}, b)),
		writeFile(t, filepath.Join(dir, "file.parquet"), write(t, format.Options{Format: format.Parquet}, b)),
		writeFile(t, filepath.Join(dir, "empty.arrow"), write(t, format.Options{})),
		writeFile(t, filepath.Join(dir, "empty.parquet"), write(t, format.Options{Format: format.Parquet})),
		writeFile(t, filepath.Join(dir, "cut.arrow"), cut.Bytes()))
	var seen [6]struct {
		Types          map[string]string
		Version, Error string
		Rows           json.RawMessage
	}
	for i, line := range bytes.Split(bytes.TrimSpace(out), []byte("\n")) {
		check(t, json.Unmarshal(line, &seen[i]))
	}
	equal(t, seen[0].Types["extra"], "string")
	delete(seen[0].Types, "extra")
	for _, file := range seen[:3] {
		equal(t, file.Types, map[string]string{
			"step": "int64", "step_rows": "int32", "row": "int32", "answer": "string", "completion": "string",
			"messages": "list<item: struct<role: string, content: string>>",
			"tokens":   "list<item: int32>", "logprobs": "list<item: float>", "mask": "list<item: bool>",
			"temperature": "float", "reward": "double", "correct": "bool",
			"level": "int64", "info": "struct<tags: list<item: string>, id: int64>",
		})
		equal(t, file.Version, "1")
		equal(t, lines(read(t, []byte(file.Rows))), rollouts)
	}
	equal(t, string(seen[3].Rows)+string(seen[4].Rows), "[][]")
	if seen[5].Error == "" {
		t.Errorf("pyarrow took an aborted stream for complete")
	}
}
