package game

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var minesweeperKind = Kind{
	Name:    "minesweeper",
	Summary: "reveal every cell without a mine",
	Rules: "Minesweeper: a digit counts the mines next to it. Reveal each ? that has none. " +
		"Reply <action>reveal ROW COLUMN</action> or <action>flag ROW COLUMN</action>, counting from 1.",
	Turns:        25,
	NewGenerator: func() Generator { return &minesweeperGenerator{} },
	parse:        parseMinesweeper,
}

// The oracle's scores. A cell's risk is the share of the possible layouts of mines that have a mine in that cell.
const (
	safeReveal       = 2  // the risk is 0
	leastRiskyReveal = 1  // no hidden cell has a lower risk
	riskyReveal      = 0  // any other reveal
	certainFlag      = 1  // the risk is 1
	uncertainFlag    = -1 // any other flag
)

// maxMinefieldSide is small enough that a board fits in a cellSet, and its number of layouts fits in an int.
const maxMinefieldSide = 7

type minesweeperGenerator struct {
	side  int
	mines int
}

func (g *minesweeperGenerator) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&g.side, "size", 5, "the number of rows and of columns").Min(3).Max(maxMinefieldSide),
		method.Int(&g.mines, "mines", 5, "the number of mines").Min(1),
	}
}

func (g *minesweeperGenerator) Init() error {
	// The centre has no mine, and one more cell must be left to reveal.
	if g.mines > g.side*g.side-2 {
		return errors.New("that is too many mines for the size")
	}
	return nil
}

// Draw lays mines until it has a board that is not won by revealing the centre.
func (g *minesweeperGenerator) Draw(r *random.Stream) string {
	isCentre := func(cell int) bool { return cell == centre(g.side) }
	for {
		cells := bytes.Repeat([]byte{'.'}, g.side*g.side)
		candidates := slices.DeleteFunc(permutation(r, len(cells)), isCentre)
		for _, cell := range candidates[:g.mines] {
			cells[cell] = '*'
		}
		over, _ := newMinesweeper(string(cells), g.side).Over()
		if !over {
			return formatInstance(cells, g.side)
		}
	}
}

func centre(side int) int { return side/2*side + side/2 }

type minesweeper struct {
	side                     int
	mines, revealed, flagged cellSet
	layouts                  *layoutCount // counts for the present position; nil until Score needs them
}

func parseMinesweeper(cells string, side int) (Puzzle, error) {
	if side > maxMinefieldSide || strings.Trim(cells, ".*") != "" || cells[centre(side)] != '.' {
		return nil, errors.New("a minefield has at most 7 rows of . and *, and no mine in the centre")
	}
	return newMinesweeper(cells, side), nil
}

// newMinesweeper starts a game by revealing the centre.
func newMinesweeper(cells string, side int) *minesweeper {
	m := &minesweeper{side: side}
	for cell := range len(cells) {
		if cells[cell] == '*' {
			m.mines |= 1 << cell
		}
	}
	m.reveal(centre(side))
	return m
}

func (m *minesweeper) neighbours(cell int) cellSet {
	var set cellSet
	cellRow := cell / m.side
	cellColumn := cell % m.side
	for row := max(0, cellRow-1); row <= min(m.side-1, cellRow+1); row++ {
		for column := max(0, cellColumn-1); column <= min(m.side-1, cellColumn+1); column++ {
			set |= 1 << (row*m.side + column)
		}
	}
	return set &^ (1 << cell)
}

func (m *minesweeper) hidden() cellSet {
	board := cellSet(1)<<(m.side*m.side) - 1
	return board &^ m.revealed
}

// reveal also reveals the cell's neighbours, if its digit is 0.
func (m *minesweeper) reveal(cell int) {
	m.revealed |= 1 << cell
	m.layouts = nil
	neighbours := m.neighbours(cell)
	if m.mines.has(cell) || m.mines&neighbours != 0 {
		return
	}
	for neighbours&^m.revealed != 0 {
		m.reveal((neighbours &^ m.revealed).first())
	}
}

// A layoutCount counts the layouts of mines that agree with the revealed digits.
type layoutCount struct {
	total    int
	withMine []int // for each cell, the number of layouts that have a mine there
}

