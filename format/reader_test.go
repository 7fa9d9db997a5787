package format_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/rlpipe/rlpipe/format"
)

func gzipped(t *testing.T, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		t.Fatal("gzip failed")
	}
	return out.Bytes()
}

func zstded(t *testing.T, data []byte) []byte {
	w, err := zstd.NewWriter(nil)
	check(t, err)
	return w.EncodeAll(data, nil)
}

func TestEveryFormatIsToldByContent(t *testing.T) {
	const want = `{"question":"a, \"b\"\né","answer":"025","level":3}` + "\n" +
		`{"question":"c","answer":"1.50","level":-4}` + "\n"
	const csv = "question,answer,level\n\"a, \"\"b\"\"\r\né\",025,3\nc,1.50,-4"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(csv)
	check(t, err)
	inputs := map[string]string{
		"lines":      want,
		"untidy":     "\ufeff\n" + strings.ReplaceAll(want, "\n", "\r\n\r\n"),
		"array":      " [\n" + strings.Replace(strings.ReplaceAll(want, `,"`, ",\n  \""), "}\n", "},\n", 1) + "]\n",
		"csv":        csv,
		"excel":      "\ufeffquestion;answer;level;\r\n;;;\r\n\"a, \"\"b\"\"\r\né\";025;3;\r\n\r\nc;1.50;-4;\r\n",
		"tsv":        "question\tanswer\tlevel\n\"a, \"\"b\"\"\r\né\"\t025\t3\nc\t1.50\t-4\n",
		"utf16":      utf16,
		"arrow":      string(write(t, format.Options{}, read(t, want))),
		"parquet":    string(write(t, format.Options{Format: format.Parquet}, read(t, want))),
		"csv output": string(write(t, format.Options{Format: format.CSV}, read(t, want))),
	}
	for name, text := range inputs {
		t.Run(name, func(t *testing.T) {
			data := []byte(text)
			f, err := os.Open(writeFile(t, filepath.Join(t.TempDir(), "data"), data))
			check(t, err)
			defer f.Close()
			for _, r := range []io.Reader{
				f, iotest.OneByteReader(bytes.NewReader(data)), iotest.DataErrReader(bytes.NewReader(data)),
				bytes.NewReader(gzipped(t, data)), bytes.NewReader(zstded(t, data)),
			} {
				batches, err := drain(format.NewReader(r, "in"))
				check(t, err)
				equal(t, lines(format.Concat(batches...)), want)
			}
		})
	}
}

// A trickle is a pipe that holds what has arrived. A read that would block is an error.
type trickle struct{ bytes.Buffer }

func (p *trickle) Read(into []byte) (int, error) {
	if p.Len() == 0 {
		return 0, errors.New("deadlock: the reader waits for more")
	}
	return p.Buffer.Read(into)
}

func TestReaderNeverWaitsWithARowInHand(t *testing.T) {
	for _, f := range []format.Format{format.Arrow, format.JSONL, format.CSV} {
		var out bytes.Buffer
		w := format.NewWriter(&out, format.Options{Format: f})
		var ends []int
		for step := range 2 {
			check(t, w.Write(format.Step.Fill(read(t, rollouts), int64(step))))
			ends = append(ends, out.Len())
		}
		// The first step has arrived, with any part of the second.
		for arrived := ends[0]; arrived <= ends[1]; arrived += 7 {
			pipe := &trickle{}
			steps := format.NewStepReader(format.NewReader(pipe, "in"))
			for step, data := range [][]byte{out.Bytes()[:arrived], out.Bytes()[arrived:]} {
				pipe.Write(data)
				b, err := steps.Next()
				if err != nil {
					t.Fatalf("%s, %d bytes: %v", f, arrived, err)
				}
				equal(t, get(t, format.Step, b), []int64{int64(step), int64(step)})
			}
		}
	}
}

func TestJoinedStreamsAreReadInTurn(t *testing.T) {
	first := jsonLines(`{"a":1,"b":"x"}`)
	second := jsonLines(`{"a":"one","c":[2.5]}`)
	joined := slices.Concat(write(t, format.Options{}, read(t, first)), write(t, format.Options{}),
		write(t, format.Options{File: true}, read(t, second)))
	b := read(t, joined)
	equal(t, lines(b), first+second)
	equal(t, b.Where(1), "in, row 2")
	equal(t, lines(read(t, write(t, format.Options{}, b))), first+second)
	_, err := tryRead(append(joined, "hello\n"...))
	wantError(t, err, "after row 2", "did a stage print to its stdout")
}

