// Package task generates the problems of prompts --task.
//
// A task only has to draw one random problem. This package deals each problem
// to the train or the test split by a hash of its key, so the two never overlap,
// whatever the seed and the settings.
package task

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

// Tasks is the table of built-in tasks.
var Tasks = method.NewRegistry("task", slices.Concat([]method.Entry[Task]{
	define("arithmetic", "sums, differences and products of two whole numbers", arithmeticSettings, newArithmetic),
	levelled("largest", "the largest of some numbers", levels, drawLargest),
	levelled("sorting", "numbers in rising order", levels, drawSorting),
	levelled("counting", "how often a word occurs in a list", levels, drawCounting),
	levelled("progression", "the next number of a sequence", levels, drawProgression),
	levelled("equation", "a linear equation in x", levels, drawEquation),
	levelled("countdown", "an expression that makes a target from given numbers", levels, drawCountdown),
	levelled("functions", "a small Python function, checked by tests", levels, drawFunction),
	levelled("explain", "a sum to explain, with a rubric and a reference for a judge", levels, drawExplanation),
}, optBenchTasks(), episodeTasks())...)

// A problem is one row of a data set.
type problem struct {
	key      string // equal for problems which give each other away, such as 2 + 3 and 3 + 2
	question string
	// columns gives the rest of the row. It may be slow, so it is called only for a problem that is kept.
	columns func() format.Object
}

type generator func(*random.Stream) problem

// A Task is a generator with its settings.
type Task struct {
	name        string
	draw        generator
	train, test int
}

const (
	maxProblems = 1_000_000
	testOneIn   = 10
	// patience is how many draws in a row may bring nothing new before a task counts as exhausted.
	patience = 20_000
)

func define(name, summary string, settings []method.Setting, build func(method.Values) (generator, error)) method.Entry[Task] {
	return method.Entry[Task]{
		Name: name, Summary: summary,
		Settings: append(settings,
			method.Int("train", 2000, "how many problems the train split has"),
			method.Int("test", 200, "how many problems the test split has")),
		New: func(v method.Values) (Task, error) {
			if err := within(v, 1, maxProblems, "train", "test"); err != nil {
				return Task{}, err
			}
			draw, err := build(v)
			return Task{name, draw, v.Int("train"), v.Int("test")}, err
		},
	}
}

func within(v method.Values, low, high int, names ...string) error {
	for _, name := range names {
		if n := v.Int(name); n < low || n > high {
			return fmt.Errorf("%s must be from %d to %d, not %d", name, low, high, n)
		}
	}
	return nil
}

// First returns the task with only the first n problems of each split.
func (t Task) First(n int) Task {
	t.train, t.test = min(t.train, n), min(t.test, n)
	return t
}

// Train returns distinct problems for a seed: as many as the settings ask, or as many as there are.
func (t Task) Train(seed int64) []format.Object {
	return t.split(random.New(t.name+" train", seed), false, t.train)
}

// Test returns the held-out problems. They take no seed, so that all runs face the same ones.
func (t Task) Test() []format.Object {
	return t.split(random.New(t.name+" test"), true, t.test)
}

func (t Task) split(r *random.Stream, test bool, size int) []format.Object {
	var rows []format.Object
	seen := map[string]bool{}
	for misses := 0; len(rows) < size && misses < patience; misses++ {
		p := t.draw(r)
		if heldOut := random.New("split "+p.key).Below(testOneIn) == 0; heldOut != test || seen[p.question] {
			continue
		}
		rows = append(rows, append(format.Object{{Name: "question", Value: p.question}}, p.columns()...))
		seen[p.question], misses = true, 0
	}
	return rows
}
