package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A File is parsed source, with the replacements that [File.Edited] will apply.
// Editing the text, and not the tree, keeps the author's comments and line breaks.
type File struct {
	*syntax.File
	source string
	edits  []edit
}

type edit struct {
	start, end uint // the byte offsets of the replaced source
	text       string
}

// Parse reads bash source.
func Parse(source string) (*File, error) {
	tree, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(source), "")
	if err != nil {
		return nil, err
	}
	return &File{File: tree, source: source}, nil
}

// Format indents a script by two spaces, and removes repeated blank lines.
func Format(source string) (string, error) {
	file, err := Parse(source)
	if err != nil {
		return "", err
	}
	var formatted strings.Builder
	err = syntax.NewPrinter(syntax.Indent(2)).Print(&formatted, file.File)
	return formatted.String(), err
}

// Text returns the source from the start of first to the end of last.
func (f *File) Text(first, last syntax.Node) string {
	return f.source[first.Pos().Offset():last.End().Offset()]
}

// Words converts parsed words. A word gets a Value only if it contains no variable or command substitution.
func (f *File) Words(nodes []*syntax.Word) []Word {
	var words []Word
	for _, node := range nodes {
		word := Word{Source: f.Text(node, node)}
		if len(Variables(node)) == 0 {
			word.Value, _ = Environment{}.Expand(node) // A command substitution has no value yet.
		}
		words = append(words, word)
	}
	return words
}

// Lines returns the source of a statement up to the end of its last line, so with any comment that follows it.
func (f *File) Lines(statement *syntax.Stmt) string {
	restOfLine, _, _ := strings.Cut(f.source[statement.End().Offset():], "\n")
	return f.Text(statement, statement) + restOfLine + "\n"
}

// Comment returns the lines of comment above a statement.
func (f *File) Comment(statement *syntax.Stmt) string {
	return f.source[commentStart(statement):statement.Pos().Offset()]
}

// StartsParagraph reports whether a blank line precedes a statement and its comment.
func (f *File) StartsParagraph(statement *syntax.Stmt) bool {
	before := strings.TrimRight(f.source[:commentStart(statement)], " ")
	return strings.HasSuffix(before, "\n\n")
}

func commentStart(statement *syntax.Stmt) uint {
	start := statement.Pos().Offset()
	for _, comment := range statement.Comments {
		start = min(start, comment.Pos().Offset())
	}
	return start
}

// Replace queues an edit that replaces the source from first to last by text. Replacements must not overlap.
func (f *File) Replace(first, last syntax.Node, text string) {
	f.edits = append(f.edits, edit{start: first.Pos().Offset(), end: last.End().Offset(), text: text})
}

// InsertBefore queues an edit that inserts text before a statement and its comment.
func (f *File) InsertBefore(statement *syntax.Stmt, text string) {
	start := commentStart(statement)
	f.edits = append(f.edits, edit{start: start, end: start, text: text})
}

// Edited returns the source with the queued edits applied.
func (f *File) Edited() string {
	slices.SortFunc(f.edits, func(a, b edit) int { return int(a.start) - int(b.start) })
	var edited strings.Builder
	var copied uint
	for _, e := range f.edits {
		edited.WriteString(f.source[copied:e.start])
		edited.WriteString(e.text)
		copied = e.end
	}
	edited.WriteString(f.source[copied:])
	return edited.String()
}

// Call returns the name and the arguments of a simple command. The name is "" for any other command.
func Call(command syntax.Command) (name string, args []*syntax.Word) {
	call, isCall := command.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return "", nil
	}
	return call.Args[0].Lit(), call.Args[1:]
}

// Pipeline returns the commands that a statement joins with pipes, or else the statement alone.
func Pipeline(statement *syntax.Stmt) []*syntax.Stmt {
	pipe, isBinary := statement.Cmd.(*syntax.BinaryCmd)
	if !isBinary || pipe.Op != syntax.Pipe {
		return []*syntax.Stmt{statement}
	}
	return append(Pipeline(pipe.X), Pipeline(pipe.Y)...)
}

// Variables lists the variables that a node reads, in expansions or in arithmetic.
func Variables(node syntax.Node) []string {
	var names []string
	for inner := range syntax.Preorder(node) {
		switch inner := inner.(type) {
		case *syntax.ParamExp:
			names = append(names, inner.Param.Value)
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.CStyleLoop:
			names = append(names, namesInArithmetic(inner)...)
		}
	}
	return names
}

// namesInArithmetic lists the variables that arithmetic reads without a $, as in $((SEED + 1)). The parser treats such
// a name as a literal.
func namesInArithmetic(node syntax.Node) []string {
	var names []string
	for inner := range syntax.Preorder(node) {
		literal, isLiteral := inner.(*syntax.Lit)
		if isLiteral && syntax.ValidName(literal.Value) {
			names = append(names, literal.Value)
		}
	}
	return names
}

// Calls reports whether a node has a simple command of that name.
func Calls(node syntax.Node, name string) bool {
	for inner := range syntax.Preorder(node) {
		call, isCall := inner.(*syntax.CallExpr)
		if isCall && len(call.Args) > 0 && call.Args[0].Lit() == name {
			return true
		}
	}
	return false
}
