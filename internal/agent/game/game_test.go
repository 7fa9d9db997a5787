package game

import (
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// forEachPosition plays some games with random moves that are mostly good, and calls check before each move.
func forEachPosition(t *testing.T, kind Kind, games int, draw func(*random.Stream) string, check func(Puzzle)) {
	t.Helper()
	r := random.New(kind.Name)
	for range games {
		p, err := kind.Parse(draw(r))
		if err != nil {
			t.Fatal(err)
		}
		over, _ := p.Over()
		if over {
			t.Fatalf("the game is over at its start:\n%s", p.Show())
		}
		for !over {
			check(p)
			moves := p.Moves()
			if r.Below(4) > 0 {
				moves = slices.DeleteFunc(moves, func(move string) bool { return p.Score(move) <= 0 })
			}
			p.Play(moves[r.Below(int64(len(moves)))])
			over, _ = p.Over()
		}
	}
}

// The expected numbers of games are well known.
func TestTicTacToeHasTheKnownNumbersOfWinsAndDraws(t *testing.T) {
	gamesByWinner := map[string]int{}
	var play func(TicTacToe)
	play = func(board TicTacToe) {
		over, winner := board.Over()
		if over {
			gamesByWinner[winner]++
			return
		}
		for _, move := range board.Moves() {
			play(board.After(move))
		}
	}
	play(NewTicTacToe())
	if gamesByWinner["X"] != 131184 || gamesByWinner["O"] != 77904 || gamesByWinner[""] != 46080 {
		t.Errorf("got %v", gamesByWinner)
	}
}

func TestOnlyTheLastActionCounts(t *testing.T) {
	for reply, want := range map[string]string{
		"<action>up</action> no, <action> Reveal (1,2) </action>": "reveal 1 2",
		"<action>up":                  "",
		"up</action>":                 "",
		"<action><action>up</action>": "up",
	} {
		got := MoveIn(reply)
		if got != want {
			t.Errorf("%q has the move %q, want %q", reply, got, want)
		}
	}
}

func TestBadInstancesAreRefused(t *testing.T) {
	instances := []string{
		"",
		"../.",
		"é/é",
		"xxx/xxx/xxx",
		"1111/..../..../....",
		"...../...../..*../...../.....",
		"#####/#PB.#/#...#/#...#/#####",
	}
	for _, kind := range Kinds {
		for _, instance := range instances {
			if _, err := kind.Parse(instance); err == nil {
				t.Errorf("%s takes %q", kind.Name, instance)
			}
		}
	}
}
