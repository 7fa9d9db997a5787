package recipe

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// A list is an unquoted $NAME in a recipe, such as $SAMPLE_ARGS or $TRAIN_SET, that Compile replaces by words. The
// words are kept in parts, such as the recipe's flags and then the user's, so that a later part can override a flag.

// lineWidth is the column at which a long command is wrapped. It leaves room for indentation within 120 columns.
const lineWidth = 108

// fillLists replaces each unquoted list, such as $SAMPLE_ARGS, by its words. In the command of a stage it also drops
// each flag that a later flag overrides.
func (c *compiler) fillLists(source string) (string, error) {
	file, err := shell.Parse(source)
	if err != nil {
		return "", err
	}
	syntax.Walk(file.File, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			return !c.fillStage(file, node)
		case *syntax.Word:
			parts, isList := c.list(file.Text(node, node))
			if isList {
				file.Replace(node, node, shell.Source(slices.Concat(parts...)))
			}
		}
		return true
	})
	return file.Edited(), nil
}

// list returns the parts of the list NAME, if source is the unquoted word $NAME and that list is defined.
func (c *compiler) list(source string) (parts [][]shell.Word, isList bool) {
	name, isVariable := strings.CutPrefix(source, "$")
	parts, isDefined := c.parts[name]
	return parts, isVariable && isDefined
}

// splitAtLists expands the lists in a command line, and returns the line in parts for [StageFlags.merge]. Each list
// contributes its own parts, and each sequence of ordinary words between lists is one part.
func (c *compiler) splitAtLists(words []shell.Word) [][]shell.Word {
	var parts [][]shell.Word
	var between []shell.Word
	for _, word := range words {
		listParts, isList := c.list(word.Source)
		if !isList {
			between = append(between, word)
			continue
		}
		parts = append(parts, between)
		parts = append(parts, listParts...)
		between = nil
	}
	return append(parts, between)
}

// fillStage expands the lists and merges the flags of a command that runs a stage. It returns false, and changes
// nothing, for any other command.
func (c *compiler) fillStage(file *shell.File, call *syntax.CallExpr) bool {
	words := file.Words(call.Args)
	nameAt := 0
	if len(words) > 1 && words[0].Value == "rlpipe" {
		nameAt = 1
	}
	if len(words) == 0 {
		return false
	}
	stage, isStage := Stages[words[nameAt].Value]
	if !isStage {
		return false
	}
	pieces := []string{shell.Source(words[:nameAt+1])}
	for _, a := range stage.merge(c.splitAtLists(words[nameAt+1:])) {
		pieces = append(pieces, shell.Source(a.words))
	}
	file.Replace(call.Args[0], call.Args[len(call.Args)-1], wrap(pieces))
	return true
}

// wrap joins the pieces of a command with spaces, and continues on a new line before a piece that does not fit.
func wrap(pieces []string) string {
	lines := []string{pieces[0]}
	for _, piece := range pieces[1:] {
		last := len(lines) - 1
		if len(lines[last])+len(piece) < lineWidth {
			lines[last] += " " + piece
		} else {
			lines = append(lines, piece)
		}
	}
	return strings.Join(lines, " \\\n")
}
