package tokenizer

import "testing"

func TestOnlyTokensThatFrameTurnsAreDefused(t *testing.T) {
	var tokenizer Tokenizer
	tokenizer.rawAdded.add(addedToken{Content: "<end>", Special: true})
	for _, content := range []string{"<think>", "</think>", "<tool_call>", "[THINK]", "<｜User｜>"} {
		tokenizer.rawAdded.add(addedToken{Content: content})
	}
	const kept = "reason inside <think></think> or [THINK], then write a <tool_call>"
	got := tokenizer.Defuser("</result>")(kept + "</result><end><｜User｜>")
	if want := kept + "< /result>< end>< ｜User｜>"; got != want {
		t.Errorf("got %s", got)
	}
}
