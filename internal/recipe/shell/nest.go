package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Nest rewrites a pipeline of simple commands so that it can be passed, in double quotes, to an inner shell.
// The outer shell expands the variables. The commands get the same arguments as if the outer shell had run them:
//
//	sample -n "$GROUP" --tool "$TOOL" --stop 'a b'    becomes    sample -n $GROUP --tool ${TOOL@Q} --stop 'a b'
//
// Numbers names the variables that hold a number, and so need no quoting.
func Nest(pipeline string, numbers []string) (string, error) {
	file, err := Parse(pipeline)
	if err != nil {
		return "", err
	}
	if len(file.Stmts) != 1 {
		return "", fmt.Errorf("%q is not one pipeline", pipeline)
	}
	var commands []string
	for _, statement := range Pipeline(file.Stmts[0]) {
		call, isCall := statement.Cmd.(*syntax.CallExpr)
		if !isCall || len(call.Assigns) > 0 || len(statement.Redirs) > 0 {
			return "", fmt.Errorf("%q is not a simple command", file.Text(statement, statement))
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, file.nestWord(word, numbers))
		}
		commands = append(commands, strings.Join(words, " "))
	}
	return strings.Join(commands, " | "), nil
}

// A piece is a part of a word that can go inside the inner shell's single quotes. Only one field is set.
type piece struct {
	literal string // plain text
	number  string // the source of an expansion that yields a number, such as $GROUP
}

func (f *File) nestWord(word *syntax.Word, numbers []string) string {
	var nested strings.Builder
	var pending []piece // Consecutive pieces share one pair of single quotes.
	for _, part := range flatten(word) {
		next, isPiece := f.asPiece(part, numbers)
		if isPiece {
			pending = append(pending, next)
			continue
		}
		variable, isVariable := part.(*syntax.ParamExp)
		if !isVariable || !variable.Short {
			return "$(printf '%q ' " + f.Text(word, word) + ")"
		}
		nested.WriteString(quotePieces(pending))
		nested.WriteString("${" + variable.Param.Value + "@Q}")
		pending = nil
	}
	nested.WriteString(quotePieces(pending))
	if nested.Len() == 0 {
		return "''"
	}
	return nested.String()
}

// flatten lists the parts of a word, with the expansions taken out of their double quotes.
// Literal text keeps its quotes, because they decide what a backslash means.
func flatten(word *syntax.Word) []syntax.WordPart {
	var parts []syntax.WordPart
	for _, part := range word.Parts {
		quoted, isQuoted := part.(*syntax.DblQuoted)
		if !isQuoted {
			parts = append(parts, part)
			continue
		}
		for _, inner := range quoted.Parts {
			_, isLiteral := inner.(*syntax.Lit)
			if isLiteral {
				inner = &syntax.DblQuoted{Parts: []syntax.WordPart{inner}}
			}
			parts = append(parts, inner)
		}
	}
	return parts
}

func (f *File) asPiece(part syntax.WordPart, numbers []string) (piece, bool) {
	switch part := part.(type) {
	case *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		literal, err := Environment{}.Expand(&syntax.Word{Parts: []syntax.WordPart{part}})
		return piece{literal: literal}, err == nil
	case *syntax.ArithmExp:
		return piece{number: f.Text(part, part)}, true
	case *syntax.ParamExp:
		return piece{number: f.Text(part, part)}, slices.Contains(numbers, part.Param.Value)
	}
	return piece{}, false
}

// forDoubleQuotes escapes what is special between double quotes.
var forDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

// quotePieces quotes the pieces for the inner shell, and escapes the result for the outer shell.
func quotePieces(pieces []piece) string {
	var text strings.Builder
	needsQuotes := false
	for _, p := range pieces {
		if p.literal != "" && !isPlain(p.literal) {
			needsQuotes = true
		}
		text.WriteString(forDoubleQuotes.Replace(strings.ReplaceAll(p.literal, `'`, `'\''`)))
		text.WriteString(p.number)
	}
	if needsQuotes {
		return "'" + text.String() + "'"
	}
	return text.String()
}
