package env

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/agent/tool"
	"github.com/rlpipe/rlpipe/internal/method"
)

type (
	settings = []method.Setting
	values   = method.Values
)

// Table holds the built-in environments.
var Table = method.NewRegistry("environment", slices.Concat(puzzleEntries(), []method.Entry[Environment]{
	method.Simple("tic-tac-toe", "the roles X and O play each other", settings{
		method.Choice("opponent", []string{"self", "random"}, "or one role plays random moves"),
	}, func(v values) Environment { return ticTacToe(v.String("opponent") == "random") }),
	{Name: "multi-hop", Summary: "search among the row's documents, as the task of this name makes them", Settings: settings{
		method.Int("searches", 5, "the most").Min(1),
	}, New: func(v values) (Environment, error) {
		search, err := tool.Table.New("search:k=1")
		e := WithTools(nil, []tool.Tool{search})
		e.Turns = v.Int("searches") + 1
		return e, err
	}},
	method.Simple("advisers", "a request in <verify>, <knowledge> or <reason> tags is answered by the helper of that name", settings{
		method.Int("consultations", 3, "the most").Min(0), method.Int("tokens", 128, "the most in an answer").Min(1),
	}, func(v values) Environment { return advisers(v.Int("consultations"), v.Int("tokens")) }),
	method.Simple("support", "a simulated user with a hidden need and a mood; the helpers are user, rater and observer", settings{
		method.Int("turns", 8, "the most").Min(1), method.Float("mood", 40, "at the start").Min(10).Max(99), method.Int("tokens", 64, "the most in a message").Min(1),
	}, func(v values) Environment { return support(v.Int("turns"), v.Float("mood"), v.Int("tokens")) }),
})...)

func puzzleEntries() (entries []method.Entry[Environment]) {
	for _, kind := range game.Kinds {
		entries = append(entries, method.Simple(kind.Name, kind.Summary+", in the row's instance", settings{
			method.Bool("history", true, "show the earlier turns; else each is a row of its own"), method.Int("turns", kind.Turns, "the most").Min(1),
		}, func(v values) Environment { return puzzle(kind, v.Bool("history"), v.Int("turns")) }))
	}
	return entries
}
