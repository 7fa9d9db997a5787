package episode

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/hf/chat"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
)

// offeredTools has one tool with a number and a string for parameters.
const offeredTools = `[{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": ` +
	`{"type": "object", "properties": {"n": {"type": "integer"}, "unit": {"type": "string"}}}}}]`

const (
	generationPrompt = "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
	plainTurn        = "<start>{{ m.role }}\n{{ m.content }}<end>\n"
	refuseSystem     = "{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}"

	// minimalTemplate has no generation prompt.
	minimalTemplate = `{% for m in messages %}<start>{{ m.role }} {{ m.content }}<end> {% endfor %}`
)

// templateWithCall returns a chat template that writes each tool call c as call does.
func templateWithCall(call string) string {
	return "{% if tools %}<start>system\n{{ tools | tojson }}<end>\n{% endif %}" +
		"{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}" +
		"{% for call in m.tool_calls %}{% set c = call.function %}" + call + "{% endfor %}<end>\n{% endfor %}" +
		generationPrompt
}

// templates has the ways in which the families of models write a call. The last two know no tools.
var templates = map[string]string{
	"tags":  templateWithCall("<call>\n{{ c | tojson }}\n</call>"),
	"bare":  templateWithCall(`{"name": "{{ c.name }}", "parameters": {{ c.arguments | tojson }}}`),
	"list":  templateWithCall(`[CALLS] [{{ c | tojson }}]`),
	"named": templateWithCall("<call>function<sep>{{ c.name }}\n```json\n{{ c.arguments | tojson }}\n```</call>"),
	"pairs": templateWithCall("<call>\n<function={{ c.name }}>\n{% for k, v in c.arguments | items %}" +
		"<parameter={{ k }}>\n{{ v }}\n</parameter>\n{% endfor %}</function>\n</call>"),
	"no system": "{% for m in messages %}" + refuseSystem + plainTurn + "{% endfor %}" + generationPrompt,
	"no tools":  "{% for m in messages %}" + plainTurn + "{% endfor %}" + generationPrompt,
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// rendererOf applies the chat template in dir, with args for its variables.
func rendererOf(t *testing.T, dir, args string) Renderer {
	t.Helper()
	template, err := chat.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return func(messages []format.Message, tools string, addGenerationPrompt bool) (string, error) {
		var list []any
		for _, m := range messages {
			list = append(list, m.Object())
		}
		options := chat.Options{Args: []byte(args), NoGenerationPrompt: !addGenerationPrompt}
		return template.Render(format.AppendJSON(nil, list), []byte(tools), options)
	}
}

// chatFormatOf pairs a chat template with the small model's tokenizer.
func chatFormatOf(t *testing.T, source string) *ChatFormat {
	t.Helper()
	dir := folderWith(t, map[string]string{
		"chat_template.jinja":   source,
		"tokenizer_config.json": `{"bos_token": "", "eos_token": "<end>"}`,
	})
	tok, err := tokenizer.Load("../../../testdata/models/llama")
	if err != nil {
		t.Fatal(err)
	}
	return NewChatFormat(tok, tok.Encode("<end>", false), rendererOf(t, dir, ""))
}

// callOfAdd is a turn that calls the offered tool. Its string argument looks like a number.
func callOfAdd() format.Message {
	arguments := format.Object{{Name: "n", Value: 2}, {Name: "unit", Value: "12"}}
	return withToolCalls(format.Message{Role: "assistant"}, toolCall(callID(0), "add", arguments))
}

func writtenCallOfAdd(t *testing.T, f *ChatFormat) string {
	t.Helper()
	text, _, err := f.writeCalls(callOfAdd(), offeredTools)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestACallIsReadAsItsTemplateWritesIt(t *testing.T) {
	for name, source := range templates {
		t.Run(name, func(t *testing.T) {
			f := chatFormatOf(t, source)
			syntax := f.callSyntax()
			if f.toolSupport().none != strings.HasPrefix(name, "no ") {
				t.Errorf("toolSupport is %+v", f.toolSupport())
			}

			text := writtenCallOfAdd(t, f)
			calls := syntax.parse(text, offeredTools)
			if len(calls) != 1 || calls[0].Name != "add" {
				t.Fatalf("%q is read as %s", text, calls)
			}
			var arguments map[string]any
			err := json.Unmarshal(calls[0].Arguments, &arguments)
			if err != nil || !reflect.DeepEqual(arguments, map[string]any{"n": 2.0, "unit": "12"}) {
				t.Errorf("the arguments of %q are read as %s", text, calls[0].Arguments)
			}

			for _, answer := range []string{"It is 4.", `{"sum": 4}`, "<think>" + text + "</think>4"} {
				calls := syntax.parse(answer, offeredTools)
				if len(calls) > 0 {
					t.Errorf("%q has the calls %s", answer, calls)
				}
			}
			// A limit on tokens may cut a call anywhere, which must not panic.
			for end := range len(text) {
				syntax.parse(text[:end], offeredTools)
			}
		})
	}
}

func TestAPromptThatOpensReasoningCutsNoTag(t *testing.T) {
	f := chatFormatOf(t, strings.Replace(templates["no tools"], "assistant\n", "assistant\n<think>", 1))
	text := writtenCallOfAdd(t, f)
	if !strings.HasPrefix(text, callOpen) {
		t.Errorf("the call is written as %q", text)
	}
}

func TestAnUnknownWayToCallIsRefused(t *testing.T) {
	const positional = `<call>{{ c.name }}({{ c.arguments.values() | join(", ") }})`
	runner, input := scripted(chatFormatOf(t, templateWithCall(positional)), nil, env.Reply{})
	input.Tools = offeredTools
	_, err := runner.Play(t.Context(), *input)
	if err == nil || !strings.Contains(err.Error(), "cannot be read back") {
		t.Errorf("the error is %v", err)
	}
}

func TestTheTemplatesEndOfTurnIsAStopID(t *testing.T) {
	f := chatFormatOf(t, minimalTemplate)
	end := f.encode("<end>")[0]
	for _, stopIDs := range [][]int32{{0}, {end, 0}} {
		got := WithEndOfTurn(stopIDs, f.tokenizer, f.render)
		if !slices.Equal(got, []int32{end, 0}) {
			t.Errorf("%v becomes %v, and the turn ends with %d", stopIDs, got, end)
		}
	}
}