func TestBadTextIsRefusedWithItsLine(t *testing.T) {
	var wide strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&wide, `,"c%d":1`, i)
	}
	for input, want := range map[string]string{
		"":                                      "in: the input is empty",
		"{\"a\":1}\n\n{'a':2}\n":                `in, line 3: bad JSON: expected a key in double quotes, found "'a':2}"`,
		"{\"a\":1\n{\"a\":2}\n":                 "in, line 1: bad JSON: expected a comma or }",
		"{\"a\":\"x\n":                          "line 1: bad JSON: a string is still open",
		`{"a":"\pi"}`:                           `write a backslash as \\`,
		`{"a":012}`:                             `expected a value, found "012}"`,
		"```json\n{\"a\":1}\n```\n":             "line 2 is JSON, but what stands above it is not",
		"// exported\n[\n {\n  \"a\": 1\n }\n]": "line 2 is JSON, but what stands above it is not",
		"{\"a\":1}\nloading model\n": `line 2: bad JSON: expected a row, as an object in braces, ` +
			`found "loading model"`,
		`[1,2]`:                                "expected a row",
		`[{"a":1}{"a":2}]`:                     "expected a comma or ]",
		`{"a":` + strings.Repeat("[", 1e5):     "nested deeper than the limit",
		"{" + wide.String()[1:] + "}":          "more columns than the limit",
		`{"a":"` + strings.Repeat("x", 66<<20): "larger than the limit of 64 MiB",
		"a,b\n1,2\n1,2,3\n":                    "line 3: the row has 3 cells",
		"a,b\n1\n":                             "line 2: the row has 1 cells",
		"a,,\n1,2,3\n":                         "line 2: column 2 has a value but no name",
		"a,a\n1,2\n":                           `two columns named "a"`,
		"a,b\n1,\"x\n2,y\n":                    "line 2: a quote is never closed",
		"a,b\n\"x\"y,2\n":                      "written twice",
		"PK\x03\x04\x14\x00\x00":               "this is not Arrow, Parquet",
	} {
		_, err := tryRead([]byte(input))
		wantError(t, err, want)
	}
}

func TestRowsBeforeAnErrorAreReturned(t *testing.T) {
	b, err := tryRead([]byte("{\"a\":1}\n{\"a\":2}\n{oops"))
	equal(t, b.Len(), 2)
	wantError(t, err, "line 3")
}

// The files were written by the first release, and are never written again.
func TestFilesOfFormatVersion1AreRead(t *testing.T) {
	for _, name := range []string{"v1.arrow", "v1.parquet"} {
		b := read(t, readFile(t, filepath.Join("testdata", name)))
		equal(t, lines(b), rollouts+`{"level":"hard","keep":false}`+"\n")
		equal(t, b.Stages(), []format.Stage{{Name: "sample", Settings: map[string]any{"n": json.Number("2")}}})
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	data := write(t, format.Options{}, read(t, `{"a":2}`))
	_, err := tryRead(bytes.Replace(data, []byte("\x01\x00\x00\x001\x00"), []byte("\x01\x00\x00\x002\x00"), 1))
	wantError(t, err, `format version "2"`, "newer rlpipe")
}

func TestPublicDataSurvivesARoundTrip(t *testing.T) {
	dir := os.Getenv("RLPIPE_TEST_DATA")
	if dir == "" {
		t.Skip("set RLPIPE_TEST_DATA to the folder of public data sets")
	}
	for name, rows := range map[string]int{
		"gsm8k/test.jsonl": 1319, "humaneval/HumanEval.jsonl.gz": 164, "mbpp/sanitized-mbpp.json": 427,
		"ifeval/input_data.jsonl": 541, "math-outputs/math_cot_100.jsonl": 100, "verl/dsr_sub.parquet": 1209,
		"verl/math500.parquet": 500, "hf-arrow/data-00000-of-00001.arrow": 83,
	} {
		b := read(t, readFile(t, filepath.Join(dir, name)))
		equal(t, b.Len(), rows)
		b = b.Without("answer") // a number there becomes text
		for _, f := range []format.Format{format.Arrow, format.JSONL, format.Parquet} {
			equal(t, decoded(t, read(t, write(t, format.Options{Format: f}, b))), decoded(t, b))
		}
	}
}

// decoded returns rows in which neither key order nor 1 against 1.0 matters.
func decoded(t *testing.T, b *format.Batch) (rows []any) {
	for line := range strings.Lines(lines(b)) {
		var row any
		check(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

// A batch of 1,024 such rows would pass the limit on a batch's memory, and the file would count as damaged.
func TestLongRowsOfParquetComeInSmallerBatches(t *testing.T) {
	const rowBytes = 1 << 20
	routes := make([]string, 40)
	for i := range routes {
		routes[i] = fmt.Sprint(i) + strings.Repeat("x", rowBytes)
	}
	data := write(t, format.Options{Format: format.Parquet}, format.ExpertRoutes.Set(format.New(len(routes)), routes, nil))

	batches, err := drain(format.NewReader(bytes.NewReader(data), "in"))
	check(t, err)
	equal(t, batches[0].Len(), 31) // as many as fit in 32 MiB
	equal(t, slices.Equal(get(t, format.ExpertRoutes, format.Concat(batches...)), routes), true)
}
