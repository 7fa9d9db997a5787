package template

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Context is a template for rollouts. Besides a row's own columns it may name those of the others
// in its group, as {right.completion} or {wrong2.reason}, and alternatives, as {solution or answer}.
// A paragraph is left out if it names a peer that the row lacks, or an empty text.
type Context struct{ paragraphs []*Template }

const paragraphBreak = "\n\n"

// ParseContext reads a context's template.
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

// NamesPeers reports whether the context needs whole groups.
func (c *Context) NamesPeers() bool {
	for _, paragraph := range c.paragraphs {
		for _, name := range paragraph.Names {
			if slices.ContainsFunc(strings.Split(name, " or "), peerName.MatchString) {
				return true
			}
		}
	}
	return false
}

// Fill gives the context of each wanted row; nil wants all. A row has none if the template names
// peers and the row has none of them.
func (c *Context) Fill(rows *format.Batch, wanted []bool) (texts []string, none []bool, err error) {
	source := &Source{Rows: rows}
	texts, none = make([]string, rows.Len()), make([]bool, rows.Len())
	for i := range texts {
		if none[i] = wanted != nil && !wanted[i]; none[i] {
			continue
		}
		var kept []string
		source.foundPeer, source.missedPeer = false, false
		for _, paragraph := range c.paragraphs {
			text, whole := paragraph.Texts[0], true
			for at, name := range paragraph.Names {
				value, err := source.Text(name, i)
				if err != nil {
					return nil, nil, err
				}
				text, whole = text+value+paragraph.Texts[at+1], whole && value != ""
			}
			if whole {
				kept = append(kept, text)
			}
		}
		texts[i], none[i] = strings.Join(kept, paragraphBreak), source.missedPeer && !source.foundPeer
	}
	return texts, none, nil
}

// A Source gives the values of names.
type Source struct {
	Rows *format.Batch

	questions             []string
	groups                []string
	members               map[string][]int // the rows with a verdict, by group
	correct               []bool
	foundPeer, missedPeer bool
}

var peerName = regexp.MustCompile(`^(right|wrong)([1-9]\d{0,5})?\.(.+)$`)

// Text is the first of name's alternatives that has a value for row i. If none has, that is an
// error, unless one of them is a peer's.
func (s *Source) Text(name string, i int) (string, error) {
	missed := false
	for column := range strings.SplitSeq(name, " or ") {
		row := i
		if peer := peerName.FindStringSubmatch(column); peer != nil {
			place, _ := strconv.Atoi(peer[2]) // 0 if there is none
			var err error
			if row, err = s.peer(i, peer[1] == "right", place); err != nil {
				return "", err
			} else if row < 0 {
				missed = true
				continue
			}
			column, s.foundPeer = peer[3], true
		}
		if text, found, err := s.cell(column, row); found || err != nil {
			return text, err
		}
	}
	if s.missedPeer = s.missedPeer || missed; missed {
		return "", nil
	}
	return "", fmt.Errorf("%s: the row has no %s; add it to the data, or name yours with --column NAME=THEIRS", s.Rows.Where(i), name)
}

func (s *Source) cell(column string, i int) (text string, found bool, err error) {
	if column == Question {
		if s.questions == nil {
			if s.questions, err = Questions(s.Rows); err != nil {
				return "", false, err
			}
		}
		return s.questions[i], true, nil
	}
	const copied = "\x00value"
	row, _ := s.Rows.Slice(i, i+1).Copy(column, copied)
	value := row.Value(copied, 0)
	return AsText(value), value != nil, nil
}

// peer is the place-th other row of i's group with this verdict, a random one for place 0, or -1.
func (s *Source) peer(i int, correct bool, place int) (int, error) {
	if s.members == nil {
		groups, groupsErr := format.Groups(s.Rows)
		verdicts, none, verdictsErr := format.Correct.Nullable(s.Rows)
		if err := cmp.Or(groupsErr, verdictsErr); err != nil {
			return 0, err
		}
		s.groups, s.correct, s.members = groups, verdicts, map[string][]int{}
		for row, group := range groups {
			if !none[row] {
				s.members[group] = append(s.members[group], row)
			}
		}
	}
	peers := slices.DeleteFunc(slices.Clone(s.members[s.groups[i]]), func(row int) bool { return row == i || s.correct[row] != correct })
	if len(peers) < max(1, place) {
		return -1, nil
	} else if place > 0 {
		return peers[place-1], nil
	}
	stream := random.New(fmt.Sprint("peer ", s.Rows.Value(format.Seed.Name(), i), " ", s.Rows.Value(format.Index.Name(), i)))
	return peers[stream.Below(int64(len(peers)))], nil
}

// AsText writes a number without a needless fraction or exponent, and a list or an object as JSON.
func AsText(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return string(format.AppendJSON(nil, v))
}
