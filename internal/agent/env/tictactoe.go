package env

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// ticTacToe has the roles X and O play each other, or one of them play against random moves.
// If the row has a column instance, the game begins after the moves in it.
type ticTacToe struct {
	opponent string
}

var ticTacToeMethod = method.Entry[Builder]{
	Name:    "tic-tac-toe",
	Summary: "the roles X and O play each other",
	New:     func() Builder { return &ticTacToe{} },
}

// The rewards of a game.
const (
	winReward  = 1
	drawReward = 0 // also for a game that did not end, and for the opponent of a player who fouls
	lossReward = -1
	foulReward = -1.5 // for a turn without a valid move, which ends the game
)

func (t *ticTacToe) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&t.opponent, "opponent", []string{"self", "random"}, "who plays the other side"),
	}
}

func (t *ticTacToe) Environment() Environment {
	return Environment{Start: t.start, Turns: len(game.TicTacToe{})}
}

func (t *ticTacToe) start(problem Problem) (Episode, Reply, error) {
	opening, _ := problem.Row.Value("instance", 0).(string)
	board, err := boardAfter(opening)
	if err != nil {
		return Episode{}, Reply{}, FatalError{err}
	}
	m := &match{
		board:         board,
		againstRandom: t.opponent == "random",
		random:        random.New("opponent", problem.Seed),
		toldRules:     map[string]bool{},
	}
	first := m.askNextPlayer()
	first.Outcome = Outcome{Rewards: map[string]float64{AnyRole: drawReward}, Reason: "the game did not end"}
	if m.againstRandom {
		first.Correct = new(false)
	}
	return Episode{Step: m.step, Options: m.options}, first, nil
}

func boardAfter(opening string) (game.TicTacToe, error) {
	board := game.NewTicTacToe()
	for _, move := range opening {
		if !slices.Contains(board.Moves(), string(move)) {
			return board, fmt.Errorf("an instance of tic-tac-toe is the cells that were taken, in order, "+
				"such as 51, not %.20q", opening)
		}
		board = board.After(string(move))
	}
	over, _ := board.Over()
	if over {
		return board, fmt.Errorf("the game %s is over", opening)
	}
	return board, nil
}

// A match is one episode of tic-tac-toe.
type match struct {
	board         game.TicTacToe
	againstRandom bool
	random        *random.Stream
	toldRules     map[string]bool // the roles that have been shown the rules
}

func (m *match) options() []string { return asActions(m.board.Moves()) }

func (m *match) askNextPlayer() Reply {
	role := m.board.Next()
	if m.toldRules[role] {
		return Reply{Role: role, Messages: userMessage(m.board.Show()), Stop: stopAfterMove}
	}
	m.toldRules[role] = true
	return Reply{Role: role, Messages: userMessage(m.board.Ask()), Fresh: true, Stop: stopAfterMove}
}

func (m *match) step(a Action) (Reply, error) {
	move := game.MoveIn(a.Text)
	if !slices.Contains(m.board.Moves(), move) {
		return m.end(a.Role, foulReward, drawReward, a.Role+" made no valid move"), nil
	}
	m.board = m.board.After(move)
	over, winner := m.board.Over()
	if !over && m.againstRandom {
		moves := m.board.Moves()
		m.board = m.board.After(moves[m.random.Below(int64(len(moves)))])
		over, winner = m.board.Over()
	}
	switch {
	case !over:
		return m.askNextPlayer(), nil
	case winner == "":
		return m.end(a.Role, drawReward, drawReward, "a draw"), nil
	case winner == a.Role:
		return m.end(a.Role, winReward, lossReward, winner+" won"), nil
	}
	return m.end(a.Role, lossReward, winReward, winner+" won"), nil
}

// end rewards the role that has just acted, and its opponent.
func (m *match) end(role string, reward, opponentReward float64, reason string) Reply {
	outcome := Outcome{Rewards: map[string]float64{role: reward, AnyRole: opponentReward}, Reason: reason}
	// Correct applies to all roles alike, so it stays unset in self-play, where one role's win is the other's loss.
	if m.againstRandom {
		outcome.Correct = new(reward == winReward)
	}
	return Reply{Done: true, Outcome: outcome}
}
