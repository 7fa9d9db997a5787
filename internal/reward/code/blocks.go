package code

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// A fence may follow other text on its line only if it names Python.
	openingFence = regexp.MustCompile("(?i)^([ \t]*)(?:```+|~~~+)[ \t]*([\\w+#-]*)[^`]*$|```(python3?|py)\\s*$")
	closingFence = regexp.MustCompile("^[ \t]*(?:```|~~~+\\s*$)")
	// A tag that follows a quote, a bracket or an equals sign is part of a program's string, and opens no block.
	openingTag = regexp.MustCompile("^(?:[^\"`(=]*[^\"'`(=])?<(answer|solution)>")
)

// A block is a piece of a reply that may be code: the text between Markdown fences, or between <answer>
// or <solution> tags that have no fence inside.
type block struct {
	code     string
	language string // the fence's language in lower case; empty if the fence names no language
	tagged   bool   // the block is between tags, and not fences
	closed   bool   // false if a stop sequence or the token limit cut off the closing fence or tag
}

func (b block) namesPython() bool {
	return b.language == "python" || b.language == "python3" || b.language == "py"
}

func (b block) empty() bool { return strings.TrimSpace(b.code) == "" }

// splitBlocks returns the text before the first block, and the blocks.
func splitBlocks(text string) (lead string, blocks []block) {
	lead = text
	for rest := text; rest != ""; {
		line, after := cutLine(rest)
		tag := openingTag.FindStringSubmatch(line)
		fence := openingFence.FindStringSubmatch(line)
		if tag == nil && fence == nil {
			rest = after
			continue
		}
		if blocks == nil {
			lead = text[:len(text)-len(rest)]
		}
		if tag != nil {
			var inside []block
			inside, rest = readTagged(rest[len(tag[0]):], tag[1])
			blocks = append(blocks, inside...)
			continue
		}
		var fenced block
		fenced, rest = readFenced(after, fence[1])
		fenced.language = strings.ToLower(fence[2] + fence[3])
		blocks = append(blocks, fenced)
	}
	return lead, blocks
}

// cutLine returns the first line of text, with its newline, and the rest.
func cutLine(text string) (line, rest string) {
	end := strings.IndexByte(text, '\n') + 1
	if end == 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// readFenced reads a block from the line after its opening fence. It removes the fence's indent from the code.
func readFenced(text, indent string) (fenced block, rest string) {
	var code strings.Builder
	inString := false
	for rest = text; rest != ""; {
		var line string
		line, rest = cutLine(rest)
		line = strings.TrimPrefix(line, indent)
		if togglesString(line) {
			inString = !inString
		}
		if inString && startsInBody.MatchString(line) { // a docstring may quote a fence
			code.WriteString(line)
			continue
		}
		if closingFence.MatchString(line) {
			return block{code: code.String(), closed: true}, rest
		}
		last, closed := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), "```")
		if closed {
			return block{code: code.String() + last + "\n", closed: true}, rest
		}
		code.WriteString(line)
	}
	return block{code: code.String()}, ""
}

// readTagged reads the blocks up to the closing tag </name>. The text starts just after the opening tag.
func readTagged(text, name string) (blocks []block, rest string) {
	content, rest, closed := strings.Cut(text, "</"+name+">")
	// Prose may mention the tag before the reply uses it.
	pieces := strings.Split(content, "<"+name+">")
	for i, piece := range pieces {
		_, inside := splitBlocks(piece)
		if inside == nil && i == len(pieces)-1 {
			inside = []block{{code: piece, tagged: true}}
		}
		blocks = append(blocks, inside...)
	}
	last := len(blocks) - 1
	blocks[last].closed = blocks[last].closed || closed
	return blocks, rest
}

// candidates returns the blocks that may hold the program. If any block names Python, a fence that names no language
// is assumed to hold sample output. Tags may hold prose, so in a reply that also has fences, a tagged block counts
// only if it looks like a solution.
func candidates(blocks []block, solves func(code string) bool) []block {
	anyNamesPython := slices.ContainsFunc(blocks, func(b block) bool { return b.namesPython() && !b.empty() })
	anyFenced := slices.ContainsFunc(blocks, func(b block) bool { return !b.tagged && !b.empty() })
	return slices.DeleteFunc(slices.Clone(blocks), func(b block) bool {
		switch {
		case b.empty():
			return true
		case b.tagged:
			return anyFenced && !solves(b.code)
		case anyNamesPython:
			return !b.namesPython()
		}
		return b.language != ""
	})
}
