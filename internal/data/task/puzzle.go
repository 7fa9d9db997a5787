package task

import (
	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// puzzleTasks returns a task for each puzzle of package game. The environment of the same name plays it.
func puzzleTasks() []method.Entry[*Task] {
	var entries []method.Entry[*Task]
	for _, kind := range game.Kinds {
		newPuzzle := func() generator { return puzzle{Generator: kind.NewGenerator(), kind: kind} }
		entries = append(entries, newEntry(kind.Name, kind.Summary, newPuzzle))
	}
	return entries
}

// A puzzle asks for the first move on a board. Its settings are those of the game's generator.
type puzzle struct {
	game.Generator
	kind game.Kind
}

func (p puzzle) draw(r *random.Stream) problem {
	instance := p.Draw(r)
	board, _ := p.kind.Parse(instance) // it was just drawn, so it is valid
	return gameProblem(p.kind.Ask(board), instance)
}
