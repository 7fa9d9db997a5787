package rounds

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// This file has what FEST and SORT share. A demonstration is a solution from the data, which the policy did not write.

func demonstrationSetting(column *string) method.Setting {
	const usualColumns = "solution or data_answer or data_completion or canonical_solution"
	return method.String(column, "demonstration", usualColumns, "the column that holds the demonstration")
}

// readDemonstrations returns each prompt's demonstration.
// The argument column may list alternatives, as in "solution or answer".
func readDemonstrations(prompts *format.Batch, column string) ([]string, error) {
	source := template.Source{Rows: prompts}
	texts := make([]string, prompts.Len())
	for i := range texts {
		text, err := source.Text(column, i)
		if err != nil || strings.TrimSpace(text) == "" {
			return nil, fmt.Errorf("%s: no demonstration (in %s), which this method needs; "+
				"name their column with demonstration=NAME", prompts.Where(i), column)
		}
		texts[i] = text
	}
	return texts, nil
}

// demonstrationRow returns the prompt's demonstration as a further row for its group.
// The row has no reward, so it enters none of the group's statistics.
func demonstrationRow(g *group, column string) (*format.Batch, error) {
	texts, err := readDemonstrations(g.request, column)
	if err != nil {
		return nil, err
	}
	row := g.followUp().Without(format.Samples.Name())
	row = format.Completion.Fill(row, texts[0])
	row = format.Demonstration.Fill(row, true)
	row, err = inherit(format.PromptTokens, g.rows, row)
	if err != nil {
		return nil, err
	}
	row, err = inherit(format.MaxTokens, g.rows, row)
	if err != nil {
		return nil, err
	}
	return format.Index.Fill(row, int32(g.rows.Len())), nil
}
