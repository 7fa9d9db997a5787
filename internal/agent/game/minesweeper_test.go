package game

import (
	"strings"
	"testing"
)

func isRevealed(mark string) bool { return mark != "?" && mark != "F" }

// agreesWithBoard checks a layout of mines against the drawn board, with none of the oracle's code.
func agreesWithBoard(layout cellSet, board []string, side int) bool {
	for cell, mark := range board {
		if !isRevealed(mark) {
			continue
		}
		near := 0
		for mine := range layout.all {
			rows := mine/side - cell/side
			columns := mine%side - cell%side
			if rows*rows <= 1 && columns*columns <= 1 {
				near++
			}
		}
		if layout.has(cell) || mark[0] != byte('0'+near) {
			return false
		}
	}
	return true
}

// nextLayout returns the next larger number that has as many bits set.
func nextLayout(layout cellSet) cellSet {
	raised := layout + layout&-layout
	return raised | (raised^layout)>>(layout.first()+2)
}

// checkMinesweeperScores tries both moves on every cell, and notes the scores that come up in seen.
func checkMinesweeperScores(t *testing.T, p Puzzle, side, mines int, seen map[float64]bool) {
	board := strings.Fields(p.Show())[:side*side]
	withMine := make([]int, len(board))
	total := 0
	for layout := cellSet(1)<<mines - 1; layout < 1<<len(board); layout = nextLayout(layout) {
		if agreesWithBoard(layout, board, side) {
			total++
			for cell := range layout.all {
				withMine[cell]++
			}
		}
	}
	least := total
	for cell, mark := range board {
		if !isRevealed(mark) {
			least = min(least, withMine[cell])
		}
	}
	for cell, mark := range board {
		reveal := 0.0
		switch {
		case isRevealed(mark):
			reveal = -2
		case withMine[cell] == 0:
			reveal = 2
		case withMine[cell] == least:
			reveal = 1
		}
		flag := -1.0
		switch {
		case mark != "?":
			flag = -2
		case withMine[cell] == total:
			flag = 1
		}
		seen[reveal] = true
		seen[flag] = true
		name := cellName(cell, side)
		if p.Score("reveal "+name) != reveal || p.Score("flag "+name) != flag {
			t.Fatalf("cell %d should score %g if revealed and %g if flagged in\n%s", cell, reveal, flag, p.Show())
		}
	}
}

func TestMinesweepersOracleAgreesWithTryingEveryLayout(t *testing.T) {
	seen := map[float64]bool{}
	for _, c := range []struct{ side, mines, games int }{{3, 2, 10}, {4, 4, 10}, {5, 5, 2}} {
		generator := &minesweeperGenerator{side: c.side, mines: c.mines}
		forEachPosition(t, minesweeperKind, c.games, generator.Draw, func(p Puzzle) {
			checkMinesweeperScores(t, p, c.side, c.mines, seen)
		})
	}
	if len(seen) != 5 {
		t.Errorf("only these scores came up: %v", seen)
	}
}
