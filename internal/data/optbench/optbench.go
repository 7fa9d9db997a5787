// Package optbench has the ten NP-hard problems of the OPT-BENCH benchmark, each in a file of its own.
// For each problem it draws instances, finds a baseline solution with a heuristic, and judges answers against that
// baseline.
//
// The tasks follow the authors' code, and the reward follows a second-hand description. The instances are
// rlpipe's own, so scores do not compare with published ones.
//
// The heuristics count iterations and use whole numbers only, so a baseline is the same on every machine.
package optbench

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Kinds lists the problems. The task opt-bench draws from it by position, so the order must not change.
var Kinds = []Kind{
	cliqueKind,
	independentSetKind,
	colouringKind,
	meetingsKind,
	bisectionKind,
	setCoverKind,
	subsetSumKind,
	knapsackKind,
	tourKind,
	longestCycleKind,
}

// Levels is the number of difficulty levels. Level 1 has the instance sizes of OPT-BENCH's easy problems, and the
// last level has the sizes of its benchmark.
const Levels = 4

// A Kind is one of the ten problems.
type Kind struct {
	Name     string
	Category string // OPT-BENCH's metrics give each category the same weight
	Summary  string

	measure    string // what the objective counts, as in "the length is 80"
	minimise   bool   // a lower objective is better
	answerForm string // the form of an answer, as the prompt shows it
	nested     bool   // an answer is a list of lists

	easySizes      sizeRange
	benchmarkSizes sizeRange

	draw        func(r *random.Stream, size int) instance
	newInstance func() instance // returns an empty instance, to decode JSON into
}

// A sizeRange bounds the number of vertices, items or the like. Both ends are included.
type sizeRange struct{ low, high int }

// An instance is the data of one problem. Its JSON encoding is stored in the row.
type instance interface {
	// statement is the problem in words, for the prompt.
	statement() string
	// wellFormed reports whether objective can rely on an instance that was read from a row.
	wellFormed() bool
	// objective returns the value of an answer, or an error that says why the answer is infeasible.
	objective(answer) (int, error)
	// solve returns a good feasible answer. It is only called on instances that this package drew.
	solve(*random.Stream) answer
}

// A Problem is one instance of a [Kind].
type Problem struct {
	Kind
	instance instance
}

// Draw returns a random problem of a level from 1 to [Levels]. Sizes grow linearly with the level.
func (k Kind) Draw(r *random.Stream, level int) Problem {
	interpolate := func(easy, benchmark int) int { return easy + (benchmark-easy)*(level-1)/(Levels-1) }
	low := interpolate(k.easySizes.low, k.benchmarkSizes.low)
	high := interpolate(k.easySizes.high, k.benchmarkSizes.high)
	size := r.IntBetween(low, high)
	return Problem{Kind: k, instance: k.draw(r, size)}
}

// Read decodes what [Problem.JSON] wrote for a problem of the named kind.
func Read(name, text string) (Problem, error) {
	index := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == name })
	if index < 0 {
		return Problem{}, fmt.Errorf("the task %q is not one of OPT-BENCH", name)
	}
	kind := Kinds[index]
	decoded := kind.newInstance()
	if err := json.Unmarshal([]byte(text), decoded); err != nil {
		return Problem{}, fmt.Errorf("the instance cannot be read: %w", err)
	}
	if !decoded.wellFormed() {
		return Problem{}, fmt.Errorf("the instance is not one of %s", name)
	}
	return Problem{Kind: kind, instance: decoded}, nil
}

// JSON returns the instance as text.
func (p Problem) JSON() string {
	text, err := json.Marshal(p.instance)
	if err != nil {
		panic(err) // an instance holds only whole numbers, which always encode
	}
	return string(text)
}

// Question returns the prompt.
func (p Problem) Question() string {
	return p.instance.statement() + "\nEnd your reply with a line of this form:\nAnswer: " + p.answerForm
}

// A Baseline is the solution that the heuristic found.
type Baseline struct {
	Answer    string // the list, as text
	Solution  string // a whole completion that ends in the list
	Objective int
}

// Solve runs the heuristic on a problem from [Kind.Draw]. The result depends on the instance alone.
func (p Problem) Solve() Baseline {
	best := p.instance.solve(random.New("baseline " + p.JSON()))
	objective, err := p.instance.objective(best)
	if err != nil {
		panic(fmt.Sprintf("optbench: the baseline of %s %s is infeasible: %v", p.Name, p.JSON(), err))
	}
	text := best.text(p.nested)
	return Baseline{
		Answer:    text,
		Solution:  fmt.Sprintf("The best that I found has a %s of %d.\nAnswer: %s", p.measure, objective, text),
		Objective: objective,
	}
}
