package policy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/chat"
)

func rowOf(t *testing.T, text string) *format.Batch {
	t.Helper()
	row, err := format.ParseJSON(text)
	if err != nil {
		t.Fatal(err)
	}
	return format.FromRows([]format.Object{row.(format.Object)})
}

func TestNullContentIsLeftOutAndEmptyContentStays(t *testing.T) {
	dir := t.TempDir()
	const source = `{% for m in messages %}[{{ m.content is defined }} {{ m.content }}]{% endfor %}`
	if err := os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	template, err := chat.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	row := rowOf(t, `{"messages": [{"role": "assistant", "content": null}, {"role": "assistant", "content": ""}]}`)
	messages, err := format.Messages.Get(row)
	if err != nil {
		t.Fatal(err)
	}
	got, err := (&Text{template: template}).Render(messages[0], "", false)
	if err != nil || got != "[False ][True ]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyRowsWithPicturesAreRefused(t *testing.T) {
	for row, refused := range map[string]bool{
		`{"images": [{"bytes": "AAAA", "path": null}]}`: true,
		`{"images": "[\"cat.png\"]"}`:                   true,
		`{"image": "figures/cat.JPG"}`:                  true,
		`{"image": {"path": "cat"}}`:                    true,
		`{"videos": ["a"]}`:                             true,
		`{"images": []}`:                                false,
		`{"images": "[]", "image": ""}`:                 false,
		`{"image": {"bytes": null, "path": null}}`:      false,
		`{"image": "python:3.12"}`:                      false,
	} {
		if err := CheckTextOnly(rowOf(t, row), 0); (err != nil) != refused {
			t.Errorf("%s: got %v", row, err)
		}
	}
}

func TestTextIsClosedAsTheTemplateClosesATurn(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../../testdata/models/llama")); err != nil {
		t.Fatal(err)
	}
	// The tokenizer's EOS is <end>.
	const source = `{% for m in messages %}{{ m.content }}<start>{% endfor %}`
	if err := os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	var weights Source
	weights.Base.Model.Dir = dir
	text, err := weights.Text("")
	if err != nil {
		t.Fatal(err)
	}
	const turns = `"messages": [{"role": "user", "content": "a"}]`
	for row, want := range map[string]string{
		`{` + turns + `, "completion": "b"}`:                     "b<start>",
		`{` + turns + `, "completion": "b", "finish": "length"}`: "b",
		`{"prompt": "a", "completion": "b"}`:                     "b<end>",
	} {
		got, err := Rollouts(rowOf(t, row), func() (*Text, error) { return text, nil })
		if err != nil || !slices.Equal(got[0].Completion, text.Encode(want, false)) {
			t.Errorf("%s: got %v, %v; want the tokens of %s", row, got, err, want)
		}
	}
}
