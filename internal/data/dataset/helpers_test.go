package dataset

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

func readAll(t *testing.T, in io.Reader) *format.Batch {
	t.Helper()
	reader := format.NewReader(in, "data")
	var parts []*format.Batch
	for {
		part, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return format.Concat(parts...)
		}
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, part)
	}
}

// parseRows reads JSON Lines or CSV.
func parseRows(t *testing.T, data string) *format.Batch {
	t.Helper()
	return readAll(t, strings.NewReader(data+"\n"))
}

// convert returns the prompt rows of some data, and all the notes to the user.
func convert(t *testing.T, data string, config Config) (rows *format.Batch, notes string, err error) {
	t.Helper()
	config.Notef = func(text string, args ...any) { notes += fmt.Sprintf(text, args...) + "\n" }
	converter := NewConverter(config)
	rows, err = converter.Convert(parseRows(t, data))
	converter.Report()
	return rows, notes, err
}

func mustConvert(t *testing.T, data string, config Config) (rows *format.Batch, notes string) {
	t.Helper()
	rows, notes, err := convert(t, data, config)
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return rows, notes
}

// wantRefused checks that the error for some data names the row, and contains want.
func wantRefused(t *testing.T, data string, config Config, want string) {
	t.Helper()
	_, _, err := convert(t, data, config)
	if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "data, line") {
		t.Errorf("%s: got %v, want %q", data, err, want)
	}
}

func parseTemplate(t *testing.T, text string) *template.Template {
	t.Helper()
	parsed, err := template.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// columnText returns a column's values, with | between the rows.
func columnText(rows *format.Batch, name string) string {
	var values []string
	for i := range rows.Len() {
		values = append(values, template.AsText(rows.Value(name, i)))
	}
	return strings.Join(values, "|")
}

func wantColumn(t *testing.T, rows *format.Batch, name, want string) {
	t.Helper()
	got := columnText(rows, name)
	if got != want {
		t.Errorf("%s is %q, want %q", name, got, want)
	}
}
