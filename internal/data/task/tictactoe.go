package task

import (
	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var ticTacToeTask = newEntry("tic-tac-toe", "a game after up to three random moves",
	func() generator { return generatorFunc(drawOpening) })

// drawOpening returns a position whose instance is the moves that led to it.
func drawOpening(r *random.Stream) problem {
	const maxMoves = 3
	board := game.NewTicTacToe()
	moves := ""
	for range r.Below(maxMoves + 1) {
		move := oneOf(r, board.Moves()...)
		board = board.After(move)
		moves += move
	}
	return gameProblem(board.Ask(), moves)
}
