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

// A Pipeline is stages that answer rows with rows. It starts at the first round, so a finished run loads no model.
type Pipeline struct {
	Name    string // for messages
	Command *exec.Cmd

	group    *Group
	stdin    io.Closer
	requests *format.Writer
	replies  *format.StepReader
}

func (p *Pipeline) start() (err error) {
	p.Command.Stderr = os.Stderr
	in, inErr := p.Command.StdinPipe()
	out, outErr := p.Command.StdoutPipe()
	if err = cmp.Or(inErr, outErr); err == nil {
		p.group, err = Start(p.Command)
	}
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", p.Name, err)
	}
	p.stdin, p.requests = in, format.NewWriter(in, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	p.replies = format.NewStepReader(format.NewReader(out, "the pipeline's output"))
	return nil
}

// Round sends requests as a step of their own, which is how the child knows that it has them all.
func (p *Pipeline) Round(requests *format.Batch) (*format.Batch, error) {
	if p.group == nil {
		if err := p.start(); err != nil {
			return nil, err
		}
	}
	sent := make(chan error, 1)
	go func() { sent <- p.requests.Write(requests) }() // the child may answer before it has read them all
	rows, err := p.replies.Next()
	if errors.Is(err, io.EOF) || errors.Is(err, format.ErrEmpty) || errors.Is(err, format.ErrCut) {
		return nil, fmt.Errorf("%s ended before it had answered; look for its error above", p.Name)
	} else if err != nil {
		return nil, err
	}
	return rows, <-sent
}

// Finish ends the child's input, and wants it to end well.
func (p *Pipeline) Finish() error {
	if p.group == nil {
		return nil
	}
	closeErr := errors.Join(p.requests.Close(), p.stdin.Close())
	if rows, err := p.replies.Next(); err == nil {
		return fmt.Errorf("%s: the pipeline wrote rows that no request asked for", rows.Where(0))
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	if err := cmp.Or(p.Command.Wait(), closeErr); err != nil {
		return fmt.Errorf("%s failed: %w", p.Name, err)
	}
	return nil
}

// Kill ends all its processes.
func (p *Pipeline) Kill() {
	if p.group != nil {
		p.group.Close()
	}
}
