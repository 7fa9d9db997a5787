package game

// This file offers the generators to tables that are built on internal/method.

import (
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

type legacySettings struct {
	Settings []method.Setting
	Drawer   func(method.Values) (func(*random.Stream) string, error)
}

func init() {
	Kinds[0].Settings = []method.Setting{
		method.Int("size", 7, "the side, with the walls").Min(5).Max(maxSide),
		method.Int("boxes", 3, "how many").Min(1).Max(6),
		method.Int("moves", 24, "the most that a shortest solution takes").Min(1),
	}
	Kinds[0].Drawer = func(v method.Values) (func(*random.Stream) string, error) {
		return drawer(&sokobanGenerator{side: v.Int("size"), boxes: v.Int("boxes"), maxMoves: v.Int("moves")})
	}
	Kinds[1].Settings = []method.Setting{
		method.Choice("size", []string{"9", "4"}, "the side"),
		method.Int("blanks", 40, "how many, if the solution stays unique").Min(1).Max(64),
	}
	Kinds[1].Drawer = func(v method.Values) (func(*random.Stream) string, error) {
		return drawer(&sudokuGenerator{size: v.String("size"), blanks: v.Int("blanks")})
	}
	Kinds[2].Settings = []method.Setting{
		method.Int("size", 5, "the side").Min(3).Max(maxMinefieldSide),
		method.Int("mines", 5, "how many").Min(1),
	}
	Kinds[2].Drawer = func(v method.Values) (func(*random.Stream) string, error) {
		return drawer(&minesweeperGenerator{side: v.Int("size"), mines: v.Int("mines")})
	}
}

func drawer(g Generator) (func(*random.Stream) string, error) { return g.Draw, g.Init() }
