package judge

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// A localBackend runs a model in child processes of sample and score, so that verify itself needs no XLA.
type localBackend struct {
	modelName string
	processes map[string]*child.Pipeline // keyed by stage and flags
}

func newLocalBackend(modelName string) *localBackend {
	return &localBackend{modelName: modelName, processes: map[string]*child.Pipeline{}}
}

// chatIndex travels with each row, and tells which chat the row belongs to when it comes back.
var chatIndex = format.NewColumn[int64]("chat")

// yesNoSpellings are the completions whose probabilities firstWord adds up.
var yesNoSpellings = []string{"Yes", "No", "yes", "no", "YES", "NO"}

func chatRow(index int, prompt chat) format.Object {
	return format.Object{{Name: chatIndex.Name(), Value: index}, {Name: format.Messages.Name(), Value: prompt}}
}

func (b *localBackend) generate(chats []chat, maxTokens int) ([]final.Completion, error) {
	rows := make([]format.Object, len(chats))
	for i, prompt := range chats {
		rows[i] = chatRow(i, prompt)
	}
	sampled, err := b.run(rows, "sample", "--temperature=0", fmt.Sprint("--max-tokens=", maxTokens))
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(sampled)
	indices := chatIndex.Require(scan)
	texts := format.Completion.Lookup(scan)
	startsInReasoning := format.StartsInReasoning.Lookup(scan)
	finishes := format.Finish.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	completions := make([]final.Completion, len(chats))
	for row, index := range indices {
		completions[index] = final.Completion{
			Text:              texts.Values[row],
			StartsInReasoning: startsInReasoning.Values[row],
			Cut:               finishes.Values[row] == "length",
		}
	}
	return completions, nil
}

// firstWord runs the score stage to compute the probability of each spelling. The spellings of a chat share their
// prompt, which score processes only once.
func (b *localBackend) firstWord(chats []chat) ([]yesNo, error) {
	var rows []format.Object
	for i, prompt := range chats {
		for _, word := range yesNoSpellings {
			rows = append(rows, append(chatRow(i, prompt),
				format.Field{Name: format.Completion.Name(), Value: word},
				format.Field{Name: format.Finish.Name(), Value: "length"}, // so that no end token is scored
			))
		}
	}
	// With --context, score leaves a prompt that is too long unscored, where it would otherwise fail.
	scored, err := b.run(rows, "score", "--context={question}")
	if err != nil {
		return nil, err
	}
	scan := format.NewScanner(scored)
	indices := chatIndex.Require(scan)
	logprobs := format.PolicyLogprobs.RequireNullable(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	answers := make([]yesNo, len(chats))
	for row, index := range indices {
		if !logprobs.Has(row) {
			continue
		}
		sum := 0.0
		for _, logprob := range logprobs.Values[row] {
			sum += float64(logprob)
		}
		answers[index].add(yesNoSpellings[row%len(yesNoSpellings)], math.Exp(sum))
	}
	return answers, nil
}

// detectReasoning needs only the first few tokens, because sample says whether the template opened the reasoning.
func (b *localBackend) detectReasoning(prompt chat, _ int) (reasoningMode, error) {
	const openingTokens = 8
	// Each process holds a copy of the model, so the other processes are stopped while this probe runs.
	b.close()
	defer b.close()
	completions, err := b.generate([]chat{prompt}, openingTokens)
	if err != nil {
		return reasoningUnknown, err
	}
	if hasReasoning(completions[0]) {
		return alwaysReasons, nil
	}
	return repliesDirectly, nil
}

// run passes rows through a stage as one step. The stage's process stays alive for later calls.
func (b *localBackend) run(rows []format.Object, stage string, flags ...string) (*format.Batch, error) {
	key := fmt.Sprint(stage, flags)
	if b.processes[key] == nil {
		flags = append(flags, "--quiet", "--model="+b.modelName, "--template-args="+noThinking)
		cmd := exec.Command(findStage(stage), flags...)
		// The judge must not load the policy of the run that this verify belongs to.
		cmd.Env = append(os.Environ(), "RLPIPE_RUN=", "RLPIPE_POLICY=", "RLPIPE_SHARD=")
		b.processes[key] = &child.Pipeline{Name: "the judge " + b.modelName, Command: cmd}
	}
	step := format.AsStep(format.Step.Fill(format.FromRows(rows), 0))
	return b.processes[key].Round(step)
}

// findStage prefers the command beside this executable, which is of the same release, to one on the PATH.
func findStage(name string) string {
	self, err := os.Executable()
	if err != nil {
		return name
	}
	beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), name))
	if err != nil {
		return name
	}
	return beside
}

func (b *localBackend) close() {
	for _, process := range b.processes {
		process.Kill()
	}
	clear(b.processes)
}
