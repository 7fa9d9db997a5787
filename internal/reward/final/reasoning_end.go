package final

// ReasoningEnd returns the position just after the last tag that closes a model's reasoning, or 0 if there is none.
// It is for a caller that needs the tool calls after the reasoning, which [Completion.Reply] takes off.
func ReasoningEnd(text string) int {
	lower := lowerCase(text)
	end := 0
	for _, tags := range reasoningTags {
		at := lastTag(lower, tags.close)
		if at >= 0 {
			end = max(end, at+len(tags.close))
		}
	}
	return end
}
