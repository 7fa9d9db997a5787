package rounds

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// This file has small operations on rows that several rules use.

func rowAt(rows *format.Batch, i int) *format.Batch { return rows.Slice(i, i+1) }

// groupName returns the group of a request, which has one row.
func groupName(request *format.Batch) string {
	return fmt.Sprint(request.Value(format.Group.Name(), 0))
}

// withOwnLoss sets loss_kind and loss_part. The update stage then trains the rows with that loss, and aggregates them
// separately from the step's other rows.
func withOwnLoss(rows *format.Batch, loss, part string) *format.Batch {
	rows = format.LossKind.Fill(rows, loss)
	return format.LossPart.Fill(rows, part)
}

// A roleRequest says how to turn a prompt into a request for one of several roles, such as a planner or a checker.
type roleRequest struct {
	role        string
	groupSuffix string // appended to the prompt's group name, so that the role's rollouts form a separate group
	instruction string // optional text to append to the question
}

// from returns the request for one prompt.
func (r roleRequest) from(prompt *format.Batch) (*format.Batch, error) {
	questions, err := template.Questions(prompt)
	if err != nil {
		return nil, err
	}
	if r.instruction != "" {
		questions[0] += "\n\n" + r.instruction
	}
	request := format.Role.Fill(prompt, r.role)
	request = format.Group.Fill(request, groupName(prompt)+r.groupSuffix)
	return template.WithQuestions(request, questions, nil)
}

// parseRows reads a JSON object, or a list of them. Error messages call the input by name.
func parseRows(text []byte, name string) (*format.Batch, error) {
	return readRows(bytes.NewReader(text), name)
}

// readRows reads all of an input, in any format.
func readRows(input io.Reader, name string) (*format.Batch, error) {
	reader := format.NewReader(input, name)
	defer reader.Close()
	var parts []*format.Batch
	for {
		part, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, format.ErrEmpty) {
			return format.Concat(parts...), nil
		}
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
}
