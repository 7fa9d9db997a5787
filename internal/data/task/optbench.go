package task

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/optbench"
	"github.com/rlpipe/rlpipe/internal/method"
)

func optBenchTasks() []method.Entry[Task] {
	entries := []method.Entry[Task]{levelled("opt-bench", "a mix of the ten NP-hard tasks below", optbench.Levels, drawOptBench(optbench.Kinds...))}
	for _, kind := range optbench.Kinds {
		entries = append(entries, levelled(kind.Name, kind.Summary, optbench.Levels, drawOptBench(kind)))
	}
	return entries
}

func drawOptBench(kinds ...optbench.Kind) func(*random.Stream, int) problem {
	return func(r *random.Stream, level int) problem {
		p := oneOf(r, kinds...).Draw(r, level)
		instance := p.JSON()
		return problem{key: p.Name + instance, question: p.Question(), columns: func() format.Object {
			baseline := p.Solve()
			return format.Object{
				{Name: "answer", Value: baseline.Answer},
				{Name: "solution", Value: baseline.Solution},
				{Name: "verifier", Value: "opt-bench"},
				{Name: "task", Value: p.Name},
				{Name: "category", Value: p.Category},
				{Name: "instance", Value: instance},
				{Name: "baseline_objective", Value: baseline.Objective},
			}
		}}
	}
}
