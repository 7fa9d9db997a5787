package verifier

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/python"
)

// maxCallRows bounds one call of a function, so that one --timeout suits inputs of any size.
const maxCallRows = 1024

// A Module is a user's Python file, or module, with reward functions written as for TRL or verl.
type Module struct {
	source    string
	workers   []*python.Worker
	functions []*function
}

// NewModule returns a Module that will run in jobs processes.
func NewModule(source string, jobs int, timeout time.Duration) *Module {
	m := &Module{source: source}
	for range jobs {
		m.workers = append(m.workers, &python.Worker{Source: source, Timeout: timeout})
	}
	return m
}

// Add returns the Verifier of one function, for use after Start. The Verifiers of a Module take
// whole steps, one at a time.
func (m *Module) Add(named python.Function, notef func(string, ...any)) Verifier {
	f := &function{name: m.source + ":" + named.Name, place: len(m.functions), workers: m.workers, notef: notef}
	m.functions = append(m.functions, f)
	for _, worker := range m.workers {
		worker.Functions = append(worker.Functions, named)
	}
	return f.verify
}

// Start loads the functions. Call Close whatever it returns.
func (m *Module) Start() error {
	errs := make([]error, len(m.workers))
	var loading sync.WaitGroup
	for i, worker := range m.workers {
		loading.Go(func() { errs[i] = worker.Start() })
	}
	loading.Wait()
	if err := cmp.Or(errs...); err != nil {
		name := m.source
		if len(m.functions) == 1 {
			name = m.functions[0].name
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	for i, f := range m.functions {
		f.Signature = m.workers[0].Signatures[i]
	}
	return nil
}

// Close ends the processes.
func (m *Module) Close() {
	var closing sync.WaitGroup
	for _, worker := range m.workers {
		closing.Go(worker.Close)
	}
	closing.Wait()
}

type function struct {
	python.Signature
	name        string // FILE:FUNC
	place       int    // among the workers' functions
	workers     []*python.Worker
	notef       func(string, ...any)
	notedAnswer bool
}

func (f *function) verify(step *format.Batch) ([]Verdict, error) {
	prepare := verlArguments
	if f.Style == python.TRL {
		prepare = trlArguments
		f.noteAnswer(step)
	}
	arguments, err := prepare(step)
	if err != nil {
		return nil, err
	}
	scores := make([]python.Score, step.Len())
	if f.Style == python.Verl {
		f.scoreRows(arguments, scores)
	} else {
		groups, err := groupsOf(step)
		if err != nil {
			return nil, err
		}
		f.scoreGroups(arguments, groups, scores)
	}
	verdicts := make([]Verdict, len(scores))
	for row, score := range scores {
		if arguments.unfit[row] != nil {
			score = python.Score{Error: arguments.unfit[row].Error()}
		}
		verdicts[row] = f.verdict(score)
	}
	return verdicts, nil
}

// noteAnswer says, once, that the function does not get the answer that the rows show.
func (f *function) noteAnswer(step *format.Batch) {
	const kept = "data_answer"
	if !f.TakesAnswer || f.notedAnswer || !step.Has(kept) {
		return
	}
	for row := range step.Len() {
		given := string(format.AppendJSON(nil, step.Value(kept, row)))
		shown := string(format.AppendJSON(nil, step.Value(format.Answer.Name(), row)))
		if given == shown || given == "null" || shown == "null" {
			continue
		}
		f.notedAnswer = true
		f.notef("%s gets as answer the data's own value, as in TRL: %s, from the column %s; "+
			"to give it the gold that the rows show, %s, add --column %s=answer",
			f.name, abridged(given), kept, abridged(shown), kept)
		return
	}
}

// abridged keeps both ends of a text, as a worked solution has its answer last.
func abridged(text string) string {
	const end = 24
	runes := []rune(text)
	if len(runes) <= 2*end {
		return text
	}
	return string(runes[:end]) + "…" + string(runes[len(runes)-end:])
}

func (f *function) caller(worker *python.Worker, arguments arguments) *caller {
	return &caller{worker: worker, request: func(rows []int) python.Request {
		request := arguments.request(rows)
		request.Function = f.place
		return request
	}}
}

// scoreRows gives each row to the next process that is free.
func (f *function) scoreRows(arguments arguments, scores []python.Score) {
	waiting := make(chan int, len(scores))
	for row := range scores {
		waiting <- row
	}
	close(waiting)
	var running sync.WaitGroup
	for _, worker := range f.workers {
		running.Go(func() {
			for row := range waiting {
				f.caller(worker, arguments).score([][]int{{row}}, scores)
			}
		})
	}
	running.Wait()
}

// scoreGroups never splits a group among calls, as a function may compare its completions.
func (f *function) scoreGroups(arguments arguments, groups [][]int, scores []python.Score) {
	calls := pack(groups, min(maxCallRows, (len(scores)+len(f.workers)-1)/len(f.workers)))
	var running sync.WaitGroup
	for w, worker := range f.workers {
		// A fixed share, so that a function with state sees the same rows in every run.
		running.Go(func() {
			for i := w; i < len(calls); i += len(f.workers) {
				f.caller(worker, arguments).score(calls[i], scores)
			}
		})
	}
	running.Wait()
}

func (f *function) verdict(score python.Score) Verdict {
	if score.Error != "" {
		return Verdict{Reason: f.name + ": " + score.Error, Failed: true}
	}
	verdict := Verdict{Extracted: score.Extracted, Reason: score.Reason}
	for _, name := range slices.Sorted(maps.Keys(score.Metrics)) {
		verdict.More = append(verdict.More, format.Field{Name: format.MetricPrefix + name, Value: score.Metrics[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(score.Texts)) {
		verdict.More = append(verdict.More, format.Field{Name: logPrefix + name, Value: score.Texts[name]})
	}
	if score.Reward == nil {
		verdict.Reason = cmp.Or(score.Reason, f.name+": it returned None")
		verdict.Abstained = true
		return verdict
	}
	verdict.Reward = score.Reward
	verdict.Correct = score.Correct
	return verdict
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
