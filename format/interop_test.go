package format_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestFilesOfPolarsDuckDBAndDatasetsAreRead(t *testing.T) {
	const system = `{"role":"system","content":"Be brief.","name":"x"},`
	for _, c := range []struct {
		name, before string
		rows         int
	}{
		{"polars.arrow", "", 3},
		{"polars-lz4.arrow", "", 3},
		{"duckdb-v2.parquet", "", 300},
		{"lz4.parquet", "", 3},
		{"datasets-json.parquet", system, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			var want strings.Builder
			for i := range c.rows {
				fmt.Fprintf(&want, `{"prompt":[%s{"role":"user","content":"What is %d + 21?"}],"answer":"%d","x":%s}`+"\n",
					c.before, i, i+21, format.AppendJSON(nil, float64(i)/3))
			}
			data := readFile(t, filepath.Join("testdata/tools", c.name))
			b := read(t, data)
			equal(t, lines(b), want.String())
			equal(t, lines(read(t, write(t, format.Options{}, b))), want.String())
			if c.name == "polars.arrow" || c.name == "duckdb-v2.parquet" {
				checkDamage(t, data)
			}
		})
	}
}

func TestPaddedToolsGiveThePromptOfJSONLines(t *testing.T) {
	const row = `{"prompt":[{"role":"user","content":%q}],"tools":[{"type":"function","function":{"name":%q,` +
		`"description":"d","parameters":{"type":"object","properties":{%q:{"type":"string"}}}}}],"answer":%q}` + "\n"
	want := read(t, fmt.Sprintf(row, "Rain?", "rain", "town", "no")+fmt.Sprintf(row, "Price?", "price", "item", "3"))
	got := read(t, readFile(t, "testdata/tools/padded-tools.parquet"))
	equal(t, lines(got), lines(want))
	gotIDs, _ := format.PromptIDs(got)
	wantIDs, err := format.PromptIDs(want)
	check(t, err)
	equal(t, gotIDs, wantIDs)
}

func TestEveryEncodingOfPyarrowAndDuckDBIsRead(t *testing.T) {
	dir := t.TempDir()
	peer(t, "encode", dir)
	paths, _ := filepath.Glob(filepath.Join(dir, "*-*"))
	equal(t, len(paths), 12)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			rows, _, _ := strings.Cut(filepath.Base(path), "-")
			want := readFile(t, filepath.Join(dir, rows+".jsonl"))
			equal(t, lines(read(t, readFile(t, path))), lines(read(t, want)))
		})
	}
}

func TestNullContentIsKept(t *testing.T) {
	const row = `{"messages":[{"role":"user","content":"q"},` +
		`{"role":"assistant","content":null,"tool_calls":[{"id":"1"}]},{"role":"assistant","content":""}]}` + "\n"
	for _, f := range readable {
		b := roundTrip(t, f, read(t, row))
		equal(t, lines(format.Messages.Set(b, get(t, format.Messages, b), nil)), row)
	}
}

func TestTemplateArgsArePartOfThePrompt(t *testing.T) {
	ids, err := format.PromptIDs(read(t, `{"prompt":"q"}{"prompt":"q","chat_template_kwargs":{}}`+
		`{"prompt":"q","chat_template_kwargs":{"a":1}}{"prompt":"q","chat_template_kwargs":"{\"a\": 1}"}`))
	if err != nil || ids[0] != ids[1] || ids[1] == ids[2] || ids[2] != ids[3] {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestAnArrowFileWithAWrongFooterIsRefused(t *testing.T) {
	data := readFile(t, "testdata/tools/polars.arrow")
	first := bytes.Index(data, []byte("\xff\xff\xff\xff"))
	copy(data[first:], make([]byte, 8)) // an end marker, where the batch should be
	_, err := tryRead(data)
	wantError(t, err, "no batch where the footer says")
}
