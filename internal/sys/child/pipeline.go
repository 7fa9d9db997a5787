package child

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/rlpipe/rlpipe/format"
)

// A Pipeline is a command, such as "sample | verify", that answers each batch of rows with a batch of rows.
// It starts only at the first round, so that a run which is already finished loads no model.
type Pipeline struct {
	Name    string // what error messages call the pipeline
	Command *exec.Cmd

	group    *Group // nil until the command has started
	stdin    io.Closer
	requests *format.Writer
	replies  *format.StepReader
}

func (p *Pipeline) start() error {
	p.Command.Stderr = os.Stderr
	stdin, err := p.Command.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := p.Command.StdoutPipe()
	if err != nil {
		return err
	}
	p.group, err = Start(p.Command)
	if err != nil {
		return err
	}
	p.stdin = stdin
	p.requests = format.NewWriter(stdin, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	p.replies = format.NewStepReader(format.NewReader(stdout, "the pipeline's output"))
	return nil
}

// Round sends requests to the pipeline and returns its answer.
// The requests must form one whole step, which is how the pipeline knows that it has read every request.
func (p *Pipeline) Round(requests *format.Batch) (*format.Batch, error) {
	if p.group == nil {
		if err := p.start(); err != nil {
			return nil, fmt.Errorf("cannot start %s: %w", p.Name, err)
		}
	}
	// The pipeline may begin to answer before it has read everything, so writing must not hold up reading.
	sent := make(chan error, 1)
	go func() { sent <- p.requests.Write(requests) }()

	rows, err := p.replies.Next()
	if errors.Is(err, io.EOF) || errors.Is(err, format.ErrEmpty) || errors.Is(err, format.ErrCut) {
		return nil, fmt.Errorf("%s ended before it had answered; look for its error above", p.Name)
	}
	if err != nil {
		return nil, err
	}
	return rows, <-sent
}

// Finish closes the pipeline's input and waits for it. It returns an error if the pipeline fails or writes more rows.
func (p *Pipeline) Finish() error {
	if p.group == nil {
		return nil
	}
	closeErr := errors.Join(p.requests.Close(), p.stdin.Close())
	rows, err := p.replies.Next()
	if err == nil {
		return fmt.Errorf("%s: the pipeline wrote rows that no request asked for", rows.Where(0))
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if err := cmp.Or(p.Command.Wait(), closeErr); err != nil {
		return fmt.Errorf("%s failed: %w", p.Name, err)
	}
	return nil
}

// Kill ends all of the pipeline's processes.
func (p *Pipeline) Kill() {
	if p.group != nil {
		p.group.Close()
	}
}
