package game

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var sokobanKind = Kind{
	Name:         "sokoban",
	Summary:      "push each box onto a goal",
	Rules:        "You (P) push each box (B) onto a goal (G). Reply <action>up</action>, or down, left or right.",
	Turns:        36,
	NewGenerator: func() Generator { return &sokobanGenerator{} },
	parse:        parseSokoban,
}

// The oracle's scores.
const (
	shortestPathMove = 2 // the move begins a shortest solution
	detourMove       = 0 // any other legal move
)

// The oracle keeps every solvable position in memory, and these limits bound their number.
const (
	maxBoxes     = 8
	maxPositions = 2e6
)

func tooManyPositions(floorCells, boxes int) bool {
	return boxes > maxBoxes || floorCells*combin.Binomial(floorCells, boxes) > maxPositions
}

type sokobanGenerator struct {
	side     int
	boxes    int
	maxMoves int
}

func (g *sokobanGenerator) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&g.side, "size", 7, "the number of rows and of columns, with the outer walls").Min(5).Max(maxSide),
		method.Int(&g.boxes, "boxes", 3, "the number of boxes").Min(1).Max(6),
		method.Int(&g.maxMoves, "moves", 24, "the most moves that a shortest solution takes").Min(1),
	}
}

func (g *sokobanGenerator) Init() error {
	const cellsPerBox = 4
	floorCells := (g.side - 2) * (g.side - 2)
	if g.boxes > floorCells/cellsPerBox || tooManyPositions(floorCells, g.boxes) {
		return errors.New("that is too many boxes for the size")
	}
	return nil
}

// Draw places walls and goals at random, and picks one of the positions that can be solved within g.maxMoves.
// No box starts on a goal, unless g.maxMoves is too small to push every box.
func (g *sokobanGenerator) Draw(r *random.Stream) string {
	const movesPerBox = 6
	minMisplaced := min(g.boxes, (g.maxMoves+movesPerBox-1)/movesPerBox)
	for {
		s := g.drawRoom(r)
		tooEasy := func(p position) bool { return (p.boxes &^ s.goals).size() < minMisplaced }
		starts := slices.DeleteFunc(s.solve(g.maxMoves), tooEasy)
		if len(starts) > 0 {
			s.position = starts[r.Below(int64(len(starts)))]
			return formatInstance(s.cells(), g.side)
		}
	}
}

// drawRoom returns a board with a floor and goals, and as yet no player or boxes.
func (g *sokobanGenerator) drawRoom(r *random.Stream) *sokoban {
	const cellsPerWall = 6 // at most a sixth of the room becomes wall
	isOuterWall := func(cell int) bool { return floorBit(cell, g.side) == 0 }
	inside := slices.DeleteFunc(permutation(r, g.side*g.side), isOuterWall)
	walls := r.Below(int64(len(inside)/cellsPerWall + 1))

	s := &sokoban{side: g.side}
	for i, cell := range inside[walls:] {
		s.floor |= floorBit(cell, g.side)
		if i < g.boxes {
			s.goals |= floorBit(cell, g.side)
		}
	}
	return s
}

// bitsPerRow is the width of a row in Sokoban's cell sets, which leave out the outer walls.
// A row has at most seven cells, so a step off one side never lands on the other.
const bitsPerRow = 8

// floorBit returns the set that holds one cell of the board. It is empty for a cell of the outer walls.
func floorBit(cell, side int) cellSet {
	row := cell / side
	column := cell % side
	if min(row, column) == 0 || max(row, column) == side-1 {
		return 0
	}
	return 1 << ((row-1)*bitsPerRow + column - 1)
}

// The directions, as indices of directionNames.
const (
	up = iota
	down
	left
	right
)

var directionNames = []string{"up", "down", "left", "right"}

func opposite(direction int) int { return direction ^ 1 }

// shift moves every cell of a set by one step.
func shift(cells cellSet, direction int) cellSet {
	switch direction {
	case up:
		return cells >> bitsPerRow
	case down:
		return cells << bitsPerRow
	case left:
		return cells >> 1
	}
	return cells << 1
}

// A position is the part of a board that moves change.
type position struct {
	player cellSet // a set of exactly one cell
	boxes  cellSet
}

type sokoban struct {
	position
	side         int
	floor, goals cellSet
	distance     map[position]int // the length of a shortest solution, for each solvable position
}

// floorMarks are an empty cell, the player, a box, a goal, a box on a goal, and the player on a goal.
const floorMarks = ".PBG*+"

