package env

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// text reads a column that the task of the environment's name makes.
func (p Problem) text(column, task string) (string, error) {
	text, _ := p.Row.Value(column, 0).(string)
	if text == "" {
		return "", BadRow{fmt.Errorf("no %s, which the environment needs; prompts --task %s makes it", column, task)}
	}
	return text, nil
}

var afterMove = []string{game.ActionClose}

func inTags(moves []string) []string {
	for i, move := range moves {
		moves[i] = game.ActionOpen + move + game.ActionClose
	}
	return moves
}

func verdict(won bool, reason string) Outcome {
	return Outcome{Rewards: map[string]float64{"": share(won)}, Correct: &won, Reason: reason}
}

func share(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// puzzle gives each turn the oracle's score, and the episode 1 for a win. The row's question shows the first position.
func puzzle(kind game.Kind, history bool, turns int) Environment {
	return Environment{Turns: turns, Start: func(problem Problem) (Episode, Reply, error) {
		instance, err := problem.text("instance", kind.Name)
		if err != nil {
			return Episode{}, Reply{}, err
		}
		p, err := kind.Parse(instance)
		if err != nil {
			return Episode{}, Reply{}, BadRow{err}
		}
		score := func(a Action) (float64, error) { return p.Score(game.MoveIn(a.Text)), nil }
		step := func(a Action) (Reply, error) {
			move, note := game.MoveIn(a.Text), ""
			reply := Reply{Reward: new(p.Score(move)), Stop: afterMove, Fresh: !history}
			if *reply.Reward == game.Invalid {
				note = "That is no valid move.\n"
			} else {
				p.Play(move)
			}
			if reply.Messages = said("user", note+p.Show()); !history {
				reply.Messages = said("user", kind.Ask(p))
			}
			if over, won := p.Over(); over {
				reply.Done, reply.Outcome = true, verdict(won, map[bool]string{true: "solved", false: "lost"}[won])
			}
			return reply, nil
		}
		return Episode{Step: step, Score: score, Options: func() []string { return inTags(p.Moves()) }}, Reply{Stop: afterMove, Outcome: verdict(false, "not solved")}, nil
	}}
}

// The rewards of a game for two, besides 0 for a draw. The opponent of one who fouls gets 0.
const (
	win, loss, foul = 1, -1, -1.5
)

// ticTacToe starts from the row's instance, if it has one: the moves so far.
func ticTacToe(againstChance bool) Environment {
	return Environment{Turns: 9, Start: func(problem Problem) (Episode, Reply, error) {
		board, chance := game.NewTicTacToe(), random.New("opponent", problem.Seed)
		opening, _ := problem.Row.Value("instance", 0).(string)
		for _, move := range opening {
			if !slices.Contains(board.Moves(), string(move)) {
				return Episode{}, Reply{}, BadRow{fmt.Errorf("an instance of tic-tac-toe is the cells that were taken, in order, such as 51, not %.20q", opening)}
			}
			board = board.After(string(move))
		}
		begun := map[string]bool{}
		ask := func() Reply {
			role := board.Next()
			reply := Reply{Role: role, Messages: said("user", board.Show()), Stop: afterMove}
			if !begun[role] {
				reply.Fresh, reply.Messages, begun[role] = true, said("user", board.Ask()), true
			}
			return reply
		}
		end := func(a Action, own, other float64, reason string) Reply {
			outcome := Outcome{Rewards: map[string]float64{a.Role: own, "": other}, Reason: reason}
			if againstChance {
				outcome.Correct = new(own == win)
			}
			return Reply{Done: true, Outcome: outcome}
		}
		step := func(a Action) (Reply, error) {
			move := game.MoveIn(a.Text)
			if !slices.Contains(board.Moves(), move) {
				return end(a, foul, 0, a.Role+" made no valid move"), nil
			}
			board = board.After(move)
			if over, _ := board.Over(); !over && againstChance {
				board = board.After(board.Moves()[chance.Below(int64(len(board.Moves())))])
			}
			switch over, winner := board.Over(); {
			case !over:
				return ask(), nil
			case winner == "":
				return end(a, 0, 0, "a draw"), nil
			case winner == a.Role:
				return end(a, win, loss, winner+" won"), nil
			default:
				return end(a, loss, win, winner+" won"), nil
			}
		}
		if over, _ := board.Over(); over {
			return Episode{}, Reply{}, BadRow{fmt.Errorf("the game %s is over", opening)}
		}
		first := ask()
		if first.Outcome = (Outcome{Rewards: map[string]float64{"": 0}, Reason: "the game did not end"}); againstChance {
			first.Correct = new(false)
		}
		return Episode{Step: step, Options: func() []string { return inTags(board.Moves()) }}, first, nil
	}}
}

func field(name string, value any) format.Field { return format.Field{Name: name, Value: value} }
