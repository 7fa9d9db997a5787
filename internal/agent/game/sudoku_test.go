package game

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// fittingDigits compares a cell with every other one, with none of the oracle's code.
func fittingDigits(cells []byte, side, cell int) []byte {
	box := 2
	if side == 9 {
		box = 3
	}
	digits := []byte("123456789")[:side]
	for other, mark := range cells {
		sameRow := other/side == cell/side
		sameColumn := other%side == cell%side
		sameBox := other/side/box == cell/side/box && other%side/box == cell%side/box
		if sameRow || sameColumn || sameBox {
			digits = slices.DeleteFunc(digits, func(digit byte) bool { return digit == mark })
		}
	}
	return digits
}

func allSolutions(cells []byte, side int) []string {
	cell := slices.Index(cells, blank)
	if cell < 0 {
		return []string{string(cells)}
	}
	var solutions []string
	for _, digit := range fittingDigits(cells, side, cell) {
		cells[cell] = digit
		solutions = append(solutions, allSolutions(cells, side)...)
	}
	cells[cell] = blank
	return solutions
}

// checkSudokuScores tries every digit in every cell, and notes the scores that come up in seen.
func checkSudokuScores(t *testing.T, s *sudoku, seen map[float64]bool) {
	cells := slices.Clone(s.cells)
	solutions := allSolutions(cells, s.side)
	if len(solutions) != 1 {
		t.Fatalf("there are %d solutions of\n%s", len(solutions), s.Show())
	}
	candidates := make([]int, len(cells))
	fewest := s.side
	for cell, mark := range cells {
		if mark == blank {
			candidates[cell] = len(fittingDigits(cells, s.side, cell))
			fewest = min(fewest, candidates[cell])
		}
	}
	for cell, mark := range cells {
		for _, digit := range []byte("123456789")[:s.side] {
			want := 0.5
			switch {
			case mark != blank:
				want = -2
			case solutions[0][cell] != digit:
				want = -1
			case candidates[cell] == 1:
				want = 2
			case candidates[cell] == fewest:
				want = 1
			}
			seen[want] = true
			if s.Score(cellName(cell, s.side)+" "+string(digit)) != want {
				t.Fatalf("%c in cell %d should score %g in\n%s", digit, cell, want, s.Show())
			}
		}
	}
}

func TestSudokusOracleAgreesWithTryingEveryFilling(t *testing.T) {
	// In Arto Inkala's puzzle no cell is forced.
	inkala := func(*random.Stream) string {
		return "8......../..36...../.7..9.2../.5...7.../....457../...1...3./..1....68/..85...1./.9....4.."
	}
	seen := map[float64]bool{}
	check := func(p Puzzle) { checkSudokuScores(t, p.(*sudoku), seen) }
	forEachPosition(t, sudokuKind, 20, (&sudokuGenerator{side: 4, blanks: 12}).Draw, check)
	forEachPosition(t, sudokuKind, 1, (&sudokuGenerator{side: 9, blanks: 40}).Draw, check)
	forEachPosition(t, sudokuKind, 1, inkala, check)
	if len(seen) != 5 {
		t.Errorf("only these scores came up: %v", seen)
	}
}
