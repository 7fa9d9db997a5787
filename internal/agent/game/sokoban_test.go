package game

import (
	"strings"
	"testing"
)

// boardAfter makes a move on the drawn board, with none of the oracle's code. It returns "" for an illegal move.
func boardAfter(board string, side, direction int) string {
	cells := []byte(board)
	// replace changes a cell's mark from one in from to the one at the same place in to.
	replace := func(cell int, from, to string) bool {
		i := strings.IndexByte(from, cells[cell])
		if i >= 0 {
			cells[cell] = to[i]
		}
		return i >= 0
	}
	step := []int{up: -side, down: side, left: -1, right: 1}[direction]
	player := strings.IndexAny(board, "P+")
	pushesBox := replace(player+step, "B*", ".G")
	if pushesBox && !replace(player+2*step, ".G", "B*") {
		return ""
	}
	if !replace(player+step, ".G", "P+") {
		return ""
	}
	replace(player, "P+", ".G")
	return string(cells)
}

// shortestSolution searches forwards. Without a solution it returns -2, which is no other length less one.
func shortestSolution(start string, side int) int {
	distance := map[string]int{start: 0}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		board := queue[0]
		if !strings.Contains(board, "B") {
			return distance[board]
		}
		for direction := range directionNames {
			next := boardAfter(board, side, direction)
			_, seen := distance[next]
			if next != "" && !seen {
				distance[next] = distance[board] + 1
				queue = append(queue, next)
			}
		}
	}
	return -2
}

func TestSokobansOracleAgreesWithASearchOfTheDrawnBoard(t *testing.T) {
	for _, c := range []struct{ side, boxes, games int }{{5, 1, 30}, {6, 2, 12}, {9, 1, 4}, {7, 3, 1}} {
		generator := &sokobanGenerator{side: c.side, boxes: c.boxes, maxMoves: 14}
		forEachPosition(t, sokobanKind, c.games, generator.Draw, func(p Puzzle) {
			board := string(p.(*sokoban).cells())
			movesLeft := shortestSolution(board, c.side)
			for direction, move := range directionNames {
				next := boardAfter(board, c.side, direction)
				want := 0.0
				switch {
				case next == "":
					want = Invalid
				case shortestSolution(next, c.side) == movesLeft-1:
					want = 2
				}
				got := p.Score(move)
				if got != want {
					t.Fatalf("%s scores %g, not %g, in\n%s", move, got, want, p.Show())
				}
			}
		})
	}
}
