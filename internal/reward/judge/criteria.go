package judge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
)

const (
	rubricColumn = "rubric"
	mostCriteria = 1000
)

// A criterion with a negative weight names a fault.
type criterion struct {
	text   string
	weight float64
	rule   *regexp.Regexp // nil asks the judge
}

type criteria []criterion

var errRubricForm = fmt.Errorf(`the rubric must be a list of 1 to %d texts, or of objects such as {"criterion": "It gives the date", "weight": 2}`, mostCriteria)

// criteriaOf reads a row's rubric: a list, or that as JSON text.
func criteriaOf(rows *format.Batch, i int) (all criteria, err error) {
	var items []json.RawMessage
	if json.Unmarshal([]byte(template.AsText(rows.Value(rubricColumn, i))), &items) != nil || len(items) == 0 || len(items) > mostCriteria {
		return nil, errRubricForm
	}
	total := 0.0
	for _, item := range items {
		var written struct {
			Criterion, Description, Contains, Pattern string
			Weight, Points                            *float64
		}
		if json.Unmarshal(item, &written.Criterion) != nil && json.Unmarshal(item, &written) != nil {
			return nil, errRubricForm
		}
		c := criterion{text: cmp.Or(written.Criterion, written.Description), weight: *cmp.Or(written.Weight, written.Points, new(1.0))}
		if pattern := cmp.Or(written.Pattern, regexp.QuoteMeta(written.Contains)); pattern != "" {
			if c.rule, err = regexp.Compile(pattern); err != nil {
				return nil, fmt.Errorf("the rubric's pattern: %w", err)
			}
		} else if c.text == "" {
			return nil, errRubricForm
		}
		all, total = append(all, c), total+math.Abs(c.weight)
	}
	if total == 0 || math.IsInf(total, 0) {
		return nil, errors.New("the rubric's weights must be finite, and not all 0")
	}
	return all, nil
}

// reward lies between 0 and 1. A fault earns its weight by being absent.
func (all criteria) reward(scores []float64) float64 {
	var earned, total float64
	for i, c := range all {
		if total += math.Abs(c.weight); c.weight > 0 {
			earned += c.weight * scores[i]
		} else {
			earned -= c.weight * (1 - scores[i])
		}
	}
	return earned / total
}
