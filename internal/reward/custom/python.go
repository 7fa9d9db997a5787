package custom

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/python"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// maxCallRows bounds the rows in one call of a function, so that one --timeout suits inputs of any size.
const maxCallRows = 1024

// A Module is a user's Python file or module, with reward functions that were written for TRL or verl.
// Its functions share its processes, and so its globals, as they would in a trainer.
type Module struct {
	source    string           // the file's path or the module's name
	workers   []*python.Worker // one process for each job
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

// Add returns the verifier of one of the module's functions, which can be used after Start.
// The verifiers of a module must be given whole steps, and only one may run at a time.
func (m *Module) Add(named python.Function, notef func(string, ...any)) verifier.Verifier {
	f := &function{name: m.source + ":" + named.Name, index: len(m.functions), workers: m.workers, notef: notef}
	m.functions = append(m.functions, f)
	for _, worker := range m.workers {
		worker.Functions = append(worker.Functions, named)
	}
	return f
}

// Start starts the processes and loads the functions. Close must be called even if Start fails.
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

// A function is the verifier of one reward function.
type function struct {
	python.Signature
	name        string // FILE:FUNC
	index       int    // the function's position in each worker's Functions
	workers     []*python.Worker
	notef       func(string, ...any)
	notedAnswer bool // noteDifferentAnswer has printed its note
}

func (f *function) Verify(step *format.Batch) ([]verifier.Verdict, error) {
	arguments, err := f.argumentsFor(step)
	if err != nil {
		return nil, err
	}
	scores := make([]python.Score, step.Len())
	if f.Style == python.Verl {
		f.scoreRows(arguments, scores)
	} else {
		groups, err := promptGroups(step)
		if err != nil {
			return nil, err
		}
		f.scoreGroups(arguments, groups, scores)
	}
	verdicts := make([]verifier.Verdict, len(scores))
	for row, score := range scores {
		if err := arguments.rowErrors[row]; err != nil {
			score = python.Score{Error: err.Error()}
		}
		verdicts[row] = f.verdict(score)
	}
	return verdicts, nil
}

func (f *function) argumentsFor(step *format.Batch) (arguments, error) {
	if f.Style != python.TRL {
		return verlArguments(step)
	}
	f.noteDifferentAnswer(step)
	return trlArguments(step)
}

// noteDifferentAnswer tells the user, once, if the function's argument "answer" differs from the rows' answer
// column. That happens for GSM8K, where the prompts stage extracts the gold from a worked solution.
func (f *function) noteDifferentAnswer(step *format.Batch) {
	const dataColumn = "data_answer"
	if !f.TakesAnswer || f.notedAnswer || !step.Has(dataColumn) {
		return
	}
	for row := range step.Len() {
		original := string(format.AppendJSON(nil, step.Value(dataColumn, row)))
		gold := string(format.AppendJSON(nil, step.Value(format.Answer.Name(), row)))
		if original == gold || original == "null" || gold == "null" {
			continue
		}
		f.notedAnswer = true
		f.notef("%s gets as answer the data's own value, as in TRL: %s, from the column %s; "+
			"to give it the gold that the rows show, %s, add --column %s=answer",
			f.name, abridge(original), dataColumn, abridge(gold), dataColumn)
		return
	}
}

// abridge shortens a text in the middle, because a worked solution has its answer at the end.
func abridge(text string) string {
	const runesPerEnd = 24
	runes := []rune(text)
	if len(runes) <= 2*runesPerEnd {
		return text
	}
	return string(runes[:runesPerEnd]) + "…" + string(runes[len(runes)-runesPerEnd:])
}

// caller returns a caller that runs this function in one worker, on rows of the given arguments.
func (f *function) caller(worker *python.Worker, arguments arguments) *caller {
	return &caller{worker: worker, request: func(rows []int) python.Request {
		request := arguments.request(rows)
		request.Function = f.index
		return request
	}}
}

// scoreRows calls the function once for each row, in whichever process is free next.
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

// scoreGroups divides a step among the processes. It never splits a prompt's group between calls, because
// a function may compare the completions of a group.
func (f *function) scoreGroups(arguments arguments, groups [][]int, scores []python.Score) {
	rowsPerWorker := (len(scores) + len(f.workers) - 1) / len(f.workers)
	calls := packIntoCalls(groups, min(maxCallRows, rowsPerWorker))
	var running sync.WaitGroup
	for first, worker := range f.workers {
		// Each worker gets a fixed share, so that a function with state sees the same rows in every run.
		running.Go(func() {
			for i := first; i < len(calls); i += len(f.workers) {
				f.caller(worker, arguments).score(calls[i], scores)
			}
		})
	}
	running.Wait()
}

func (f *function) verdict(score python.Score) verifier.Verdict {
	if score.Error != "" {
		return verifier.Crashed(f.name + ": " + score.Error)
	}
	var logs format.Object
	for _, name := range slices.Sorted(maps.Keys(score.Metrics)) {
		logs = append(logs, format.Field{Name: format.MetricPrefix + name, Value: score.Metrics[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(score.Texts)) {
		logs = append(logs, format.Field{Name: logPrefix + name, Value: score.Texts[name]})
	}
	verdict := verifier.Verdict{Extracted: score.Extracted, Reason: score.Reason, Columns: logs}
	if score.Reward == nil {
		verdict.Reason = cmp.Or(score.Reason, f.name+": it returned None")
		verdict.Abstained = true
		return verdict
	}
	verdict.Reward = score.Reward
	verdict.Correct = score.Correct
	return verdict
}

// promptGroups returns the rows of each prompt's group. If no column identifies the prompt, each row is a group.
func promptGroups(step *format.Batch) ([][]int, error) {
	promptColumns := []string{
		format.Group.Name(),
		format.PromptID.Name(),
		format.Messages.Name(),
		format.Prompt.Name(),
		format.PromptTokens.Name(),
	}
	if slices.ContainsFunc(promptColumns, step.Has) {
		names, err := format.Groups(step)
		return verifier.Partition(names), err
	}
	groups := make([][]int, step.Len())
	for row := range groups {
		groups[row] = []int{row}
	}
	return groups, nil
}

// packIntoCalls returns the groups of each call. A call takes whole groups until it has at least size rows.
func packIntoCalls(groups [][]int, size int) [][][]int {
	var calls [][][]int
	start, rows := 0, 0
	for i, group := range groups {
		rows += len(group)
		if rows >= size || i == len(groups)-1 {
			calls = append(calls, groups[start:i+1])
			start = i + 1
			rows = 0
		}
	}
	return calls
}
