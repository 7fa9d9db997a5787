package main

import (
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// teacher is what score --as teacher made of one row.
type teacher struct {
	logProbs, top []float64
	ids           []int32
	k             int // of those for each token
}

// readTeacher reads what a loss needs. It gives nil for a row that the teacher did not score.
func readTeacher(rows *format.Batch, i, tokens int, l *loss.Loss, vocabulary int) (_ *teacher, err error) {
	t := &teacher{}
	for _, list := range []struct {
		need   loss.Need
		column format.Column[[]float32]
		into   *[]float64
	}{{loss.Teacher, format.TeacherLogprobs, &t.logProbs}, {loss.TeacherTop, format.TeacherTopLogprobs, &t.top}} {
		if !l.Has(list.need) {
			continue
		} else if rows.Has(list.column.Name()) && rows.Value(list.column.Name(), i) == nil {
			return nil, nil
		} else if *list.into, err = format.FloatsAt(list.column, rows, i); err != nil {
			return nil, err
		} else if slices.ContainsFunc(*list.into, func(logProb float64) bool { return logProb > 1e-3 }) {
			return nil, fmt.Errorf("%s: %s holds a value above 0, which is no log-probability", rows.Where(i), list.column.Name())
		}
	}
	if l.Has(loss.TeacherTop) {
		ids, err := format.TopIDs("teacher").Get(rows.Slice(i, i+1))
		if err != nil {
			return nil, err
		}
		t.ids, t.k = ids[0], len(ids[0])/tokens
	}
	switch {
	case l.Has(loss.Teacher) && len(t.logProbs) != tokens:
		err = fmt.Errorf("%s has %d values for %d tokens", format.TeacherLogprobs.Name(), len(t.logProbs), tokens)
	case l.Has(loss.TeacherTop) && (t.k == 0 || len(t.ids) != t.k*tokens || len(t.top) != len(t.ids)):
		err = fmt.Errorf("teacher_top_ids and %s have %d and %d values for %d tokens", format.TeacherTopLogprobs.Name(), len(t.ids), len(t.top), tokens)
	default:
		err = policy.CheckTokens(t.ids, vocabulary)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", rows.Where(i), err)
	}
	return t, nil
}

func (t *teacher) teach(token *loss.Token, at int) {
	if t.logProbs != nil {
		token.Teacher = t.logProbs[at]
	}
	if t.k > 0 {
		token.Top = &loss.Top{IDs: t.ids[at*t.k:][:t.k], Teacher: t.top[at*t.k:][:t.k]}
	}
}
