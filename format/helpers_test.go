package format_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/rlpipe/rlpipe/format"
)

// A failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// readable lists the formats that can be read back. The first three keep the types of unknown columns.
var readable = []format.Format{format.Arrow, format.JSONL, format.Parquet, format.CSV}

// drain returns all the batches of source, or those that came before an error.
func drain(source format.Source) ([]*format.Batch, error) {
	var batches []*format.Batch
	for {
		b, err := source.Next()
		if errors.Is(err, io.EOF) {
			return batches, nil
		}
		if err != nil {
			return batches, err
		}
		batches = append(batches, b)
	}
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func tryRead(data []byte) (*format.Batch, error) {
	batches, err := drain(format.NewReader(bytes.NewReader(data), "in"))
	return format.Concat(batches...), err
}

func read[T string | []byte](t failer, data T) *format.Batch {
	t.Helper()
	b, err := tryRead([]byte(data))
	check(t, err)
	return b
}

func write(t failer, options format.Options, batches ...*format.Batch) []byte {
	t.Helper()
	var out bytes.Buffer
	w := format.NewWriter(&out, options)
	for _, b := range batches {
		check(t, w.Write(b))
	}
	check(t, w.Close())
	return out.Bytes()
}

// roundTrip writes batches in a format, and reads them back.
func roundTrip(t failer, f format.Format, batches ...*format.Batch) *format.Batch {
	t.Helper()
	return read(t, write(t, format.Options{Format: f}, batches...))
}

// jsonLines ends each row with a newline.
func jsonLines(rows ...string) string { return strings.Join(rows, "\n") + "\n" }

// lines returns b as JSON Lines without the keys that are null, which formats
// with fixed columns cannot tell from those that are absent.
func lines(b *format.Batch) string {
	var out []byte
	for i := range b.Len() {
		var row format.Object
		for _, f := range b.Row(i) {
			if f.Value != nil {
				row = append(row, f)
			}
		}
		out = append(format.AppendJSON(out, row), '\n')
	}
	return string(out)
}

func get[T format.Type](t failer, c format.Column[T], b *format.Batch) []T {
	t.Helper()
	values, err := c.Get(b)
	check(t, err)
	return values
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantError(t failer, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// rollouts has a column of every kind, with nulls, and two that are unknown.
const rollouts = `{"step":3,"step_rows":2,"row":0,"messages":[{"role":"user","content":"6×7?"}],"answer":"042",` +
	`"tokens":[5,6],"logprobs":[-0.5,-0.25],"mask":[true,false],"completion":"42\n\"é\"","temperature":0.5,` +
	`"reward":1.0,"correct":true,"level":4,"info":{"tags":["a"],"id":9007199254740993}}` + "\n" +
	`{"step":3,"step_rows":2,"row":1,"messages":[{"role":"user","content":"6×7?"}],"answer":"-1",` +
	`"tokens":[],"logprobs":[],"completion":"","temperature":0.5,"level":5,"info":{"tags":[],"id":2}}` + "\n"

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// atOnceAndByteByByte returns two readers of text: one like a file, and one like the slowest pipe.
func atOnceAndByteByByte(text string) []io.Reader {
	return []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))}
}
