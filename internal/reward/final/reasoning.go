package final

import "strings"

// channelBreak is what gpt-oss puts between two channels.
const channelBreak = "<|end|><|start|>assistant"

// CutReasoning splits a turn at the first tag that closes reasoning, and returns both sides without
// the tags and the space around them. Unlike [Completion.Reply], it leaves tool calls in the rest.
// If no reasoning ends in the turn, it returns the turn as rest.
func CutReasoning(turn string) (reasoning, rest string, found bool) {
	messages := HarmonyMessages(turn)
	if messages != nil {
		return cutHarmonyReasoning(turn, messages)
	}
	candidates := reasoningTags
	if HasChannels(turn) || lastTag(turn, gemmaChannelClose) >= 0 {
		candidates = []delimiter{{strings.TrimSpace(gemmaThought), gemmaChannelClose}}
	}
	lower := lowerCase(turn)
	end := len(turn)
	var tags delimiter
	for _, candidate := range candidates {
		at := firstTag(lower, candidate.close)
		if at >= 0 && at < end {
			end = at
			tags = candidate
		}
	}
	if end == len(turn) {
		return "", turn, false
	}
	reasoning = strings.TrimSpace(turn[:end])
	if strings.HasPrefix(lowerCase(reasoning), tags.open) { // the prompt may hold the opening tag instead
		reasoning = reasoning[len(tags.open):]
	}
	reasoning = strings.TrimSuffix(strings.TrimPrefix(reasoning, harmonyBody), channelBreak)
	rest = strings.TrimPrefix(turn[end+len(tags.close):], harmonyBody)
	return strings.TrimSpace(reasoning), strings.TrimSpace(rest), true
}

// firstTag returns the position of the first tag that is used, and not only quoted, or -1.
func firstTag(text, tag string) int {
	from := 0
	for {
		offset := strings.Index(text[from:], tag)
		if offset < 0 {
			return -1
		}
		at := from + offset
		from = at + len(tag)
		withNeighbours := text[max(0, at-1):min(from+1, len(text))]
		if lastTag(withNeighbours, tag) >= 0 {
			return at
		}
	}
}

// ReasoningEnd returns the position just after the last tag that closes a model's reasoning, or 0 if there is none.
// It is for a caller that needs the tool calls after the reasoning, which [Completion.Reply] takes off.
func ReasoningEnd(text string) int { return reasoningEnd(lowerCase(text)) }

func reasoningEnd(lower string) int {
	end := 0
	for _, tags := range reasoningTags {
		at := lastTag(lower, tags.close)
		if at >= 0 {
			end = max(end, at+len(tags.close))
		}
	}
	return end
}
