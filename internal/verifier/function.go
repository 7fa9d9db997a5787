package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/verifier/python"
)

// maxCallRows bounds one call of a function, so that one --timeout suits inputs of any size.
const maxCallRows = 1024

// A Function is a user's reward function, written in Python as for TRL or verl.
type Function struct {
	name    string
	style   python.Style
	workers []*python.Worker
}

// StartFunction loads a function of source, a file or a module, into jobs processes.
func StartFunction(source, function string, jobs int, timeout time.Duration) (*Function, error) {
	f := &Function{name: source + ":" + function}
	errs := make([]error, jobs)
	var loading sync.WaitGroup
	for i := range jobs {
		worker := &python.Worker{Source: source, Function: function, Timeout: timeout}
		f.workers = append(f.workers, worker)
		loading.Go(func() { errs[i] = worker.Start() })
	}
	loading.Wait()
	if err := cmp.Or(errs...); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	f.style = f.workers[0].Style
	return f, nil
}

// Close ends the processes.
func (f *Function) Close() {
	var closing sync.WaitGroup
	for _, worker := range f.workers {
		closing.Go(worker.Close)
	}
	closing.Wait()
}

// Verify is a Verifier for whole steps, one at a time.
func (f *Function) Verify(step *format.Batch) ([]Verdict, error) {
	prepare := verlArguments
	if f.style == python.TRL {
		prepare = trlArguments
	}
	arguments, err := prepare(step)
	if err != nil {
		return nil, err
	}
	if f.style == python.Verl {
		return f.verifyRows(arguments, step.Len()), nil
	}
	groups, err := groupsOf(step)
	if err != nil {
		return nil, err
	}
	return f.verifyGroups(arguments, groups, step.Len()), nil
}

// verifyRows gives each row to the next process that is free.
func (f *Function) verifyRows(arguments arguments, rows int) []Verdict {
	verdicts := make([]Verdict, rows)
	waiting := make(chan int, rows)
	for row := range rows {
		waiting <- row
	}
	close(waiting)
	var running sync.WaitGroup
	for _, worker := range f.workers {
		running.Go(func() {
			for row := range waiting {
				f.call(worker, arguments, [][]int{{row}}, verdicts)
			}
		})
	}
	running.Wait()
	return verdicts
}

// verifyGroups never splits a group, as a function may compare its completions.
func (f *Function) verifyGroups(arguments arguments, groups [][]int, rows int) []Verdict {
	verdicts := make([]Verdict, rows)
	calls := pack(groups, min(maxCallRows, (rows+len(f.workers)-1)/len(f.workers)))
	var running sync.WaitGroup
	for w, worker := range f.workers {
		// A fixed share, so that a function with state sees the same rows in every run.
		running.Go(func() {
			for i := w; i < len(calls); i += len(f.workers) {
				f.call(worker, arguments, calls[i], verdicts)
			}
		})
	}
	running.Wait()
	return verdicts
}

// call fills in the verdicts of some groups. If they fail together, each is tried alone, so that
// one odd completion costs no more than its own group.
func (f *Function) call(worker *python.Worker, arguments arguments, groups [][]int, verdicts []Verdict) {
	rows := slices.Concat(groups...)
	slices.Sort(rows)
	scores, err := worker.Call(arguments.request(rows))
	if err != nil && len(groups) > 1 {
		for i := range groups {
			f.call(worker, arguments, groups[i:i+1], verdicts)
		}
		return
	}
	for j, row := range rows {
		if err != nil {
			verdicts[row] = f.verdict(python.Score{Error: err.Error()})
		} else {
			verdicts[row] = f.verdict(scores[j])
		}
	}
}

func (f *Function) verdict(score python.Score) Verdict {
	switch {
	case score.Error != "":
		return Verdict{Reason: f.name + ": " + score.Error, Failed: true}
	case score.Reward == nil:
		return Verdict{Extracted: score.Extracted, Reason: cmp.Or(score.Reason, f.name+": it returned None"), Abstained: true}
	}
	return Verdict{Reward: score.Reward, Correct: score.Correct, Extracted: score.Extracted, Reason: score.Reason}
}

// groupsOf returns the rows of each group. Rows that name no prompt are each a group of their own.
func groupsOf(step *format.Batch) ([][]int, error) {
	identities := []string{format.Group.Name(), format.PromptID.Name(), format.Messages.Name(), format.Prompt.Name(), format.PromptTokens.Name()}
	if slices.ContainsFunc(identities, step.Has) {
		names, err := format.Groups(step)
		return Partition(names), err
	}
	names := make([]string, step.Len())
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return Partition(names), nil
}

// pack gathers whole groups into calls, and starts the next call once one has size rows.
func pack(groups [][]int, size int) [][][]int {
	var calls [][][]int
	start, rows := 0, 0
	for i, group := range groups {
		if rows += len(group); rows >= size || i == len(groups)-1 {
			calls = append(calls, groups[start:i+1])
			start, rows = i+1, 0
		}
	}
	return calls
}
