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

// A local model is a sample or a score process, so that verify itself needs no XLA.
type local struct {
	name   string
	stages map[string]*child.Pipeline // by their arguments
}

var (
	chatNumber = format.NewColumn[int64]("chat")
	spellings  = []string{"Yes", "No", "yes", "no", "YES", "NO"}
)

func (l *local) ask(rows []format.Object, stage string, flags ...string) (*format.Batch, []int64, error) {
	key := fmt.Sprint(stage, flags)
	if l.stages[key] == nil {
		if self, err := os.Executable(); err == nil {
			if beside, err := exec.LookPath(filepath.Join(filepath.Dir(self), stage)); err == nil {
				stage = beside
			}
		}
		cmd := exec.Command(stage, append(flags, "--quiet", "--model="+l.name, "--template-args="+noThinking)...)
		cmd.Env = append(os.Environ(), "RLPIPE_RUN=", "RLPIPE_POLICY=", "RLPIPE_SHARD=")
		if l.stages == nil {
			l.stages = map[string]*child.Pipeline{}
		}
		l.stages[key] = &child.Pipeline{Name: "the judge " + l.name, Command: cmd}
	}
	answers, err := l.stages[key].Round(format.AsStep(format.Step.Fill(format.FromRows(rows), 0)))
	if err != nil {
		return nil, nil, err
	}
	numbers, err := chatNumber.Get(answers)
	return answers, numbers, err
}

func request(number int, c chat, more ...format.Field) format.Object {
	return append(format.Object{{Name: chatNumber.Name(), Value: number}, {Name: format.Messages.Name(), Value: c}}, more...)
}

func (l *local) write(chats []chat, tokens int) ([]final.Completion, error) {
	var rows []format.Object
	for i, c := range chats {
		rows = append(rows, request(i, c))
	}
	answers, numbers, err := l.ask(rows, "sample", "--temperature=0", fmt.Sprint("--max-tokens=", tokens))
	completions := make([]final.Completion, len(chats))
	for i, number := range numbers {
		c := &completions[number]
		c.Text, _ = answers.Value(format.Completion.Name(), i).(string)
		c.StartsInReasoning, _ = answers.Value(format.StartsInReasoning.Name(), i).(bool)
		c.Cut = answers.Value(format.Finish.Name(), i) == "length"
	}
	return completions, err
}

// reasons needs only the first tokens, since sample says whether the template opened the reasoning.
func (l *local) reasons(c chat, _ int) (thinks, sure bool, err error) {
	const openingTokens = 8
	l.close() // each process holds a copy of the model
	defer l.close()
	completions, err := l.write([]chat{c}, openingTokens)
	if err != nil {
		return false, false, err
	}
	return hasReasoning(completions[0]), true, nil
}

// weigh scores each spelling as a completion that goes on. They share their prompt, which is computed once.
func (l *local) weigh(chats []chat) ([]odds, error) {
	var rows []format.Object
	for i, c := range chats {
		for _, word := range spellings {
			rows = append(rows, request(i, c, format.Field{Name: format.Completion.Name(), Value: word}, format.Field{Name: format.Finish.Name(), Value: "length"}))
		}
	}
	// Under a context, a prompt that is too long is left unscored, and ends nothing.
	answers, numbers, err := l.ask(rows, "score", "--context={question}")
	if err != nil {
		return nil, err
	}
	logProbs, unscored, err := format.PolicyLogprobs.Nullable(answers)
	all := make([]odds, len(chats))
	for i := range logProbs {
		sum := 0.0
		for _, logProb := range logProbs[i] {
			sum += float64(logProb)
		}
		if !unscored[i] {
			all[numbers[i]].add(spellings[i%len(spellings)], math.Exp(sum))
		}
	}
	return all, err
}

func (l *local) close() {
	for _, stage := range l.stages {
		stage.Kill()
	}
	clear(l.stages)
}
