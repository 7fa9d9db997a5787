package task

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
	"github.com/rlpipe/rlpipe/internal/method"
)

// levels is how many difficulties a task has, unless its source sets another number.
const levels = 5

// levelled defines a task whose difficulty is one number from 1 to highest, which its rows then carry.
func levelled(name, summary string, highest int, draw func(r *random.Stream, level int) problem) method.Entry[Task] {
	setting := method.String("level", "1", fmt.Sprintf("the difficulty, from 1 to %d, or a range such as 1-3", highest))
	return define(name, summary, []method.Setting{setting}, func(v method.Values) (generator, error) {
		from, to, isRange := strings.Cut(v.String("level"), "-")
		if !isRange {
			to = from
		}
		low, lowErr := strconv.Atoi(from)
		high, highErr := strconv.Atoi(to)
		if cmp.Or(lowErr, highErr) != nil || low < 1 || low > high || high > highest {
			return nil, fmt.Errorf("level must be from 1 to %d, or a range such as 1-3, not %q", highest, v.String("level"))
		}
		return func(r *random.Stream) problem {
			level := r.IntBetween(low, high)
			p := draw(r, level)
			return problem{p.key, p.question, func() format.Object { return append(p.columns(), format.Field{Name: "level", Value: level}) }}
		}, nil
	})
}

// worked gives the columns of a problem whose solution is some lines of working and then the answer.
func worked(verifier, answer string, working ...string) func() format.Object {
	return func() format.Object {
		return format.Object{
			{Name: "answer", Value: answer},
			{Name: "solution", Value: strings.Join(working, "\n") + "\nAnswer: " + answer},
			{Name: "verifier", Value: verifier},
		}
	}
}

func commas(numbers []int) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.Itoa(n)
	}
	return strings.Join(items, ", ")
}

func oneOf[T any](r *random.Stream, items ...T) T { return items[r.Below(int64(len(items)))] }
