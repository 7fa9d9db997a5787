package env

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/tool"
)

// A table is an episode, and its last reply.
type table struct {
	*testing.T
	Episode
	Reply
}

func opened(t *testing.T, spec string) Environment {
	e, err := Open(spec, 0)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func sit(t *testing.T, e Environment, row ...format.Field) *table {
	episode, first, err := e.Start(Problem{Row: format.FromRows([]format.Object{append(row, field("messages", said("user", "Q")))})})
	if err != nil {
		t.Fatal(err)
	}
	return &table{t, episode, first}
}

// say has the role whose turn it is take each.
func (t *table) say(texts ...string) {
	t.Helper()
	for _, text := range texts {
		var err error
		if t.Done {
			t.Fatalf("it ended before %q", text)
		} else if t.Reply, err = t.Step(Action{Role: t.Role, Text: text}); err != nil {
			t.Fatal(err)
		}
	}
}

func (t *table) column(name string) any {
	value, _ := t.Columns.Get(name)
	return value
}

func TestAScoreChangesNothing(t *testing.T) {
	game := sit(t, opened(t, "sokoban"), field("instance", "#####/#PBG#/#...#/#...#/#####"))
	for move, want := range map[string]float64{"<action>up</action>": -2, "<action>down</action>": 0, "<action>up</action> No: <action> Right </action>": 2, "right": -2} {
		if got, err := game.Score(Action{Text: move}); got != want || err != nil {
			t.Errorf("%s scores %v, %v", move, got, err)
		}
	}
	if game.say("nonsense", "<action>right</action>"); !game.Done || !*game.Correct || *game.Reward != 2 || game.Rewards[""] != 1 {
		t.Errorf("%+v", game.Reply)
	}
}

func TestTicTacToesRewards(t *testing.T) {
	for moves, want := range map[string][2]float64{"1 4 2 5 3": {1, -1}, "1 4 2 5 9 6": {-1, 1}, "1 2 3 5 4 6 8 7 9": {0, 0}, "5 5": {0, -1.5}} {
		game := sit(t, opened(t, "tic-tac-toe"))
		game.say(inTags(strings.Fields(moves))...)
		for i, role := range []string{"X", "O"} {
			got, own := game.Rewards[role]
			if !own {
				got = game.Rewards[""]
			}
			if got != want[i] || !game.Done {
				t.Errorf("after %s: %+v", moves, game.Reply)
			}
		}
	}
}

func TestTheSimulatedUser(t *testing.T) {
	talk := func(spec string, ratingsAndGuesses ...string) *table {
		d := sit(t, opened(t, spec), field("need", "the secret"), field("manner", "Be cross."))
		for _, pair := range ratingsAndGuesses {
			rating, guess, _ := strings.Cut(pair, " ")
			d.say("There, there.", rating, "Hm.")
			if seen := fmt.Sprint(d.Messages); d.Role != "observer" || strings.Contains(seen, "secret") {
				t.Errorf("the %s sees %s", d.Role, seen)
			}
			d.say(guess)
		}
		return d
	}
	if d := talk("support:turns=3", "1 40", "2 50", "2 70"); !d.Done || d.Rewards[""] != 0.4 || math.Abs(d.column("coherence").(float64)-0.85) > 1e-9 || d.column("need_addressed") != true {
		t.Errorf("%+v", d.Reply)
	}
	if d := talk("support", "3 30", "4 30", "3 20", "3 10", "2 5"); !d.Done || d.column("collapsed") != true || d.column("coherence") != 1.0 || d.column("need_addressed") != false {
		t.Errorf("exact guesses in a collapse: %+v", d.Reply)
	}
	if d := talk("support:mood=95", "1 0"); !d.Done || !*d.Correct || d.Rewards[""] != 1 {
		t.Errorf("a success: %+v", d.Reply)
	}
	d := talk("support")
	d.say("There, there.")
	if _, err := d.Step(Action{Role: "rater", Text: "7"}); err == nil {
		t.Error("a rating of 7 was taken")
	}
}

func TestAdvisersSeeTheWorkAndNotTheAnswer(t *testing.T) {
	work := sit(t, opened(t, "advisers:consultations=1"), field("answer", "4242"))
	if options := work.Options(); len(options) != 3 || options[1] != "<reason>Q</reason>" {
		t.Errorf("a warm start may say %q", options)
	}
	work.say("So <reason>what is 6*7?</reason>")
	if seen := fmt.Sprint(work.Messages); work.Role != "reason" || !strings.Contains(seen, "6*7") || strings.Contains(seen, "4242") {
		t.Errorf("the %s sees %s", work.Role, seen)
	}
	if work.say("42"); work.Role != "" || work.Text != "\n42\n" || !work.Advice || work.Options()[0] != "42" || work.Stop != nil {
		t.Errorf("%+v", work.Reply)
	}
	if work.say("<verify>42?</verify>"); !work.Done {
		t.Error("a second consultation began")
	}
}

func TestDepthCountsTheSearchesThatFoundSomething(t *testing.T) {
	search, err := tool.Table.New("search:k=1")
	if err != nil {
		t.Fatal(err)
	}
	hunt := sit(t, WithTools(nil, []tool.Tool{search}), field("documents", []any{"red fox", "blue whale"}))
	query := func(name, arguments string) Call { return Call{name, json.RawMessage(arguments)} }
	hunt.Reply, err = hunt.Step(Action{Calls: []Call{query("search", `{"query": "Whale?"}`), query("search", `{"query": "owl"}`), query("search", `{"q": 1}`), query("find", `{}`), {}}})
	var told []string
	for _, m := range hunt.Messages {
		told = append(told, m.Content)
	}
	want := `blue whale|Nothing was found.|Error: search takes "query", a string|Error: the tools are search|Error: the call cannot be read`
	if got := strings.Join(told, "|"); got != want || err != nil || hunt.column("search_depth") != int64(1) {
		t.Errorf("%s, %v, %v", got, hunt.Columns, err)
	}
}
