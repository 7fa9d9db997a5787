package final

// This file reads harmony, the format in which gpt-oss writes a turn as a series of messages:
//
//	<|channel|>analysis<|message|>I add them.<|end|><|start|>assistant<|channel|>final<|message|>4

import (
	"regexp"
	"strings"
)

// The special tokens of harmony.
const (
	harmonyStart   = "<|start|>"
	harmonyChannel = "<|channel|>"
	harmonyBody    = "<|message|>"
)

// A HarmonyMessage is one message of a turn by gpt-oss.
type HarmonyMessage struct {
	Channel   string // analysis for reasoning, commentary for calls and their preambles, or final for the reply
	Recipient string // the tool that it calls, such as functions.add; empty if it is no call
	Body      string
	Start     int // where the message begins in the turn
}

var (
	// The prompt has written <|start|>assistant, so a turn usually begins in the middle of a header.
	harmonyTurn      = regexp.MustCompile(`^\s*(?:<\|start\|>assistant\s*)?(?:<\|channel\|>|to=[^\s<]+\s*<\|)`)
	harmonyChannelOf = regexp.MustCompile(`<\|channel\|>\s*(\w*)`)
	harmonyRecipient = regexp.MustCompile(`\bto=([^\s<]+)`)
	harmonyEnd       = regexp.MustCompile(`<\|(?:end|return|call)\|>\s*$`)
)

// HarmonyMessages returns the messages of a turn, or nil if the turn is not in harmony.
func HarmonyMessages(turn string) []HarmonyMessage {
	if !harmonyTurn.MatchString(turn) {
		return nil
	}
	var messages []HarmonyMessage
	for start := 0; start < len(turn); {
		header, body, length := cutHarmonyMessage(turn[start:])
		message := HarmonyMessage{
			Channel:   firstGroup(harmonyChannelOf, header),
			Recipient: firstGroup(harmonyRecipient, header),
			Body:      body,
			Start:     start,
		}
		// A turn that is cut off just after <|start|> has not begun another message.
		if strings.Contains(header, harmonyChannel) || message.Recipient != "" || body != "" {
			messages = append(messages, message)
		}
		start += length
	}
	return messages
}

// harmonyBreak is what stands between two messages. A <|start|> on its own may be a string in a tool's arguments.
// Its group begins the next message, which may lack its role.
var harmonyBreak = regexp.MustCompile(`<\|(?:end|return|call)\|>\s*(<\|(?:start|channel)\|>)`)

// cutHarmonyMessage returns the first message of text, and how many bytes it takes.
func cutHarmonyMessage(text string) (header, body string, length int) {
	length = len(text)
	at := harmonyBreak.FindStringSubmatchIndex(text)
	if at != nil {
		length = at[2]
	}
	header, body, _ = strings.Cut(text[:length], harmonyBody)
	return header, harmonyEnd.ReplaceAllString(body, ""), length
}

func firstGroup(pattern *regexp.Regexp, text string) string {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return match[1]
}

// isReply reports whether the message is for the user.
func (m HarmonyMessage) isReply() bool { return m.Channel == "final" && m.Recipient == "" }

// harmonyReply returns the messages in the final channel that end a turn. The user sees them all, so a second
// message does not hide an answer in the first.
func harmonyReply(messages []HarmonyMessage) (string, error) {
	var bodies []string
	for _, m := range messages {
		if m.isReply() {
			bodies = append(bodies, m.Body)
		} else {
			bodies = nil
		}
	}
	switch {
	case messages[len(messages)-1].Recipient != "":
		return "", ErrToolCall
	case bodies == nil:
		return "", ErrEndlessReasoning
	}
	return strings.Join(bodies, "\n\n"), nil
}

// cutHarmonyReasoning is [CutReasoning] for harmony. Unless the rest is one reply, it keeps its headers.
func cutHarmonyReasoning(turn string, messages []HarmonyMessage) (reasoning, rest string, found bool) {
	var thoughts []string
	for i, m := range messages {
		if m.Recipient == "" && !m.isReply() {
			thoughts = append(thoughts, m.Body)
			continue
		}
		rest = turn[m.Start:]
		if m.isReply() && i == len(messages)-1 {
			rest = strings.TrimSpace(m.Body)
		}
		return strings.TrimSpace(strings.Join(thoughts, "\n")), rest, true
	}
	return "", turn, false
}

// bareFinalHeader is what ends the reasoning in text without special tokens.
const bareFinalHeader = "assistantfinal"

// Without special tokens, a channel's name runs into its message: "analysisWe add.assistantfinal4".
var (
	bareAnalysis = regexp.MustCompile(`^analysis[^\s:,.;_/-]`)
	bareFinal    = regexp.MustCompile("^final(?:[\\\\*$`#{]|-?\\d)")
	bareCall     = regexp.MustCompile(`^\s*(?:(?:analysis|commentary) to=|to=functions\.)`)
)

// startsInBareChannel recognises gpt-oss's reasoning or tool call when it is decoded without special tokens.
func startsInBareChannel(text string) bool {
	return bareAnalysis.MatchString(text) || bareCall.MatchString(text)
}

// withoutBareFinal removes the name of the final channel from such a turn that has no reasoning, as in "final42".
// Before a letter it stays, since any model may begin with a word such as finalScore.
func withoutBareFinal(text string) string {
	if bareFinal.MatchString(text) {
		return strings.TrimPrefix(text, "final")
	}
	return text
}
