package template

import (
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// A Context is a template that is filled from rollouts. Besides a row's own columns, a placeholder may name:
//
//	{right.completion}    a column of a random correct peer, which is another row of the same group
//	{wrong2.reason}       a column of the second wrong peer
//	{solution or answer}  the first of several alternatives that has a value
//
// A paragraph is left out if any of its placeholders comes out empty, as it does when there is no such peer.
type Context struct {
	paragraphs []*Template
}

const (
	paragraphBreak       = "\n\n"
	alternativeSeparator = " or "
)

// ParseContext reads the text of a [Context].
func ParseContext(text string) (*Context, error) {
	if _, err := Parse(text); err != nil {
		return nil, err
	}
	c := &Context{}
	for paragraph := range strings.SplitSeq(text, paragraphBreak) {
		c.paragraphs = append(c.paragraphs, split(paragraph))
	}
	return c, nil
}

// NamesPeers reports whether the context refers to other rows, so that [Context.Fill] needs whole groups.
func (c *Context) NamesPeers() bool {
	for _, paragraph := range c.paragraphs {
		for _, name := range paragraph.Names {
			alternatives := strings.Split(name, alternativeSeparator)
			if slices.ContainsFunc(alternatives, peerReference.MatchString) {
				return true
			}
		}
	}
	return false
}

// Fill returns the context of each row for which wanted is true, or of every row if wanted is nil.
// NoContext marks the rows that get no context: unwanted rows, and rows that have none of the named peers.
func (c *Context) Fill(rows *format.Batch, wanted []bool) (texts []string, noContext []bool, err error) {
	source := &Source{Rows: rows}
	texts = make([]string, rows.Len())
	noContext = make([]bool, rows.Len())
	for i := range texts {
		if wanted != nil && !wanted[i] {
			noContext[i] = true
			continue
		}
		var peers peerUse
		texts[i], err = c.fillRow(source, i, &peers)
		if err != nil {
			return nil, nil, err
		}
		noContext[i] = peers.missed && !peers.found
	}
	return texts, noContext, nil
}

func (c *Context) fillRow(source *Source, row int, peers *peerUse) (string, error) {
	var kept []string
	for _, paragraph := range c.paragraphs {
		text := paragraph.Texts[0]
		complete := true
		for i, name := range paragraph.Names {
			value, err := source.resolve(name, row, peers)
			if err != nil {
				return "", err
			}
			text += value + paragraph.Texts[i+1]
			complete = complete && value != ""
		}
		if complete {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, paragraphBreak), nil
}
