package episode

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/hf/chat"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

const (
	offered = `[{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}, "unit": {"type": "string"}}}}}]`
	// frame is a template, but for how it writes each call c.
	frame = `{% if tools %}<start>system
{{ tools | tojson }}<end>
{% endif %}{% for m in messages %}<start>{{ m.role }}
{{ m.content }}{% for call in m.tool_calls %}{% set c = call.function %}CALL{% endfor %}<end>
{% endfor %}{% if add_generation_prompt %}<start>assistant
{% endif %}`
)

// templates has the ways in which the families of models write a call.
var templates = map[string]string{
	"tags":      strings.Replace(frame, "CALL", "<call>\n{{ c | tojson }}\n</call>", 1),
	"bare":      strings.Replace(frame, "CALL", `{"name": "{{ c.name }}", "parameters": {{ c.arguments | tojson }}}`, 1),
	"list":      strings.Replace(frame, "CALL", `[CALLS] [{{ c | tojson }}]`, 1),
	"named":     strings.Replace(frame, "CALL", "<call>function<sep>{{ c.name }}\n```json\n{{ c.arguments | tojson }}\n```</call>", 1),
	"markers":   strings.Replace(frame, "CALL", "<call>\n<function={{ c.name }}>\n{% for k, v in c.arguments | items %}<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</call>", 1),
	"no system": "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}{% if add_generation_prompt %}<start>assistant\n{% endif %}",
	"no tools":  "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}{% if add_generation_prompt %}<start>assistant\n{% endif %}",
}

func dialectOf(t testing.TB, source string) *Dialect {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"chat_template.jinja": source, "tokenizer_config.json": `{"bos_token": "", "eos_token": "<end>"}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	template, templateErr := chat.Load(dir)
	tok, err := tokenizer.Load("../../../testdata/models/llama")
	if templateErr != nil || err != nil {
		t.Fatal(templateErr, err)
	}
	return NewDialect(tok, tok.Encode("<end>", false), func(messages []format.Message, tools string, open bool) (string, error) {
		var list []any
		for _, m := range messages {
			list = append(list, m.Object())
		}
		return template.Render(format.AppendJSON(nil, list), []byte(tools), chat.Options{NoGenerationPrompt: !open})
	})
}

func addition() format.Message {
	function := format.Object{{Name: "name", Value: "add"}, {Name: "arguments", Value: format.Object{{Name: "n", Value: 2}, {Name: "unit", Value: "12"}}}}
	return format.Message{Role: "assistant", More: format.Object{{Name: "tool_calls", Value: []any{
		format.Object{{Name: "id", Value: callID(0)}, {Name: "type", Value: "function"}, {Name: "function", Value: function}},
	}}}}
}

func TestACallIsReadAsItsTemplateWritesIt(t *testing.T) {
	for name, source := range templates {
		d := dialectOf(t, source)
		text, err := d.write(addition(), offered)
		calls := d.syntax().calls(text, offered)
		var arguments map[string]any
		if err != nil || len(calls) != 1 || calls[0].Name != "add" || json.Unmarshal(calls[0].Arguments, &arguments) != nil || fmt.Sprintf("%#v", arguments) != `map[string]interface {}{"n":2, "unit":"12"}` {
			t.Errorf("%s: %q is read as %s, %v", name, text, calls, err)
		}
		if foreign := d.syntax().foreign; foreign != strings.HasPrefix(name, "no ") {
			t.Errorf("%s is foreign: %v", name, foreign)
		}
		for _, answer := range []string{"It is 4.", `{"sum": 4}`, "<think>" + text + "</think>4"} {
			if calls := d.syntax().calls(answer, offered); len(calls) > 0 {
				t.Errorf("%s: %q has the calls %s", name, answer, calls)
			}
		}
		for cut := range len(text) { // as a limit would
			d.syntax().calls(text[:cut], offered)
		}
	}
}

func TestAPromptThatOpensReasoningCutsNoTag(t *testing.T) {
	d := dialectOf(t, strings.Replace(templates["no tools"], "assistant\n", "assistant\n<think>", 1))
	if text, err := d.write(addition(), offered); !strings.HasPrefix(text, callOpen) || err != nil {
		t.Errorf("%q, %v", text, err)
	}
}

func TestAnUnknownWayToCallIsRefused(t *testing.T) {
	d := dialectOf(t, strings.Replace(frame, "CALL", `<call>{{ c.name }}({% for k, v in c.arguments | items %}{{ k }}='{{ v }}'{{ ")" if loop.last else ", " }}{% endfor %}`, 1))
	_, err := staged(d, nil, env.Reply{}).Play(t.Context(), Script{Messages: []format.Message{question}, Tools: offered})
	if err == nil || !strings.Contains(err.Error(), "cannot be read back") {
		t.Error(err)
	}
}
