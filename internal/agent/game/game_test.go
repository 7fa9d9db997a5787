package game

import (
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// walk shows check each position of some games, whose moves are random but mostly good.
func walk(t *testing.T, kind Kind, games int, draw func(*random.Stream) string, check func(Puzzle)) {
	t.Helper()
	r := random.New(kind.Name)
	for range games {
		p, err := kind.Parse(draw(r))
		if err != nil {
			t.Fatal(err)
		} else if over, _ := p.Over(); over {
			t.Fatalf("it starts as\n%s", p.Show())
		}
		for over := false; !over; over, _ = p.Over() {
			check(p)
			moves := p.Moves()
			if r.Below(4) > 0 {
				moves = slices.DeleteFunc(moves, func(move string) bool { return p.Score(move) <= 0 })
			}
			p.Play(moves[r.Below(int64(len(moves)))])
		}
	}
}

// pushed works on the drawn board, and returns "" for a move that cannot be made.
func pushed(board string, side, direction int) string {
	cells, step := []byte(board), []int{-side, side, -1, 1}[direction]
	at := strings.IndexAny(board, "P+")
	swap := func(cell int, from, to string) bool {
		i := strings.IndexByte(from, cells[cell])
		if i >= 0 {
			cells[cell] = to[i]
		}
		return i >= 0
	}
	if swap(at+step, "B*", ".G") && !swap(at+2*step, ".G", "B*") || !swap(at+step, ".G", "P+") {
		return ""
	}
	swap(at, "P+", ".G")
	return string(cells)
}

func shortest(board string, side int) int {
	distance := map[string]int{"": 0, board: 0}
	for queue := []string{board}; len(queue) > 0; queue = queue[1:] {
		if !strings.Contains(queue[0], "B") {
			return distance[queue[0]]
		}
		for direction := range 4 {
			next := pushed(queue[0], side, direction)
			if _, seen := distance[next]; !seen {
				distance[next], queue = distance[queue[0]]+1, append(queue, next)
			}
		}
	}
	return -2
}

func TestSokobanAgainstASearchOfTheDrawnBoard(t *testing.T) {
	for _, c := range [][3]int{{5, 1, 30}, {6, 2, 12}, {9, 1, 4}, {7, 3, 1}} {
		side := c[0]
		walk(t, sokobanKind, c[2], func(r *random.Stream) string { return drawSokoban(r, side, c[1], 14) }, func(p Puzzle) {
			board := string(p.(*sokoban).cells())
			left := shortest(board, side)
			for direction, move := range directions {
				want, next := 0.0, pushed(board, side, direction)
				if next == "" {
					want = Invalid
				} else if shortest(next, side) == left-1 {
					want = 2
				}
				if got := p.Score(move); got != want {
					t.Fatalf("%s scores %g, not %g, in\n%s", move, got, want, p.Show())
				}
			}
		})
	}
}

// fits looks at every other cell.
func fits(cells []byte, side, cell int, digit byte) bool {
	box := map[int]int{4: 2, 9: 3}[side]
	for other, mark := range cells {
		r, c, row, column := other/side, other%side, cell/side, cell%side
		if mark == digit && (r == row || c == column || r/box == row/box && c/box == column/box) {
			return false
		}
	}
	return true
}

func solutions(cells []byte, side int) (all []string) {
	cell := slices.Index(cells, blank)
	if cell < 0 {
		return []string{string(cells)}
	}
	for digit := byte('1'); int(digit-'0') <= side; digit++ {
		if fits(cells, side, cell, digit) {
			cells[cell] = digit
			all, cells[cell] = append(all, solutions(cells, side)...), blank
		}
	}
	return all
}

func TestSudokuAgainstEveryFilling(t *testing.T) {
	seen := map[float64]bool{}
	for _, c := range [][3]int{{4, 12, 20}, {9, 40, 1}, {9, 0, 1}} {
		side := c[0]
		draw := func(r *random.Stream) string { return drawSudoku(r, side, c[1]) }
		if c[1] == 0 { // Arto Inkala's, in which no cell is forced
			draw = func(*random.Stream) string {
				return "8......../..36...../.7..9.2../.5...7.../....457../...1...3./..1....68/..85...1./.9....4.."
			}
		}
		walk(t, sudokuKind, c[2], draw, func(p Puzzle) {
			cells := slices.Clone(p.(*sudoku).cells)
			all, counts, fewest := solutions(cells, side), map[int]int{}, side
			for cell, mark := range cells {
				for digit := range side {
					if mark == blank && fits(cells, side, cell, byte('1'+digit)) {
						counts[cell]++
					}
				}
				if mark == blank {
					fewest = min(fewest, counts[cell])
				}
			}
			for i := range len(cells) * side {
				cell, digit, want := i/side, byte('1'+i%side), 0.5
				switch {
				case cells[cell] != blank:
					want = -2
				case all[0][cell] != digit:
					want = -1
				case counts[cell] == 1:
					want = 2
				case counts[cell] == fewest:
					want = 1
				}
				if seen[want] = true; len(all) != 1 || p.Score(cellName(cell, side)+" "+string(digit)) != want {
					t.Fatalf("%c at %d should score %g, with %d solutions, in\n%s", digit, cell, want, len(all), p.Show())
				}
			}
		})
	}
	if len(seen) != 5 {
		t.Errorf("only these scores came up: %v", seen)
	}
}

func TestMinesweeperAgainstEveryLayout(t *testing.T) {
	seen := map[float64]bool{}
	for _, c := range [][3]int{{3, 2, 10}, {4, 4, 10}, {5, 5, 2}} {
		side, mines := c[0], c[1]
		walk(t, minesweeperKind, c[2], func(r *random.Stream) string { return drawMinesweeper(r, side, mines) }, func(p Puzzle) {
			board, risk, total := strings.Fields(p.Show())[:side*side], make([]int, side*side), 0
			for layout := uint(1)<<mines - 1; layout < 1<<(side*side); {
				fits := true
				for cell := 0; cell < len(board) && fits; cell++ {
					near := 0
					for _, mine := range members(uint64(layout)) {
						if down, across := mine/side-cell/side, mine%side-cell%side; down*down <= 1 && across*across <= 1 {
							near++
						}
					}
					fits = board[cell] > "9" || layout>>cell&1 == 0 && board[cell][0] == byte('0'+near)
				}
				for cell := 0; cell < len(board) && fits; cell++ {
					risk[cell] += int(layout >> cell & 1)
				}
				if fits {
					total++
				}
				raised := layout + layout&-layout // the next number with as many bits
				layout = raised | (raised^layout)>>(bits.TrailingZeros(layout)+2)
			}
			least := total
			for cell, mark := range board {
				if mark > "9" {
					least = min(least, risk[cell])
				}
			}
			for cell, mark := range board {
				reveal, flag := map[int]float64{least: 1}[risk[cell]], map[bool]float64{true: 1, false: -1}[risk[cell] == total]
				if risk[cell] == 0 {
					reveal = 2
				}
				if mark <= "9" {
					reveal, flag = -2, -2
				} else if mark == "F" {
					flag = -2
				}
				if seen[reveal], seen[flag] = true, true; p.Score("reveal "+cellName(cell, side)) != reveal || p.Score("flag "+cellName(cell, side)) != flag {
					t.Fatalf("cell %d should score %g and %g in\n%s", cell, reveal, flag, p.Show())
				}
			}
		})
	}
	if len(seen) != 5 {
		t.Errorf("only these scores came up: %v", seen)
	}
}

// These are the well-known numbers of games.
func TestTicTacToeHasItsGames(t *testing.T) {
	ends := map[string]int{}
	var play func(TicTacToe)
	play = func(board TicTacToe) {
		if over, winner := board.Over(); over {
			ends[winner]++
			return
		}
		for _, move := range board.Moves() {
			play(board.After(move))
		}
	}
	if play(NewTicTacToe()); ends["X"] != 131184 || ends["O"] != 77904 || ends[""] != 46080 {
		t.Errorf("got %v", ends)
	}
}

func TestOnlyTheLastActionCounts(t *testing.T) {
	for reply, want := range map[string]string{
		"<action>up</action> no, <action> Reveal (1,2) </action>": "reveal 1 2", "<action>up": "", "up</action>": "", "<action><action>up</action>": "up",
	} {
		if got := MoveIn(reply); got != want {
			t.Errorf("%q has the move %q", reply, got)
		}
	}
}

func TestBadInstancesAreRefused(t *testing.T) {
	for _, kind := range Kinds {
		for _, instance := range []string{"", "../.", "é/é", "xxx/xxx/xxx", "1111/..../..../....", "...../...../..*../...../.....", "#####/#PB.#/#...#/#...#/#####"} {
			if _, err := kind.Parse(instance); err == nil {
				t.Errorf("%s takes %q", kind.Name, instance)
			}
		}
	}
}
