package game

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var sudokuKind = Kind{
	Name:    "sudoku",
	Summary: "fill in the digits",
	Rules: "Sudoku: each digit comes once in each row, column and box. Fill one dot. " +
		"Reply <action>ROW COLUMN DIGIT</action>, counting from 1.",
	Turns:        100,
	NewGenerator: func() Generator { return &sudokuGenerator{} },
	parse:        parseSudoku,
}

// The oracle's scores. A cell's candidates are the digits that its row, column and box do not hold yet.
const (
	forcedDigit      = 2   // the cell has one candidate
	constrainedDigit = 1   // no blank cell has fewer candidates
	rightDigit       = 0.5 // any other digit of the solution
	wrongDigit       = -1
)

const blank = '.'

type sudokuGenerator struct {
	size   string
	blanks int

	side int // size, as a number
}

func (g *sudokuGenerator) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&g.size, "size", []string{"9", "4"}, "the number of rows and of columns"),
		method.Int(&g.blanks, "blanks", 40, "the number of blank cells, as far as the solution stays unique").
			Min(1).Max(64),
	}
}

func (g *sudokuGenerator) Init() (err error) {
	g.side, err = strconv.Atoi(g.size)
	return err
}

// Draw fills a board at random, and then blanks up to g.blanks cells, skipping any cell whose removal would allow a
// second solution.
func (g *sudokuGenerator) Draw(r *random.Stream) string {
	s := &sudoku{cells: bytes.Repeat([]byte{blank}, g.side*g.side), side: g.side}
	s.solve(1, func() []int { return permutation(r, g.side) })
	s.cells = s.solution

	blanks := 0
	for _, cell := range permutation(r, len(s.cells)) {
		digit := s.cells[cell]
		s.cells[cell] = blank
		if !s.hasOneSolution() {
			s.cells[cell] = digit
			continue
		}
		blanks++
		if blanks == g.blanks {
			break
		}
	}
	return formatInstance(s.cells, g.side)
}

type sudoku struct {
	side     int
	cells    []byte // the characters 1 to 9, or blank
	solution []byte
}

func parseSudoku(cells string, side int) (Puzzle, error) {
	s := &sudoku{cells: []byte(cells), side: side}
	if !s.followsRules() || !s.hasOneSolution() {
		return nil, errors.New("a Sudoku has 4 or 9 rows of digits and dots, and one solution")
	}
	return s, nil
}

func (s *sudoku) followsRules() bool {
	if s.side != 4 && s.side != 9 {
		return false
	}
	for _, mark := range s.cells {
		if mark != blank && !s.isDigit(mark) {
			return false
		}
	}
	for cell, mark := range s.cells {
		if mark != blank && !s.candidates(cell).has(mark) {
			return false
		}
	}
	return true
}

func (s *sudoku) isDigit(mark byte) bool { return mark >= '1' && int(mark-'0') <= s.side }

// A digitSet has bit 0 for the digit 1, and so on.
type digitSet uint

func (d digitSet) has(digit byte) bool { return d>>(digit-'1')&1 != 0 }

func (d digitSet) size() int { return bits.OnesCount(uint(d)) }

// candidates returns the digits that no other cell of the row, column or box holds.
func (s *sudoku) candidates(cell int) digitSet {
	boxSide := 2
	if s.side == 9 {
		boxSide = 3
	}
	row := cell / s.side
	column := cell % s.side
	boxCorner := row/boxSide*boxSide*s.side + column/boxSide*boxSide

	set := digitSet(1)<<s.side - 1
	for i := range s.side {
		inRow := row*s.side + i
		inColumn := i*s.side + column
		inBox := boxCorner + i/boxSide*s.side + i%boxSide
		for _, other := range [...]int{inRow, inColumn, inBox} {
			if other != cell && s.cells[other] != blank {
				set &^= 1 << (s.cells[other] - '1')
			}
		}
	}
	return set
}

// mostConstrained returns the first blank cell with the fewest candidates, and their number.
// The cell is -1 if the board is full.
func (s *sudoku) mostConstrained() (cell, fewest int) {
	cell = -1
	for at, mark := range s.cells {
		if mark != blank {
			continue
		}
		count := s.candidates(at).size()
		if cell < 0 || count < fewest {
			cell = at
			fewest = count
		}
	}
	return cell, fewest
}

// solve counts solutions up to limit by backtracking, and keeps the last solution in s.solution.
// For each cell, order gives the digits to try, as offsets from the digit 1.
func (s *sudoku) solve(limit int, order func() []int) (found int) {
	cell, _ := s.mostConstrained()
	if cell < 0 {
		s.solution = slices.Clone(s.cells)
		return 1
	}
	candidates := s.candidates(cell)
	for _, offset := range order() {
		digit := byte('1' + offset)
		if found < limit && candidates.has(digit) {
			s.cells[cell] = digit
			found += s.solve(limit-found, order)
		}
	}
	s.cells[cell] = blank
	return found
}

func (s *sudoku) hasOneSolution() bool {
	ascending := []int{0, 1, 2, 3, 4, 5, 6, 7, 8}
	return s.solve(2, func() []int { return ascending }) == 1
}

func (s *sudoku) Show() string { return formatBoard(s.cells, s.side) }

// parseMove reads "ROW COLUMN DIGIT".
func (s *sudoku) parseMove(move string) (cell int, digit byte, legal bool) {
	words := strings.Fields(move)
	if len(words) != 3 || len(words[2]) != 1 {
		return 0, 0, false
	}
	digit = words[2][0]
	cell, onBoard := parseCell(words[0], words[1], s.side)
	return cell, digit, onBoard && s.cells[cell] == blank && s.isDigit(digit)
}

func (s *sudoku) Moves() []string {
	var moves []string
	for cell, mark := range s.cells {
		if mark != blank {
			continue
		}
		for digit := 1; digit <= s.side; digit++ {
			moves = append(moves, fmt.Sprint(cellName(cell, s.side), " ", digit))
		}
	}
	return moves
}

func (s *sudoku) Score(move string) float64 {
	cell, digit, legal := s.parseMove(move)
	if !legal {
		return Invalid
	}
	if digit != s.solution[cell] {
		return wrongDigit
	}
	_, fewest := s.mostConstrained()
	switch s.candidates(cell).size() {
	case 1:
		return forcedDigit
	case fewest:
		return constrainedDigit
	}
	return rightDigit
}

// Play does not write a wrong digit, so the puzzle stays solvable.
func (s *sudoku) Play(move string) {
	cell, digit, _ := s.parseMove(move)
	if digit == s.solution[cell] {
		s.cells[cell] = digit
	}
}

func (s *sudoku) Over() (over, won bool) {
	won = bytes.Equal(s.cells, s.solution)
	return won, won
}
