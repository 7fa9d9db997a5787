package chat

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

const hello = `[{"role": "user", "content": "hello"}]`

// load returns the templates of a folder with these files.
func load(t *testing.T, files map[string]string) *Template {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	template, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func fromSource(t *testing.T, source string) *Template {
	t.Helper()
	return load(t, map[string]string{
		"chat_template.jinja":   source,
		"tokenizer_config.json": `{"bos_token": "<s>", "eos_token": "</s>"}`,
	})
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEqualsTransformers(t *testing.T) {
	unzipped, err := gzip.NewReader(strings.NewReader(read(t, "testdata/cases.jsonl.gz")))
	if err != nil {
		t.Fatal(err)
	}
	cases, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, "testdata/templates", string(cases))
}

// TestRealTemplates takes a folder of publishers' templates, with the cases.jsonl that
// scripts/text_goldens.py --templates has made of them.
func TestRealTemplates(t *testing.T) {
	dir := os.Getenv("RLPIPE_TEST_TEMPLATES")
	if dir == "" {
		t.Skip("RLPIPE_TEST_TEMPLATES is not set")
	}
	checkCases(t, dir, read(t, filepath.Join(dir, "cases.jsonl")))
}

// checkCases compares the templates in dir with what scripts/text_goldens.py got from transformers.
func checkCases(t *testing.T, dir, cases string) {
	t.Helper()
	for line := range strings.SplitSeq(strings.TrimSpace(cases), "\n") {
		c := struct {
			Template, Name        string
			Messages, Tools, Args json.RawMessage
			AddGenerationPrompt   bool `json:"add_generation_prompt"`
			Text                  *string
		}{AddGenerationPrompt: true}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Template+"/"+c.Name, func(t *testing.T) {
			now := time.Date(2024, 3, 5, 14, 7, 9, 0, time.UTC)
			opts := Options{Args: c.Args, Now: now, NoGenerationPrompt: !c.AddGenerationPrompt}
			template := fromSource(t, read(t, filepath.Join(dir, c.Template)))
			got, err := template.Render(c.Messages, c.Tools, opts)
			switch {
			// Where a template adds a turn's missing content to a string, transformers fails and we write nothing.
			case c.Text == nil && err == nil && c.Name != "null content":
				t.Errorf("transformers refuses, but we give %q", got)
			case c.Text != nil && (err != nil || got != *c.Text):
				t.Errorf("error: %v\n got %q\nwant %q", err, got, *c.Text)
			}
		})
	}
}

func TestValuesAndWhiteSpaceFollowPython(t *testing.T) {
	for _, c := range []struct{ source, messages, args, want string }{
		{`{{ x | tojson }}`, hello, `{"x": {"z":"a<b é","c":[3,4]}}`, `{"z": "a<b é", "c": [3, 4]}`},
		{`{{ 'tool_calls' in messages[0] }} {{ messages | tojson }}`,
			`[{"role": "user", "tool_calls": null, "content": ""}]`, "",
			`False [{"role": "user", "content": ""}]`},
		{`{{ x.strip() }}|{{ x.lstrip() }}|{{ x.rstrip() }}`, hello, `{"x": "\u001c a\u00a0"}`, "a|a\u00a0|\x1c a"},
		{"{% if true %}\r\na\r\n{% endif %}\r\nb\r\n", hello, "", "a\nb"},
	} {
		got, err := fromSource(t, c.source).Render([]byte(c.messages), nil, Options{Args: []byte(c.args)})
		if err != nil || got != c.want {
			t.Errorf("%q gives %q, %v; want %q", c.source, got, err, c.want)
		}
	}
}

func TestEveryPromptGetsExactlyOneBOS(t *testing.T) {
	for _, style := range []string{"llama3", "mistral"} {
		tok, err := tokenizer.Load(filepath.Join("../tokenizer/testdata", style))
		if err != nil {
			t.Fatal(err)
		}
		bos, _ := tok.BOS()
		template := fromSource(t, `{{ bos_token }}{{ messages[0].content }}`)
		for _, prompt := range []Prompt{{Messages: []byte(hello)}, {Text: "hello"}, {Text: "<s>hello"}} {
			ids, err := template.Encode(tok, prompt, Options{})
			if err != nil || ids[0] != bos || slices.Contains(ids[1:], bos) || tok.Decode(ids, true) != "hello" {
				t.Errorf("%s: %q gives %v, %v", style, prompt, ids, err)
			}
		}
	}
}

