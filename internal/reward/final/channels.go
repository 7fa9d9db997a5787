package final

// This file deals with gpt-oss and Gemma 4, which reason in a channel. A channel ends only at its own token, and not
// at a tag such as </think> that the model writes inside it.

import (
	"slices"
	"strings"
)

// Gemma 4's tokens around its reasoning. Without them, only the channel's name is left: "thought\nI add them.4".
const (
	gemmaChannelOpen  = "<|channel>"
	gemmaChannelClose = "<channel|>"
	gemmaChannelName  = "thought\n"
)

// The headers of the channels for reasoning.
const (
	gemmaThought    = gemmaChannelOpen + gemmaChannelName
	harmonyAnalysis = harmonyChannel + "analysis" + harmonyBody
)

// channelTags open a channel that is not for the user, and end it.
var channelTags = []delimiter{
	{gemmaChannelOpen, gemmaChannelClose},
	{"<|channel|>analysis", "<|channel|>final"},
	{"<|channel|>commentary", "<|channel|>final"},
	{"assistantanalysis", bareFinalHeader},
}

// endsInChannel reports whether text opens one of channelTags and does not end it.
func endsInChannel(text string) bool {
	return slices.ContainsFunc(channelTags, func(tags delimiter) bool {
		return lastTag(text, tags.open) > lastTag(text, tags.close)
	})
}

// OpenChannel returns the header of the channel in which a prompt leaves the model reasoning, or "".
// With that header in front, the completion reads as if the model had opened the channel itself.
func OpenChannel(prompt string) string {
	tag := openingTag(prompt)
	for _, header := range []string{gemmaThought, harmonyAnalysis} {
		if tag != "" && strings.HasPrefix(header, tag) {
			return header
		}
	}
	return ""
}

// AfterOpenChannel returns a turn as the model would write it after a prompt that ends in header.
// A turn without reasoning begins by closing the channel.
func AfterOpenChannel(header, turn string) string {
	if header == gemmaThought && !strings.Contains(turn, gemmaChannelClose) {
		return gemmaChannelClose + turn
	}
	return strings.TrimPrefix(turn, header)
}

// HasChannels reports whether a turn starts with one of the channels of gpt-oss or Gemma 4.
func HasChannels(turn string) bool {
	return harmonyTurn.MatchString(turn) || strings.HasPrefix(strings.TrimSpace(turn), gemmaChannelOpen)
}

// ChannelsAsTags rewrites a turn that has channels, so that each piece of reasoning stands between two tags.
func ChannelsAsTags(turn, opening, closing string) string {
	messages := HarmonyMessages(turn)
	if messages == nil {
		return strings.NewReplacer(gemmaThought, opening, gemmaChannelClose, closing).Replace(turn)
	}
	var text strings.Builder
	for _, m := range messages {
		if m.Channel == "analysis" && m.Recipient == "" {
			text.WriteString(opening + m.Body + closing)
		} else {
			text.WriteString(m.Body)
		}
	}
	return text.String()
}

// inFinalChannel narrows a turn by gpt-oss to the channel for the user. It also recognises reasoning that does not end
// in text whose special tokens have been removed.
func (c Completion) inFinalChannel() (Completion, error) {
	var err error
	messages := HarmonyMessages(c.Text)
	switch {
	case messages != nil:
		c.Text, err = harmonyReply(messages)
		c.StartsInReasoning = false
	case startsInBareChannel(c.Text) && lastTag(c.Text, bareFinalHeader) < 0:
		err = ErrEndlessReasoning
	case strings.HasPrefix(c.Text, gemmaChannelName) && c.Cut && lastTag(c.Text, gemmaChannelClose) < 0:
		err = ErrEndlessReasoning // nothing shows whether the reasoning had ended
	default:
		c.Text = withoutBareFinal(c.Text)
	}
	return c, err
}
