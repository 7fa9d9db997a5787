package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var multiHopTask = newLevelledEntry("multi-hop", "a chain of facts to look up with a search tool, one for each level",
	len(relations), drawMultiHop)

// relations link the names of a chain, in this order: "The port of A is B. The river of B is C."
var relations = []string{"port", "river", "lake", "island"}

// drawMultiHop asks a question such as "What is the river of the port of Bakelo?". Every name is made up, so only
// a search of the row's documents can find the answer. The question follows the first chain of names. The
// other chains have the same relations, and serve as distractors.
func drawMultiHop(r *random.Stream, hops int) problem {
	const chains = 6
	chainLength := len(relations) + 1
	names := drawNames(r, chains*chainLength)

	var documents []any
	for chain := range slices.Chunk(names, chainLength) {
		for i, relation := range relations {
			documents = append(documents, fmt.Sprintf("The %s of %s is %s.", relation, chain[i], chain[i+1]))
		}
	}
	random.Shuffle(r, documents)

	asked := names[0]
	var searches []any
	for i, relation := range relations[:hops] {
		asked = "the " + relation + " of " + asked
		searches = append(searches, toolCallTurn("search", "query", relation+" of "+names[i]))
	}
	return problem{
		key:      names[0],
		question: "What is " + asked + `? End with "Answer: NAME".`,
		columns: func() format.Object {
			columns := toolUseColumns("exact:ignore=style", names[hops], searches...)
			return append(columns, format.Field{Name: "documents", Value: documents})
		},
	}
}

var (
	consonants = strings.Split("bdfgklmnprstvz", "")
	vowels     = strings.Split("aeiou", "")
)

// drawNames returns different made-up names, such as Bakelo.
func drawNames(r *random.Stream, count int) []string {
	const syllables = 3
	var names []string
	for len(names) < count {
		name := ""
		for range syllables {
			name += oneOf(r, consonants...)
			name += oneOf(r, vowels...)
		}
		name = strings.ToUpper(name[:1]) + name[1:]
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
