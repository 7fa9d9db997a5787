package game

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

var sudokuKind = Kind{
	Name: "sudoku", Summary: "fill in the digits", Steps: 100, parse: parseSudoku,
	Rules: "Sudoku: each digit comes once in each row, column and box. Fill one dot. Reply <action>ROW COLUMN DIGIT</action>, counting from 1.",
	Settings: []method.Setting{
		method.Choice("size", []string{"9", "4"}, "the side"), method.Int("blanks", 40, "how many, if the solution stays unique").Min(1).Max(64),
	},
	Drawer: func(v method.Values) (func(*random.Stream) string, error) {
		side, _ := strconv.Atoi(v.String("size"))
		return func(r *random.Stream) string { return drawSudoku(r, side, v.Int("blanks")) }, nil
	},
}

const blank = '.'

type sudoku struct {
	cells, solution []byte
	side            int
}

// candidates has bit d for each digit d that no other cell of the row, column or box holds.
func (s *sudoku) candidates(cell int) uint {
	box := 2 + s.side/9
	row, column, set := cell/s.side, cell%s.side, uint(1)<<(s.side+1)-2
	for i := range s.side {
		for _, other := range [...]int{row*s.side + i, i*s.side + column, (row/box*box+i/box)*s.side + column/box*box + i%box} {
			if other != cell && s.cells[other] != blank {
				set &^= 1 << (s.cells[other] - '0')
			}
		}
	}
	return set
}

// tightest is a blank cell with the fewest candidates, and their number. It is -1 if there is none.
func (s *sudoku) tightest() (cell, fewest int) {
	cell = -1
	for at, mark := range s.cells {
		if mark == blank {
			if count := bits.OnesCount(s.candidates(at)); cell < 0 || count < fewest {
				cell, fewest = at, count
			}
		}
	}
	return cell, fewest
}

// solve counts solutions up to most, and keeps the last. Digits gives the order in which to try them, from 0.
func (s *sudoku) solve(most int, digits func() []int) (found int) {
	cell, _ := s.tightest()
	if cell < 0 {
		s.solution = slices.Clone(s.cells)
		return 1
	}
	allowed := s.candidates(cell)
	for _, digit := range digits() {
		if found < most && allowed>>(digit+1)&1 != 0 {
			s.cells[cell] = byte('1' + digit)
			found += s.solve(most-found, digits)
		}
	}
	s.cells[cell] = blank
	return found
}

func (s *sudoku) unique() bool {
	return s.solve(2, func() []int { return []int{0, 1, 2, 3, 4, 5, 6, 7, 8} }) == 1
}

func drawSudoku(r *random.Stream, side, blanks int) string {
	s := &sudoku{cells: bytes.Repeat([]byte{blank}, side*side), side: side}
	s.solve(1, func() []int { return shuffled(r, side) })
	s.cells = s.solution
	for _, cell := range shuffled(r, side*side) {
		digit := s.cells[cell]
		if s.cells[cell] = blank; !s.unique() {
			s.cells[cell] = digit
		} else if blanks--; blanks == 0 {
			break
		}
	}
	return instanceOf(s.cells, side)
}

func parseSudoku(cells string, side int) (Puzzle, error) {
	s := &sudoku{cells: []byte(cells), side: side}
	sound := (side == 4 || side == 9) && strings.Trim(cells, ".123456789"[:side+1]) == ""
	for cell, mark := range s.cells {
		sound = sound && (mark == blank || s.candidates(cell)>>(mark-'0')&1 != 0)
	}
	if !sound || !s.unique() {
		return nil, errors.New("a Sudoku has 4 or 9 rows of digits and dots, and one solution")
	}
	return s, nil
}

func (s *sudoku) Show() string { return shown(s.cells, s.side) }

func (s *sudoku) read(move string) (cell int, digit byte, ok bool) {
	words := strings.Fields(move)
	if len(words) != 3 || len(words[2]) != 1 {
		return 0, 0, false
	}
	cell, ok = cellOf(words, s.side)
	return cell, words[2][0], ok && s.cells[cell] == blank && words[2][0] >= '1' && int(words[2][0]-'0') <= s.side
}

func (s *sudoku) Moves() (moves []string) {
	for cell, mark := range s.cells {
		for digit := 1; mark == blank && digit <= s.side; digit++ {
			moves = append(moves, fmt.Sprint(cellName(cell, s.side), " ", digit))
		}
	}
	return moves
}

func (s *sudoku) Score(move string) float64 {
	cell, digit, ok := s.read(move)
	if !ok {
		return Invalid
	} else if digit != s.solution[cell] {
		return -1
	}
	switch _, fewest := s.tightest(); bits.OnesCount(s.candidates(cell)) {
	case 1:
		return 2
	case fewest:
		return 1
	}
	return 0.5
}

// Play does not write a wrong digit.
func (s *sudoku) Play(move string) {
	if cell, digit, _ := s.read(move); digit == s.solution[cell] {
		s.cells[cell] = digit
	}
}

func (s *sudoku) Over() (over, won bool) {
	won = bytes.Equal(s.cells, s.solution)
	return won, won
}
