package game

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

var sokobanKind = Kind{
	Name: "sokoban", Summary: "push each box onto a goal", Steps: 36, parse: parseSokoban,
	Rules: "You (P) push each box (B) onto a goal (G). Reply <action>up</action>, or down, left or right.",
	Settings: []method.Setting{
		method.Int("size", 7, "the side, with the walls").Min(5).Max(maxSide), method.Int("boxes", 3, "how many").Min(1).Max(6),
		method.Int("moves", 24, "the most that a shortest solution takes").Min(1),
	},
	Drawer: func(v method.Values) (func(*random.Stream) string, error) {
		side, boxes, moves := v.Int("size"), v.Int("boxes"), v.Int("moves")
		if floor := (side - 2) * (side - 2); boxes > floor/4 || tooManyPositions(floor, boxes) {
			return nil, errors.New("that is too many boxes for the size")
		}
		return func(r *random.Stream) string { return drawSokoban(r, side, boxes, moves) }, nil
	},
}

func tooManyPositions(floor, boxes int) bool {
	return boxes > 8 || floor*combin.Binomial(floor, boxes) > 2e6
}

// A position has a bit for each cell inside the walls, in rows of eight, so one move off the floor is never on it.
type position struct {
	player uint64
	boxes  uint64
}

type sokoban struct {
	position
	side         int
	floor, goals uint64
	distance     map[position]int // to the nearest solved position, if there is a way
}

var directions = []string{"up", "down", "left", "right"}

func shift(cells uint64, direction int) uint64 {
	return [...]uint64{cells >> 8, cells << 8, cells >> 1, cells << 1}[direction]
}

// bitOf is 0 for a cell of the outer wall.
func bitOf(cell, side int) uint64 {
	if row, column := cell/side, cell%side; min(row, column) > 0 && max(row, column) < side-1 {
		return 1 << ((row-1)*8 + column - 1)
	}
	return 0
}

func parseSokoban(cells string, side int) (Puzzle, error) {
	s := &sokoban{side: side}
	for cell, mark := range []byte(cells) {
		if bit := bitOf(cell, side); mark != '#' && (bit == 0 || !strings.ContainsRune(".PBG*+", rune(mark))) {
			return nil, errors.New("a Sokoban board has # all around, and . P B G inside, with * for a box and + for the player on a goal")
		}
	}
	having := func(marks string) (set uint64) {
		for cell := range len(cells) {
			if strings.IndexByte(marks, cells[cell]) >= 0 {
				set |= bitOf(cell, side)
			}
		}
		return set
	}
	s.floor, s.goals, s.player, s.boxes = having(".PBG*+"), having("G*+"), having("P+"), having("B*")
	boxes := bits.OnesCount64(s.boxes)
	if bits.OnesCount64(s.player) != 1 || boxes != bits.OnesCount64(s.goals) || tooManyPositions(bits.OnesCount64(s.floor), boxes) {
		return nil, errors.New("a Sokoban board has one player, a goal for each box, and at most 2 million positions")
	}
	return s, nil
}

// solve searches backwards from the solved positions, and returns those within so many moves, nearest first.
func (s *sokoban) solve(moves int) (found []position) {
	s.distance = map[position]int{}
	visit := func(p position, distance int) {
		if _, seen := s.distance[p]; !seen && distance <= moves {
			s.distance[p], found = distance, append(found, p)
		}
	}
	for free := s.floor &^ s.goals; free != 0; free &= free - 1 {
		visit(position{free & -free, s.goals}, 0)
	}
	for i := 0; i < len(found); i++ {
		p := found[i]
		for direction := range directions {
			if from := shift(p.player, direction^1) & s.floor &^ p.boxes; from != 0 {
				visit(position{from, p.boxes}, s.distance[p]+1)
				if pushed := shift(p.player, direction) & p.boxes; pushed != 0 {
					visit(position{from, p.boxes ^ pushed | p.player}, s.distance[p]+1)
				}
			}
		}
	}
	return found
}

// drawSokoban gives a board on which no box starts on a goal, if the moves allow that.
func drawSokoban(r *random.Stream, side, boxes, moves int) string {
	for {
		s := &sokoban{side: side}
		inside := slices.DeleteFunc(shuffled(r, side*side), func(cell int) bool { return bitOf(cell, side) == 0 })
		for i, cell := range inside[r.Below(int64(len(inside)/6+1)):] {
			if s.floor |= bitOf(cell, side); i < boxes {
				s.goals |= bitOf(cell, side)
			}
		}
		starts := slices.DeleteFunc(s.solve(moves), func(p position) bool { return bits.OnesCount64(p.boxes&^s.goals) < min(boxes, (moves+5)/6) })
		if len(starts) > 0 {
			s.position = starts[r.Below(int64(len(starts)))]
			return instanceOf(s.cells(), side)
		}
	}
}

func (s *sokoban) cells() []byte {
	cells := make([]byte, s.side*s.side)
	for cell := range cells {
		bit, marks := bitOf(cell, s.side), ".PB"
		if bit&s.goals != 0 {
			marks = "G+*"
		}
		switch {
		case bit&s.floor == 0:
			cells[cell] = '#'
		case bit == s.player:
			cells[cell] = marks[1]
		case bit&s.boxes != 0:
			cells[cell] = marks[2]
		default:
			cells[cell] = marks[0]
		}
	}
	return cells
}

func (s *sokoban) Show() string {
	return shown(s.cells(), s.side) + "\nBox: " + s.offsets(s.boxes) + ". Goal: " + s.offsets(s.goals) + "."
}

// offsets says where some cells lie from the player.
func (s *sokoban) offsets(cells uint64) string {
	var all []string
	for player := bits.TrailingZeros64(s.player); cells != 0; cells &= cells - 1 {
		var parts []string
		cell := bits.TrailingZeros64(cells)
		for direction, steps := range []int{player/8 - cell/8, cell/8 - player/8, player%8 - cell%8, cell%8 - player%8} {
			if steps > 0 {
				parts = append(parts, fmt.Sprint(steps, " ", directions[direction]))
			}
		}
		if parts == nil {
			parts = []string{"here"}
		}
		all = append(all, strings.Join(parts, " "))
	}
	return strings.Join(all, ", ")
}

func (s *sokoban) after(move string) (p position, legal bool) {
	direction := slices.Index(directions, move)
	if direction < 0 {
		return p, false
	}
	if p = (position{shift(s.player, direction) & s.floor, s.boxes}); p.player&p.boxes == 0 {
		return p, p.player != 0
	}
	beyond := shift(p.player, direction) & s.floor &^ p.boxes
	return position{p.player, p.boxes ^ p.player | beyond}, beyond != 0
}

func (s *sokoban) Moves() []string {
	return slices.DeleteFunc(slices.Clone(directions), func(move string) bool { _, legal := s.after(move); return !legal })
}

// left is how many moves a shortest solution takes, or -1.
func (s *sokoban) left(p position) int {
	if s.distance == nil {
		s.solve(1 << 30)
	}
	if distance, solvable := s.distance[p]; solvable {
		return distance
	}
	return -1
}

func (s *sokoban) Score(move string) float64 {
	if next, legal := s.after(move); !legal {
		return Invalid
	} else if left := s.left(next); left >= 0 && left < s.left(s.position) {
		return 2
	}
	return 0
}

func (s *sokoban) Play(move string) { s.position, _ = s.after(move) }

// Over is also true once there is no solution.
func (s *sokoban) Over() (over, won bool) { return s.left(s.position) <= 0, s.boxes == s.goals }
