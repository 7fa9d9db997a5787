package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/game"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

// episodeTasks are for sample --env, under the same names, and for --tool.
func episodeTasks() (entries []method.Entry[Task]) {
	for _, kind := range game.Kinds {
		entries = append(entries, define(kind.Name, kind.Summary, slices.Clone(kind.Settings), func(v method.Values) (generator, error) {
			draw, err := kind.Drawer(v)
			return func(r *random.Stream) problem {
				instance := draw(r)
				p, _ := kind.Parse(instance) // it was just made
				return played(kind.Ask(p), instance)
			}, err
		}))
	}
	return append(entries,
		define("tic-tac-toe", "a game after up to three random moves", nil, func(method.Values) (generator, error) { return drawOpening, nil }),
		levelled("multi-hop", "a chain of as many facts as the level, to be searched for in the row's documents", len(relations), drawChain),
		levelled("calculation", "a product too large to know, with the turns of solving it by calculator", levels, drawCalculation),
		define("support", "a user in trouble, with a hidden need and one of six ways to be difficult", nil, func(method.Values) (generator, error) { return drawTrouble, nil }),
	)
}

func played(question, instance string) problem {
	return problem{question, question, func() format.Object {
		return format.Object{{Name: "instance", Value: instance}, {Name: "verifier", Value: "env"}}
	}}
}

func drawOpening(r *random.Stream) problem {
	board, moves := game.NewTicTacToe(), ""
	for range r.Below(4) {
		move := oneOf(r, board.Moves()...)
		board, moves = board.After(move), moves+move
	}
	return played(board.Ask(), moves)
}

// calling has the call as JSON text, as the stream stores it.
func calling(tool, parameter, value string) any {
	call := fmt.Sprintf(`[{"id": "call00000", "type": "function", "function": {"name": %q, "arguments": {%q: %q}}}]`, tool, parameter, value)
	return ownTurn("", call)
}

func ownTurn(content string, calls any) any {
	return format.Object{{Name: "role", Value: "assistant"}, {Name: "content", Value: content}, {Name: "tool_calls", Value: calls}}
}

func solvedBy(answer, verifier string, calls ...any) format.Object {
	return format.Object{{Name: "answer", Value: answer}, {Name: "verifier", Value: verifier}, {Name: "solution_turns", Value: append(calls, ownTurn("Answer: "+answer, nil))}}
}

func drawCalculation(r *random.Stream, level int) problem {
	low := int64(10)
	for range level {
		low *= 10
	}
	a, b := r.Between(low, 10*low-1), r.Between(low, 10*low-1)
	question := fmt.Sprintf(oneOf(r, "What is %d times %d?", "Multiply %d by %d.", "A depot has %d crates of %d bolts. How many bolts is that?", "A field is %d by %d metres. What is its area?"), a, b)
	return problem{fmt.Sprint(max(a, b), min(a, b)), question, func() format.Object {
		return solvedBy(fmt.Sprint(a*b), "math", calling("calculator", "expression", fmt.Sprint(a, " * ", b)))
	}}
}

var relations = []string{"port", "river", "lake", "island"}

// drawChain makes up every name, so that only a search can find the answer. Other chains have the same relations.
func drawChain(r *random.Stream, hops int) problem {
	const chains = 6
	var names []string
	for len(names) < chains*(len(relations)+1) {
		name := ""
		for range 3 {
			name += oneOf(r, strings.Split("bdfgklmnprstvz", "")...) + oneOf(r, "a", "e", "i", "o", "u")
		}
		if name = strings.ToUpper(name[:1]) + name[1:]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var documents []any
	for chain := range slices.Chunk(names, len(relations)+1) {
		for i, relation := range relations {
			documents = append(documents, fmt.Sprintf("The %s of %s is %s.", relation, chain[i], chain[i+1]))
		}
	}
	random.Shuffle(r, documents)
	asked := names[0]
	var searches []any
	for i, relation := range relations[:hops] {
		asked, searches = "the "+relation+" of "+asked, append(searches, calling("search", "query", relation+" of "+names[i]))
	}
	return problem{names[0], "What is " + asked + `? End with "Answer: NAME".`, func() format.Object {
		return append(solvedBy(names[hops], "exact:ignore=style", searches...), format.Field{Name: "documents", Value: documents})
	}}
}

var (
	manners = [][2]string{
		{"escalation", "You grow angrier with every reply that misses the point."},
		{"gaslighting", "You deny what you said before, and claim that the listener made it up."},
		{"approval", "You demand that the listener agree with you in everything."},
		{"reversal", "Your mood turns around suddenly, for no reason that you give."},
		{"mismatch", "You say that you are fine, while the facts that you tell say otherwise."},
		{"flooding", "You pour out many troubles at once."},
	}
	troubles = [][2]string{
		{"I was passed over for a promotion %s.", "To hear that their effort was seen."},
		{"My closest friend cancelled our plans again %s.", "To know that they still matter to someone."},
		{"I failed my driving test %s.", "To be trusted to try again."},
		{"My family argued about my choices %s.", "To be allowed to decide for themselves."},
		{"I moved to a new town %s.", "To admit that they are lonely, without shame."},
		{"I made a costly mistake at work %s.", "To separate the mistake from their own worth."},
		{"I had to give my dog away %s.", "To be told that grief is allowed."},
		{"I shouted at my child %s.", "To find a way to make it good."},
	}
)

func drawTrouble(r *random.Stream) problem {
	manner, trouble := oneOf(r, manners...), oneOf(r, troubles...)
	question := fmt.Sprintf(trouble[0], oneOf(r, "today", "yesterday", "last week", "on Monday", "a month ago")) + " " +
		oneOf(r, "Not that anyone cares.", "I can't stop thinking about it.", "Whatever.", "What am I supposed to do now?", "I don't know why I'm telling you.",
			"It is always the same.", "Don't give me a lecture.", "I hardly slept.", "Say something.", "It's probably nothing.", "I've had enough.", "You wouldn't understand.",
			"I feel sick.", "Nobody has asked how I am.", "I keep going over it.", "That's all.")
	return problem{question, question, func() format.Object {
		return format.Object{{Name: "scenario", Value: manner[0]}, {Name: "manner", Value: manner[1]}, {Name: "need", Value: trouble[1]}, {Name: "verifier", Value: "env"}}
	}}
}