func parseSokoban(cells string, side int) (Puzzle, error) {
	for cell, mark := range []byte(cells) {
		isFloor := floorBit(cell, side) != 0 && strings.IndexByte(floorMarks, mark) >= 0
		if mark != '#' && !isFloor {
			return nil, errors.New("a Sokoban board has # all around, and . P B G inside, " +
				"with * for a box and + for the player on a goal")
		}
	}
	marked := func(marks string) (set cellSet) {
		for cell := range len(cells) {
			if strings.IndexByte(marks, cells[cell]) >= 0 {
				set |= floorBit(cell, side)
			}
		}
		return set
	}
	s := &sokoban{
		position: position{player: marked("P+"), boxes: marked("B*")},
		side:     side,
		floor:    marked(floorMarks),
		goals:    marked("G*+"),
	}
	if s.player.size() != 1 || s.boxes.size() != s.goals.size() || tooManyPositions(s.floor.size(), s.boxes.size()) {
		return nil, errors.New("a Sokoban board has one player, a goal for each box, and at most 2 million positions")
	}
	return s, nil
}

// solve fills in s.distance by a breadth-first search backwards from the solved positions.
// It returns the positions that are at most maxMoves from a solved position, nearest first.
func (s *sokoban) solve(maxMoves int) []position {
	var found []position
	s.distance = map[position]int{}
	visit := func(p position, distance int) {
		_, seen := s.distance[p]
		if !seen && distance <= maxMoves {
			s.distance[p] = distance
			found = append(found, p)
		}
	}
	for cell := range (s.floor &^ s.goals).all {
		visit(position{player: 1 << cell, boxes: s.goals}, 0)
	}
	for i := 0; i < len(found); i++ {
		p := found[i]
		distance := s.distance[p] + 1
		for direction := range directionNames {
			cameFrom := shift(p.player, opposite(direction)) & s.floor &^ p.boxes
			if cameFrom == 0 {
				continue
			}
			visit(position{player: cameFrom, boxes: p.boxes}, distance)
			// If a box lies ahead, the player may have pushed it there from the cell that they now stand on.
			pushed := shift(p.player, direction) & p.boxes
			if pushed != 0 {
				visit(position{player: cameFrom, boxes: p.boxes&^pushed | p.player}, distance)
			}
		}
	}
	return found
}

// movesLeft returns the length of a shortest solution, or -1 if there is none.
func (s *sokoban) movesLeft(p position) int {
	if s.distance == nil {
		s.solve(math.MaxInt)
	}
	distance, solvable := s.distance[p]
	if !solvable {
		return -1
	}
	return distance
}

// cells returns the board's marks, one row after another.
func (s *sokoban) cells() []byte {
	cells := make([]byte, s.side*s.side)
	for cell := range cells {
		cells[cell] = s.mark(floorBit(cell, s.side))
	}
	return cells
}

func (s *sokoban) mark(cell cellSet) byte {
	isGoal := cell&s.goals != 0
	hasBox := cell&s.boxes != 0
	switch {
	case cell&s.floor == 0:
		return '#'
	case cell == s.player && isGoal:
		return '+'
	case cell == s.player:
		return 'P'
	case hasBox && isGoal:
		return '*'
	case hasBox:
		return 'B'
	case isGoal:
		return 'G'
	}
	return '.'
}

func (s *sokoban) Show() string {
	return formatBoard(s.cells(), s.side) + "\nBox: " + s.offsets(s.boxes) + ". Goal: " + s.offsets(s.goals) + "."
}

// offsets says where some cells lie as seen from the player, as in "1 up 2 left, here".
func (s *sokoban) offsets(cells cellSet) string {
	var offsets []string
	player := s.player.first()
	for cell := range cells.all {
		rows := cell/bitsPerRow - player/bitsPerRow
		columns := cell%bitsPerRow - player%bitsPerRow
		var parts []string
		for direction, steps := range []int{up: -rows, down: rows, left: -columns, right: columns} {
			if steps > 0 {
				parts = append(parts, fmt.Sprint(steps, " ", directionNames[direction]))
			}
		}
		if parts == nil {
			parts = []string{"here"}
		}
		offsets = append(offsets, strings.Join(parts, " "))
	}
	return strings.Join(offsets, ", ")
}

// after returns the position that a move leads to.
func (s *sokoban) after(move string) (next position, legal bool) {
	direction := slices.Index(directionNames, move)
	if direction < 0 {
		return position{}, false
	}
	player := shift(s.player, direction) & s.floor
	if player&s.boxes == 0 {
		return position{player: player, boxes: s.boxes}, player != 0
	}
	pushedTo := shift(player, direction) & s.floor &^ s.boxes
	return position{player: player, boxes: s.boxes&^player | pushedTo}, pushedTo != 0
}

func (s *sokoban) Moves() []string {
	return slices.DeleteFunc(slices.Clone(directionNames), func(move string) bool {
		_, legal := s.after(move)
		return !legal
	})
}

func (s *sokoban) Score(move string) float64 {
	next, legal := s.after(move)
	if !legal {
		return Invalid
	}
	remaining := s.movesLeft(next)
	if remaining >= 0 && remaining < s.movesLeft(s.position) {
		return shortestPathMove
	}
	return detourMove
}

func (s *sokoban) Play(move string) { s.position, _ = s.after(move) }

// Over also ends the game once the position has no solution.
func (s *sokoban) Over() (over, won bool) { return s.movesLeft(s.position) <= 0, s.boxes == s.goals }
