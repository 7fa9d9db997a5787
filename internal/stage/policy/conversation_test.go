package policy

import (
	"reflect"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestTextThatContinuesATurnStaysInIt(t *testing.T) {
	turn := func(role, content string) format.Message { return format.Message{Role: role, Content: content} }
	prompt := []format.Message{turn("user", "q"), turn("assistant", "It ")}
	episode := []format.Message{
		turn("assistant", "is <search>"), turn("environment", "<result>"), turn("assistant", "4."),
		turn("user", "Sure?"), turn("assistant", "Yes."),
	}
	want := []format.Message{
		turn("user", "q"), turn("assistant", "It is <search><result>4."), turn("user", "Sure?"), turn("assistant", "Yes."),
	}
	if got := withReply(prompt, episode); !reflect.DeepEqual(got, want) || prompt[1].Content != "It " {
		t.Errorf("got %v, and the prompt is now %v", got, prompt)
	}
}
