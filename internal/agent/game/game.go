// Package game has the rules of the built-in games: three puzzles whose every move an exact oracle can score,
// and tic-tac-toe for two players. Package env makes environments of them, and package task draws their boards.
package game

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Invalid is the score of a move that cannot be read or is against the rules.
const Invalid = -2

// A Puzzle is the present position of a game for one player.
type Puzzle interface {
	// Show draws the position for the model.
	Show() string
	// Moves lists the moves whose score is not Invalid.
	Moves() []string
	// Score is the oracle's reward for a move. It leaves the position as it is.
	Score(move string) float64
	// Play makes one of Moves.
	Play(move string)
	// Over reports whether the game has ended, and whether it was won.
	Over() (over, won bool)
}

// A Generator draws random instances of a puzzle. Its settings are those of the task that has the puzzle's name.
type Generator interface {
	method.Configurable
	method.Initializer
	// Draw returns an instance: the rows of a board, with / between them.
	Draw(r *random.Stream) string
}

// A Kind describes one of the puzzles.
type Kind struct {
	Name    string
	Summary string // one line, for --list
	Rules   string // what the model is told
	Turns   int    // the default limit on the turns of an episode
	// NewGenerator returns a generator whose settings have yet to be filled in.
	NewGenerator func() Generator

	// parse takes the cells of a square board, one row after another.
	parse func(cells string, side int) (Puzzle, error)
}

// Kinds lists the puzzles. Each becomes a task and an environment.
var Kinds = []Kind{
	sokobanKind,
	sudokuKind,
	minesweeperKind,
}

const (
	minSide = 2
	maxSide = 9 // the oracles would be slow on larger boards
)

// Parse reads an instance, as a [Generator] draws it.
func (k Kind) Parse(instance string) (Puzzle, error) {
	rows := strings.Split(instance, "/")
	side := len(rows)
	for _, row := range rows {
		if len(row) != side || side < minSide || side > maxSide {
			return nil, fmt.Errorf("an instance of %s is a square of %d to %d rows with / between them, "+
				"as prompts --task %s makes it, not %.100q", k.Name, minSide, maxSide, k.Name, instance)
		}
	}
	return k.parse(strings.Join(rows, ""), side)
}

// Ask returns the message that asks for a move: the rules, and then the position.
func (k Kind) Ask(p Puzzle) string { return k.Rules + "\n" + p.Show() }

// The model writes its move between these tags.
const (
	ActionOpen  = "<action>"
	ActionClose = "</action>"
)

// MoveIn returns the move in the last pair of action tags of a reply, or "" if there is none.
// The move is in lower case, with one space between its words, so "Reveal (1,2)" becomes "reveal 1 2".
func MoveIn(reply string) string {
	end := strings.LastIndex(reply, ActionClose)
	start := strings.LastIndex(reply[:max(0, end)], ActionOpen)
	if start < 0 {
		return ""
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n,()", r) }
	words := strings.FieldsFunc(reply[start+len(ActionOpen):end], isSeparator)
	return strings.ToLower(strings.Join(words, " "))
}
