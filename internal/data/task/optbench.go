package task

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/optbench"
)

// optBenchTasks returns the mix of all of OPT-BENCH's problems, and then a task for each one alone.
func optBenchTasks() []method.Entry[*Task] {
	entries := []method.Entry[*Task]{optBenchTask("opt-bench", "a mix of the ten NP-hard tasks below", optbench.Kinds...)}
	for _, kind := range optbench.Kinds {
		entries = append(entries, optBenchTask(kind.Name, kind.Summary, kind))
	}
	return entries
}

func optBenchTask(name, summary string, kinds ...optbench.Kind) method.Entry[*Task] {
	return newLevelledEntry(name, summary, optbench.Levels, func(r *random.Stream, level int) problem {
		kind := oneOf(r, kinds...)
		return optBenchProblem(kind.Draw(r, level))
	})
}

func optBenchProblem(drawn optbench.Problem) problem {
	instance := drawn.JSON()
	columns := func() format.Object {
		baseline := drawn.Solve()
		return format.Object{
			{Name: "answer", Value: baseline.Answer},
			{Name: "solution", Value: baseline.Solution},
			{Name: "verifier", Value: "opt-bench"},
			{Name: "task", Value: drawn.Name},
			{Name: "category", Value: drawn.Category},
			{Name: "instance", Value: instance},
			{Name: "baseline_objective", Value: baseline.Objective},
		}
	}
	return problem{key: drawn.Name + instance, question: drawn.Question(), columns: columns}
}
