package env

import (
	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// puzzle is the environment of one of game.Kinds. Each turn is rewarded with the oracle's score of its move,
// and the episode with 1 for a win. The row's column instance holds the board, and the row's question shows that
// board to the model.
type puzzle struct {
	kind game.Kind

	history  bool
	maxTurns int
}

func puzzleMethods() []method.Entry[Builder] {
	var entries []method.Entry[Builder]
	for _, kind := range game.Kinds {
		entries = append(entries, method.Entry[Builder]{
			Name:    kind.Name,
			Summary: kind.Summary + ", on the board in the row's column instance",
			New:     func() Builder { return &puzzle{kind: kind} },
		})
	}
	return entries
}

func (p *puzzle) Settings() []method.Setting {
	return []method.Setting{
		method.Bool(&p.history, "history", true, "show the earlier turns; if false, each turn is a row of its own"),
		method.Int(&p.maxTurns, "turns", p.kind.Turns, "the most turns in an episode").Min(1),
	}
}

func (p *puzzle) Environment() Environment { return Environment{Start: p.start, Turns: p.maxTurns} }

func (p *puzzle) start(problem Problem) (Episode, Reply, error) {
	instance, err := problem.requiredText("instance", p.kind.Name)
	if err != nil {
		return Episode{}, Reply{}, err
	}
	board, err := p.kind.Parse(instance)
	if err != nil {
		return Episode{}, Reply{}, FatalError{err}
	}
	episode := Episode{
		Step:    func(a Action) (Reply, error) { return p.play(board, game.MoveIn(a.Text)), nil },
		Score:   func(a Action) (float64, error) { return board.Score(game.MoveIn(a.Text)), nil },
		Options: func() []string { return asActions(board.Moves()) },
	}
	return episode, Reply{Stop: stopAfterMove, Outcome: unsolved("not solved")}, nil
}

func (p *puzzle) play(board game.Puzzle, move string) Reply {
	score := board.Score(move)
	if score != game.Invalid {
		board.Play(move)
	}
	reply := Reply{Reward: &score, Stop: stopAfterMove}
	switch {
	case !p.history:
		reply.Fresh = true
		reply.Messages = userMessage(p.kind.Ask(board))
	case score == game.Invalid:
		reply.Messages = userMessage("That is no valid move.\n" + board.Show())
	default:
		reply.Messages = userMessage(board.Show())
	}

	over, won := board.Over()
	reply.Done = over
	switch {
	case over && won:
		reply.Outcome = Outcome{Rewards: map[string]float64{AnyRole: 1}, Correct: new(true), Reason: "solved"}
	case over:
		reply.Outcome = unsolved("lost")
	}
	return reply
}

func unsolved(reason string) Outcome {
	return Outcome{Rewards: map[string]float64{AnyRole: 0}, Correct: new(false), Reason: reason}
}

// stopAfterMove ends a turn as soon as it holds a move.
var stopAfterMove = []string{game.ActionClose}

// asActions writes moves as the model would.
func asActions(moves []string) []string {
	actions := make([]string, len(moves))
	for i, move := range moves {
		actions[i] = game.ActionOpen + move + game.ActionClose
	}
	return actions
}
