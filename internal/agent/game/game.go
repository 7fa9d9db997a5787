// Package game has puzzles whose every move an exact oracle can score, and a game for two.
package game

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

// Invalid is the score of a move that cannot be read or made.
const Invalid = -2

// A Puzzle is a position of a game for one.
type Puzzle interface {
	Show() string
	// Moves lists those that are not Invalid.
	Moves() []string
	Score(move string) float64
	// Play takes one of Moves.
	Play(move string)
	Over() (over, won bool)
}

// A Kind is a puzzle's rules.
type Kind struct {
	Name, Summary, Rules string
	Steps                int // that an episode may take
	Settings             []method.Setting
	// Drawer returns a source of instances, which are rows of a board with / between them.
	Drawer func(method.Values) (func(*random.Stream) string, error)
	parse  func(cells string, side int) (Puzzle, error)
}

// Kinds are the puzzles.
var Kinds = []Kind{sokobanKind, sudokuKind, minesweeperKind}

// maxSide keeps the oracles quick.
const maxSide = 9

// Parse reads an instance.
func (k Kind) Parse(instance string) (Puzzle, error) {
	rows := strings.Split(instance, "/")
	for _, row := range rows {
		if len(row) != len(rows) || len(rows) < 2 || len(rows) > maxSide {
			return nil, fmt.Errorf("an instance of %s is a square of 2 to %d rows with / between them, as prompts --task %[1]s makes it, not %.100[3]q", k.Name, maxSide, instance)
		}
	}
	return k.parse(strings.Join(rows, ""), len(rows))
}

// Ask is the request for a move.
func (k Kind) Ask(p Puzzle) string { return k.Rules + "\n" + p.Show() }

// The tags around a move.
const (
	ActionOpen  = "<action>"
	ActionClose = "</action>"
)

// MoveIn is what a reply's last pair of tags holds, in small letters and with single spaces for any punctuation.
func MoveIn(reply string) string {
	end := strings.LastIndex(reply, ActionClose)
	start := strings.LastIndex(reply[:max(0, end)], ActionOpen)
	if start < 0 {
		return ""
	}
	words := strings.FieldsFunc(reply[start+len(ActionOpen):end], func(r rune) bool { return strings.ContainsRune(" \t\r\n,()", r) })
	return strings.ToLower(strings.Join(words, " "))
}

// cellOf reads "ROW COLUMN", which count from 1.
func cellOf(words []string, side int) (cell int, ok bool) {
	row, rowErr := strconv.Atoi(words[0])
	column, columnErr := strconv.Atoi(words[1])
	return (row-1)*side + column - 1, rowErr == nil && columnErr == nil && min(row, column) >= 1 && max(row, column) <= side
}

func cellName(cell, side int) string { return fmt.Sprint(cell/side+1, " ", cell%side+1) }

func joinRows(cells []byte, side int, between, betweenRows string) string {
	var rows []string
	for ; len(cells) > 0; cells = cells[side:] {
		rows = append(rows, strings.Join(strings.Split(string(cells[:side]), ""), between))
	}
	return strings.Join(rows, betweenRows)
}

func instanceOf(cells []byte, side int) string { return joinRows(cells, side, "", "/") }

// shown has spaces, so that each cell is a token.
func shown(cells []byte, side int) string { return joinRows(cells, side, " ", "\n") }

func shuffled(r *random.Stream, n int) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	random.Shuffle(r, places)
	return places
}
