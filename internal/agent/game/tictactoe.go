package game

import (
	"strconv"
	"strings"
)

// TicTacToe is a board whose free cells hold their numbers. X begins.
type TicTacToe [9]byte

// NewTicTacToe returns an empty board.
func NewTicTacToe() TicTacToe { return TicTacToe([]byte("123456789")) }

// Show draws the board.
func (t TicTacToe) Show() string { return shown(t[:], 3) }

// Moves lists the free cells.
func (t TicTacToe) Moves() (moves []string) {
	for cell, mark := range t {
		if mark <= '9' {
			moves = append(moves, strconv.Itoa(cell+1))
		}
	}
	return moves
}

// Next is X or O.
func (t TicTacToe) Next() string { return []string{"O", "X"}[len(t.Moves())%2] }

// After takes one of Moves.
func (t TicTacToe) After(move string) TicTacToe {
	t[move[0]-'1'] = t.Next()[0]
	return t
}

// Over says whether the game is, and who won, if either.
func (t TicTacToe) Over() (over bool, winner string) {
	for line := range strings.FieldsSeq("012 345 678 036 147 258 048 246") {
		if mark := t[line[0]-'0']; t[line[1]-'0'] == mark && t[line[2]-'0'] == mark {
			return true, string(mark)
		}
	}
	return t.Moves() == nil, ""
}

// Ask is the request for a player's first move.
func (t TicTacToe) Ask() string {
	return "You play " + t.Next() + " in tic-tac-toe. Reply <action>N</action> with the number of a free cell.\n" + t.Show()
}
