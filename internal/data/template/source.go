package template

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// A Source looks up the placeholders of a [Context] in a batch of rows.
type Source struct {
	Rows *format.Batch

	// The other fields are read from Rows when a placeholder first needs them.
	questions  []string
	groups     []string
	correct    []bool
	judgedRows map[string][]int // the rows of each group that have a value in correct
}

// peerUse records whether any of the peers that a row's placeholders named was found, and whether any was missing.
type peerUse struct {
	found  bool
	missed bool
}

// peerReference captures the three parts of a name such as wrong2.reason. The number is optional.
var peerReference = regexp.MustCompile(`^(right|wrong)([1-9]\d{0,5})?\.(.+)$`)

// Text returns the value of the placeholder name for row i, taken from the first alternative that has a value.
// If no alternative has a value, Text returns "" when a named peer is missing, and otherwise an error.
func (s *Source) Text(name string, i int) (string, error) {
	return s.resolve(name, i, &peerUse{})
}

func (s *Source) resolve(name string, i int, peers *peerUse) (string, error) {
	missedPeer := false
	for column := range strings.SplitSeq(name, alternativeSeparator) {
		row := i
		reference := peerReference.FindStringSubmatch(column)
		if reference != nil {
			wantCorrect := reference[1] == "right"
			rank, _ := strconv.Atoi(reference[2]) // 0 if there is no number
			peer, err := s.findPeer(i, wantCorrect, rank)
			if err != nil {
				return "", err
			}
			if peer < 0 {
				missedPeer = true
				continue
			}
			peers.found = true
			row = peer
			column = reference[3]
		}
		text, found, err := s.cell(column, row)
		if found || err != nil {
			return text, err
		}
	}
	if missedPeer {
		peers.missed = true
		return "", nil
	}
	return "", fmt.Errorf("%s: the row has no %s; add it to the data, or name yours with --column NAME=THEIRS",
		s.Rows.Where(i), name)
}

// cell returns the text of a column, or of a dotted path into one, in row i.
func (s *Source) cell(column string, i int) (text string, found bool, err error) {
	if column != Question {
		const scratchColumn = "\x00value"
		row, _ := s.Rows.Slice(i, i+1).Copy(column, scratchColumn)
		value := row.Value(scratchColumn, 0)
		return AsText(value), value != nil, nil
	}
	if s.questions == nil {
		s.questions, err = Questions(s.Rows)
		if err != nil {
			return "", false, err
		}
	}
	return s.questions[i], true, nil
}

// findPeer returns another row of i's group whose verdict is wantCorrect, or -1 if there is none.
// Rank 1 asks for the first such row, rank 2 for the second, and rank 0 for a random such row.
func (s *Source) findPeer(i int, wantCorrect bool, rank int) (int, error) {
	if s.judgedRows == nil {
		if err := s.readGroups(); err != nil {
			return 0, err
		}
	}
	var peers []int
	for _, row := range s.judgedRows[s.groups[i]] {
		if row != i && s.correct[row] == wantCorrect {
			peers = append(peers, row)
		}
	}
	switch {
	case len(peers) < max(1, rank):
		return -1, nil
	case rank > 0:
		return peers[rank-1], nil
	}
	seed := s.Rows.Value(format.Seed.Name(), i)
	index := s.Rows.Value(format.Index.Name(), i)
	stream := random.New(fmt.Sprint("peer ", seed, " ", index))
	return peers[stream.Below(int64(len(peers)))], nil
}

func (s *Source) readGroups() error {
	groups, groupsErr := format.Groups(s.Rows)
	scan := format.NewScanner(s.Rows)
	correct := format.Correct.RequireNullable(scan)
	if err := cmp.Or(groupsErr, scan.Err()); err != nil {
		return err
	}
	s.groups = groups
	s.correct = correct.Values
	s.judgedRows = map[string][]int{}
	for row, group := range groups {
		if correct.Has(row) {
			s.judgedRows[group] = append(s.judgedRows[group], row)
		}
	}
	return nil
}
