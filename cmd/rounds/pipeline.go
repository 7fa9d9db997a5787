package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/child"
)

// A pipeline is the child. It starts at the first round, so a finished run loads no model.
type pipeline struct {
	script   string
	cmd      *exec.Cmd
	group    *child.Group
	stdin    io.Closer
	requests *format.Writer
	replies  *format.StepReader
}

func (p *pipeline) start() (err error) {
	p.cmd = exec.Command("bash", "-o", "pipefail", "-c", p.script)
	p.cmd.Stderr = os.Stderr
	in, inErr := p.cmd.StdinPipe()
	out, outErr := p.cmd.StdoutPipe()
	if err = cmp.Or(inErr, outErr); err == nil {
		p.group, err = child.Start(p.cmd)
	}
	if err != nil {
		return fmt.Errorf("cannot start the pipeline: %w", err)
	}
	p.stdin, p.requests = in, format.NewWriter(in, format.Options{Format: format.Arrow, Stages: []format.Stage{}})
	p.replies = format.NewStepReader(format.NewReader(out, "the pipeline's output"))
	return nil
}

// round sends requests as a step of their own, which is how the child knows that it has them all.
func (p *pipeline) round(requests *format.Batch) (*format.Batch, error) {
	if p.group == nil {
		if err := p.start(); err != nil {
			return nil, err
		}
	}
	sent := make(chan error, 1)
	go func() { sent <- p.requests.Write(requests) }() // the child may answer before it has read them all
	rows, err := p.replies.Next()
	if errors.Is(err, io.EOF) || errors.Is(err, format.ErrEmpty) || errors.Is(err, format.ErrCut) {
		return nil, fmt.Errorf("the pipeline %q ended before it had answered; look for its error above", p.script)
	} else if err != nil {
		return nil, err
	}
	return rows, <-sent
}

// finish ends the child's input, and wants it to end well.
func (p *pipeline) finish() error {
	if p.group == nil {
		return nil
	}
	closeErr := errors.Join(p.requests.Close(), p.stdin.Close())
	if rows, err := p.replies.Next(); err == nil {
		return fmt.Errorf("%s: the pipeline wrote rows that no request asked for", rows.Where(0))
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	if err := cmp.Or(p.cmd.Wait(), closeErr); err != nil {
		return fmt.Errorf("the pipeline %q failed: %w", p.script, err)
	}
	return nil
}

func (p *pipeline) kill() {
	if p.group != nil {
		p.group.Close()
	}
}