// countLayouts tries every way to lay mines on the frontier, which is the hidden cells next to a digit.
// The remaining mines can lie anywhere in the interior, so a binomial coefficient counts those ways.
func (m *minesweeper) countLayouts() *layoutCount {
	var frontier cellSet
	for cell := range m.revealed.all {
		frontier |= m.neighbours(cell) &^ m.revealed
	}
	interior := m.hidden() &^ frontier
	count := &layoutCount{withMine: make([]int, m.side*m.side)}

	var search func(laid, undecided cellSet, minesLeft int)
	search = func(laid, undecided cellSet, minesLeft int) {
		if !m.canMatchDigits(laid, undecided) {
			return
		}
		if undecided == 0 {
			count.add(laid, interior, minesLeft)
			return
		}
		next := cellSet(1) << undecided.first()
		search(laid, undecided&^next, minesLeft)
		if minesLeft > 0 {
			search(laid|next, undecided&^next, minesLeft-1)
		}
	}
	search(0, frontier, m.mines.size())
	return count
}

// canMatchDigits reports whether each digit can still be matched, given the laid mines and the cells that are
// undecided.
func (m *minesweeper) canMatchDigits(laid, undecided cellSet) bool {
	for cell := range m.revealed.all {
		neighbours := m.neighbours(cell)
		missing := (neighbours & m.mines).size() - (neighbours & laid).size()
		if missing < 0 || missing > (neighbours&undecided).size() {
			return false
		}
	}
	return true
}

// add counts the layouts that have the laid mines, and the remaining mines anywhere in the interior.
func (c *layoutCount) add(laid, interior cellSet, minesLeft int) {
	if minesLeft > interior.size() {
		return
	}
	ways := combin.Binomial(interior.size(), minesLeft)
	c.total += ways
	for cell := range laid.all {
		c.withMine[cell] += ways
	}
	for cell := range interior.all {
		c.withMine[cell] += ways * minesLeft / interior.size()
	}
}

func (m *minesweeper) Show() string {
	cells := bytes.Repeat([]byte{'?'}, m.side*m.side)
	for cell := range m.flagged.all {
		cells[cell] = 'F'
	}
	for cell := range m.revealed.all {
		cells[cell] = byte('0' + (m.neighbours(cell) & m.mines).size())
	}
	return formatBoard(cells, m.side) + "\nMines: " + strconv.Itoa(m.mines.size())
}

// parseMove reads "reveal ROW COLUMN" or "flag ROW COLUMN".
func (m *minesweeper) parseMove(move string) (cell int, isFlag, legal bool) {
	words := strings.Fields(move)
	if len(words) != 3 || words[0] != "reveal" && words[0] != "flag" {
		return 0, false, false
	}
	isFlag = words[0] == "flag"
	cell, onBoard := parseCell(words[1], words[2], m.side)
	if !onBoard || m.revealed.has(cell) || isFlag && m.flagged.has(cell) {
		return 0, false, false
	}
	return cell, isFlag, true
}

func (m *minesweeper) Moves() []string {
	var moves []string
	for cell := range m.hidden().all {
		moves = append(moves, "reveal "+cellName(cell, m.side))
		if !m.flagged.has(cell) {
			moves = append(moves, "flag "+cellName(cell, m.side))
		}
	}
	return moves
}

// Score uses only what the player can see, so a lucky guess earns nothing. It trusts none of the player's flags.
func (m *minesweeper) Score(move string) float64 {
	cell, isFlag, legal := m.parseMove(move)
	if !legal {
		return Invalid
	}
	if m.layouts == nil {
		m.layouts = m.countLayouts()
	}
	risk := m.layouts.withMine[cell]
	switch {
	case isFlag && risk == m.layouts.total:
		return certainFlag
	case isFlag:
		return uncertainFlag
	case risk == 0:
		return safeReveal
	}
	for other := range m.hidden().all {
		if m.layouts.withMine[other] < risk {
			return riskyReveal
		}
	}
	return leastRiskyReveal
}

func (m *minesweeper) Play(move string) {
	cell, isFlag, _ := m.parseMove(move)
	if isFlag {
		m.flagged |= 1 << cell
		return
	}
	m.reveal(cell)
}

func (m *minesweeper) Over() (over, won bool) {
	won = m.hidden() == m.mines
	lost := m.revealed&m.mines != 0
	return won || lost, won
}
