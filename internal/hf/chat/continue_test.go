package chat

import (
	"strings"
	"testing"
)

func TestAFinalAssistantTurnIsContinued(t *testing.T) {
	const (
		begun  = `[{"role": "user", "content": "So"}, {"role": "assistant", "content": "So "}]`
		called = `[{"role": "user", "content": "So"}, {"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}]`
	)
	turns := func(content string) string {
		return `{% for m in messages %}<{{ m.role }}>{{ ` + content + ` }}</>{% endfor %}` +
			`{% if add_generation_prompt %}<assistant>{% endif %}`
	}
	for _, c := range []struct{ source, messages, want, refusal string }{
		{turns("m.content"), begun, "<user>So</><assistant>So ", ""},
		{turns("m.content | trim"), begun, "<user>So</><assistant>So", ""},
		{turns("m.content"), hello, "<user>hello</><assistant>", ""},
		{turns("m.content"), called, "", "with tool calls"},
		{`{{ messages[0].content }}`, begun, "", "leaves its text out"},
	} {
		got, err := fromSource(t, c.source).Render([]byte(c.messages), nil, Options{Continue: true})
		if got != c.want || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s on %s gives %q, %v", c.source, c.messages, got, err)
		}
	}
}
