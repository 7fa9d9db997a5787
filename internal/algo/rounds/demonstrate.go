package rounds

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

// demonstrations gives each prompt's. All are looked at, so that one which is missing is found before it is needed.
func demonstrations(prompts *format.Batch, column string) ([]string, error) {
	source, texts := template.Source{Rows: prompts}, make([]string, prompts.Len())
	for i := range texts {
		var err error
		if texts[i], err = source.Text(column, i); err != nil || strings.TrimSpace(texts[i]) == "" {
			return nil, fmt.Errorf("%s: no demonstration (in %s), which this method needs; name their column with demonstration=NAME", prompts.Where(i), column)
		}
	}
	return texts, nil
}

// demonstration is a row of the group that the policy did not write. It has no reward, so it enters no statistic.
func (g *group) demonstration(column string) (*format.Batch, error) {
	texts, err := demonstrations(g.request, column)
	if err != nil {
		return nil, err
	}
	row := format.Demonstration.Fill(format.Completion.Fill(g.again().Without(format.Samples.Name()), texts[0]), true)
	row = inherit(format.MaxTokens, g.rows, inherit(format.PromptTokens, g.rows, row, &err), &err)
	return format.Index.Fill(row, int32(g.rows.Len())), err
}

func fest(samples int, path, column, loss string) Rule {
	load := sync.OnceValues(func() (*format.Batch, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		pool, err := readAll(file, path)
		if err == nil && pool.Len() == 0 {
			err = fmt.Errorf("%s has no rows", path)
		} else if err == nil {
			_, err = demonstrations(pool, column)
		}
		if err != nil {
			return nil, err
		}
		ids, err := format.PromptIDs(pool)
		if err != nil {
			return nil, err
		}
		return format.PromptID.Set(pool.Without(format.Policy.Name(), format.Seed.Name()), ids, nil), nil
	})
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		pool, err := load()
		if err != nil {
			return nil, err
		}
		order, stream := make([]int, pool.Len()), s.stream("demonstrations")
		for i := range order {
			order[i] = i
		}
		random.Shuffle(stream, order)
		requests := []*format.Batch{s.Prompts}
		for _, i := range order[:min(len(order), s.Prompts.Len())] {
			request := format.Group.Fill(pool.Slice(i, i+1), fmt.Sprint(pool.Value(format.PromptID.Name(), i), "/guided", i))
			requests = append(requests, ownLoss(format.Seed.Fill(request, stream.Below(1<<53)), loss, "guided"))
		}
		groups, err := s.draw(samples, requests...)
		for _, g := range groups {
			if g.request.Value(format.LossPart.Name(), 0) == "guided" {
				shown, err := g.demonstration(column)
				if err != nil {
					return nil, err
				}
				g.rows = format.Concat(g.rows, shown)
			}
		}
		return rowsOf(groups), err
	}}
}

var wordOrNumber = regexp.MustCompile(`[\pL\pN]+(?:[.,]\pN+)*`)

// outline is a solution with its answer blotted out. A plain answer is sought as a whole word or number.
func outline(solution, answer string) string {
	if answer = strings.TrimSpace(answer); answer == "" {
		return solution
	} else if wordOrNumber.FindString(answer) != answer {
		return strings.ReplaceAll(solution, answer, "?")
	}
	return wordOrNumber.ReplaceAllStringFunc(solution, func(word string) string {
		if word == answer {
			return "?"
		}
		return word
	})
}

// repair is SORT's rule. A row's own plan wins over an outline of its demonstration.
func repair(samples int, column string, weight float64) Rule {
	plan := format.NewColumn[string]("plan")
	return Rule{Make: func(s *Step) (*format.Batch, error) {
		if _, err := demonstrations(s.Prompts, column); err != nil {
			return nil, err
		}
		groups, err := s.draw(samples, s.Prompts)
		failed := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return !g.failed() })
		for _, g := range failed {
			shown, err := g.demonstration(column)
			if err != nil {
				return nil, err
			}
			if text := func(name string) string { return template.AsText(shown.Value(name, 0)) }; shown.Value(plan.Name(), 0) == nil {
				shown = plan.Fill(shown, outline(text(format.Completion.Name()), text(format.Answer.Name())))
			}
			g.rows = format.Concat(g.rows, format.LossWeight.Fill(ownLoss(shown, "sort", "repair"), weight))
		}
		return format.SetMetric(rowsOf(groups), "repaired_groups", float64(len(failed))), err
	}}
}
