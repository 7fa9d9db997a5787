package game

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

var minesweeperKind = Kind{
	Name: "minesweeper", Summary: "reveal every cell without a mine", Steps: 25, parse: parseMinesweeper,
	Rules: "Minesweeper: a digit counts the mines next to it. Reveal each ? that has none. " +
		"Reply <action>reveal ROW COLUMN</action> or <action>flag ROW COLUMN</action>, counting from 1.",
	Settings: []method.Setting{method.Int("size", 5, "the side").Min(3).Max(widestField), method.Int("mines", 5, "how many").Min(1)},
	Drawer: func(v method.Values) (func(*random.Stream) string, error) {
		side, mines := v.Int("size"), v.Int("mines")
		if mines > side*side-2 {
			return nil, errors.New("that is too many mines for the size")
		}
		return func(r *random.Stream) string { return drawMinesweeper(r, side, mines) }, nil
	},
}

// widestField has a bit for each cell, and counts of layouts that fit an int.
const widestField = 7

type minesweeper struct {
	side                   int
	mines, opened, flagged uint64
	layouts                []int // for each cell, how many that fit the board have a mine there; nil if not yet counted
	total                  int
}

func drawMinesweeper(r *random.Stream, side, mines int) string {
	for {
		cells := bytes.Repeat([]byte{'.'}, side*side)
		for _, cell := range slices.DeleteFunc(shuffled(r, side*side), func(cell int) bool { return cell == centre(side) })[:mines] {
			cells[cell] = '*'
		}
		m, _ := parseMinesweeper(string(cells), side) // it is sound
		if over, _ := m.Over(); !over {
			return instanceOf(cells, side)
		}
	}
}

func centre(side int) int { return side/2*side + side/2 }

func parseMinesweeper(cells string, side int) (Puzzle, error) {
	if side > widestField || strings.Trim(cells, ".*") != "" || cells[centre(side)] != '.' {
		return nil, errors.New("a minefield has at most 7 rows of . and *, and no mine in the centre")
	}
	m := &minesweeper{side: side}
	for cell := range len(cells) {
		if cells[cell] == '*' {
			m.mines |= 1 << cell
		}
	}
	m.open(centre(side))
	return m, nil
}

func (m *minesweeper) around(cell int) (set uint64) {
	for row := max(0, cell/m.side-1); row <= min(m.side-1, cell/m.side+1); row++ {
		for column := max(0, cell%m.side-1); column <= min(m.side-1, cell%m.side+1); column++ {
			set |= 1 << (row*m.side + column)
		}
	}
	return set &^ (1 << cell)
}

func members(set uint64) (cells []int) {
	for ; set != 0; set &= set - 1 {
		cells = append(cells, bits.TrailingZeros64(set))
	}
	return cells
}

func (m *minesweeper) hidden() uint64 { return (1<<(m.side*m.side) - 1) &^ m.opened }

func (m *minesweeper) open(cell int) {
	m.opened, m.layouts = m.opened|1<<cell, nil
	for m.mines&(m.around(cell)|1<<cell) == 0 && m.around(cell)&^m.opened != 0 {
		m.open(bits.TrailingZeros64(m.around(cell) &^ m.opened))
	}
}

// count tries each way to lay mines beside the digits. The rest can lie anywhere else, so those ways are only counted.
func (m *minesweeper) count() {
	var frontier uint64
	for _, cell := range members(m.opened) {
		frontier |= m.around(cell) &^ m.opened
	}
	elsewhere := members(m.hidden() &^ frontier)
	m.layouts, m.total = make([]int, m.side*m.side), 0
	var lay func(laid, undecided uint64, left int)
	lay = func(laid, undecided uint64, left int) {
		for digits := m.opened; digits != 0; digits &= digits - 1 {
			near := m.around(bits.TrailingZeros64(digits))
			if missing := bits.OnesCount64(near&m.mines) - bits.OnesCount64(near&laid); missing < 0 || missing > bits.OnesCount64(near&undecided) {
				return
			}
		}
		if next := undecided & -undecided; next != 0 {
			if lay(laid, undecided^next, left); left > 0 {
				lay(laid|next, undecided^next, left-1)
			}
		} else if left <= len(elsewhere) {
			ways := combin.Binomial(len(elsewhere), left)
			m.total += ways
			for _, cell := range members(laid) {
				m.layouts[cell] += ways
			}
			for _, cell := range elsewhere {
				m.layouts[cell] += ways * left / len(elsewhere)
			}
		}
	}
	lay(0, frontier, bits.OnesCount64(m.mines))
}

func (m *minesweeper) Show() string {
	cells := bytes.Repeat([]byte{'?'}, m.side*m.side)
	for _, cell := range members(m.flagged) {
		cells[cell] = 'F'
	}
	for _, cell := range members(m.opened) {
		cells[cell] = byte('0' + bits.OnesCount64(m.around(cell)&m.mines))
	}
	return shown(cells, m.side) + "\nMines: " + strconv.Itoa(bits.OnesCount64(m.mines))
}

func (m *minesweeper) read(move string) (cell int, flags, ok bool) {
	words := strings.Fields(move)
	if len(words) != 3 || words[0] != "reveal" && words[0] != "flag" {
		return 0, false, false
	}
	cell, ok = cellOf(words[1:], m.side)
	flags = words[0] == "flag"
	return cell, flags, ok && m.opened>>cell&1 == 0 && (!flags || m.flagged>>cell&1 == 0)
}

func (m *minesweeper) Moves() (moves []string) {
	for _, cell := range members(m.hidden()) {
		if moves = append(moves, "reveal "+cellName(cell, m.side)); m.flagged>>cell&1 == 0 {
			moves = append(moves, "flag "+cellName(cell, m.side))
		}
	}
	return moves
}

// Score sees only what the player does, and trusts no flag.
func (m *minesweeper) Score(move string) float64 {
	cell, flags, ok := m.read(move)
	if !ok {
		return Invalid
	} else if m.layouts == nil {
		m.count()
	}
	switch risk := m.layouts[cell]; {
	case flags && risk == m.total:
		return 1
	case flags:
		return -1
	case risk == 0:
		return 2
	case !slices.ContainsFunc(members(m.hidden()), func(other int) bool { return m.layouts[other] < risk }):
		return 1
	}
	return 0
}

func (m *minesweeper) Play(move string) {
	if cell, flags, _ := m.read(move); flags {
		m.flagged |= 1 << cell
	} else {
		m.open(cell)
	}
}

func (m *minesweeper) Over() (over, won bool) {
	won = m.hidden() == m.mines
	return won || m.opened&m.mines != 0, won
}