func TestTheRealModelsPromptEqualsTransformers(t *testing.T) {
	dir := os.Getenv("RLPIPE_TEST_MODEL")
	if dir == "" {
		t.Skip("RLPIPE_TEST_MODEL is not set")
	}
	tok, err := tokenizer.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	template, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	// From transformers' apply_chat_template on SmolLM2-135M-Instruct.
	want := []int32{
		1, 9690, 198, 2683, 359, 253, 5356, 5646, 11173, 3365, 3511, 308, 34519, 28, 7018, 411, 407, 19712, 8182, 2,
		198, 1, 4093, 198, 342, 253, 42, 472, 278, 314, 10907, 17, 2, 198, 1, 520, 9531, 198,
	}
	messages := []byte(`[{"role": "user", "content": "if a:\n    b is ok!"}]`)
	got, err := template.Encode(tok, Prompt{Messages: messages}, Options{})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestFilesWinOverTheConfigAndToolsPickTheirTemplate(t *testing.T) {
	const named = `{"chat_template": [{"name": "default", "template": "plain"},
		{"name": "tool_use", "template": "with tools"}]}`
	for _, c := range []struct {
		files       map[string]string
		tools, want string
	}{
		{map[string]string{"tokenizer_config.json": `{"chat_template": "config"}`}, "", "config"},
		{map[string]string{"tokenizer_config.json": named, "chat_template.jinja": "file\n"}, "[{}]", "file"},
		{map[string]string{"tokenizer_config.json": named}, "null", "plain"},
		{map[string]string{"tokenizer_config.json": named}, "[{}]", "with tools"},
		{
			map[string]string{"chat_template.jinja": "file", "additional_chat_templates/tool_use.jinja": "extra"},
			"[{}]", "extra",
		},
	} {
		got, err := load(t, c.files).Render([]byte(hello), []byte(c.tools), Options{})
		if err != nil || got != c.want {
			t.Errorf("%v gives %q, %v; want %q", c.files, got, err, c.want)
		}
	}
}

func TestRawTextNeedsNoTemplate(t *testing.T) {
	tok, err := tokenizer.Load("../tokenizer/testdata/qwen")
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range []string{
		`{}`, `{"chat_template": null}`, `{"chat_template": [{"name": "rag", "template": "x"}]}`,
	} {
		template := load(t, map[string]string{"tokenizer_config.json": config})
		_, err := template.Encode(tok, Prompt{Messages: []byte(hello)}, Options{})
		if err == nil || !strings.Contains(err.Error(), "prompts --raw") {
			t.Errorf("%s: messages give %v", config, err)
		}
		ids, err := template.Encode(tok, Prompt{Text: "sun"}, Options{})
		if err != nil || tok.Decode(ids, false) != "sun" {
			t.Errorf("%s: raw text gives %v, %v", config, ids, err)
		}
	}
}

func TestErrorsAreOneClearLine(t *testing.T) {
	for _, c := range []struct{ source, messages, tools, args, want string }{
		{
			`{{ raise_exception('roles must\n\x1b[2Jalternate') }}`, hello, "", "",
			"refuses this conversation: roles must [2Jalternate",
		},
		{`{% if true %}`, hello, "", "", "is not supported"},
		{`{{ 'open`, hello, "", "", "unclosed"},
		{`{{ 'a' * -1 }}`, hello, "", "", "the chat template failed"},
		{`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`, hello, "", "", "macros nest"},
		{`{{ strftime_now('%Q') }}`, hello, "", "", `"%Q"`},
		{"x", `[]`, "", "", "at least one message"},
		{"x", `[{"role": "user"`, "", "", "messages: not valid JSON"},
		{"x", `[{"from": "human"}]`, "", "", "message 1 has no role"},
		{"x", `[{"role": "user", "content": null}]`, "", "", "message 1 has no content"},
		{"x", hello, `{}`, "", "tools must be a JSON array"},
		{"x", hello, strings.Repeat("[", 300) + strings.Repeat("]", 300), "", "nests more than 200 deep"},
		{"x", hello, "", `[1]`, "--template-args"},
	} {
		_, err := fromSource(t, c.source).Render([]byte(c.messages), []byte(c.tools), Options{Args: []byte(c.args)})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("got %v, want one line with %q", err, c.want)
		}
	}
}
