package game

// TicTacToe is a board of tic-tac-toe. A cell holds X, O, or its own number from 1 to 9 while it is free.
// A move is the number of a free cell, and X moves first.
type TicTacToe [9]byte

// winningLines are the cells of the rows, the columns and the diagonals.
var winningLines = [][3]int{
	{0, 1, 2}, {3, 4, 5}, {6, 7, 8},
	{0, 3, 6}, {1, 4, 7}, {2, 5, 8},
	{0, 4, 8}, {2, 4, 6},
}

// NewTicTacToe returns an empty board.
func NewTicTacToe() TicTacToe { return TicTacToe([]byte("123456789")) }

// Show draws the board for the model.
func (t TicTacToe) Show() string { return formatBoard(t[:], 3) }

// Moves lists the numbers of the free cells.
func (t TicTacToe) Moves() []string {
	var moves []string
	for _, mark := range t {
		if mark != 'X' && mark != 'O' {
			moves = append(moves, string(mark))
		}
	}
	return moves
}

// Next returns the player who is to move, X or O.
func (t TicTacToe) Next() string {
	if len(t.Moves())%2 == 1 {
		return "X"
	}
	return "O"
}

// After returns the board after one of Moves.
func (t TicTacToe) After(move string) TicTacToe {
	t[move[0]-'1'] = t.Next()[0]
	return t
}

// Over reports whether the game has ended. The winner is empty after a draw.
func (t TicTacToe) Over() (over bool, winner string) {
	for _, line := range winningLines {
		mark := t[line[0]]
		if t[line[1]] == mark && t[line[2]] == mark {
			return true, string(mark)
		}
	}
	return len(t.Moves()) == 0, ""
}

// Ask returns the message that asks a player for their first move.
func (t TicTacToe) Ask() string {
	return "You play " + t.Next() + " in tic-tac-toe. Reply <action>N</action> with the number of a free cell.\n" +
		t.Show()
}
