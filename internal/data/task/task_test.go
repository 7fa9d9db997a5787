package task

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

type sum struct {
	a, b int
	op   rune
}

// parse checks each answer with Go's own evaluator of constants.
func parse(t rapid.TB, rows []format.Object) map[sum]bool {
	sums := map[sum]bool{}
	for _, row := range rows {
		question, _ := row.Get("question")
		answer, _ := row.Get("answer")
		var s sum
		if _, err := fmt.Sscanf(question.(string), "What is %d %c %d?", &s.a, &s.op, &s.b); err != nil || sums[s] {
			t.Fatalf("%q is misworded or repeated: %v", question, err)
		}
		got, err := types.Eval(token.NewFileSet(), nil, token.NoPos, fmt.Sprintf("%d %c %d", s.a, s.op, s.b))
		if err != nil || got.Value.ExactString() != answer || strings.HasPrefix(answer.(string), "-") {
			t.Fatalf("%s %s: %v, %v", question, answer, got.Value, err)
		}
		sums[s] = true
	}
	return sums
}

func build(t rapid.TB, spec string) Task {
	task, err := Tasks.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return task
}

func TestArithmeticDefaults(t *testing.T) {
	task := build(t, "arithmetic")
	train, test := parse(t, task.Train(0)), parse(t, task.Test())
	if len(train) != 2000 || len(test) != 200 {
		t.Errorf("%d train and %d test problems", len(train), len(test))
	}
	everything := build(t, "arithmetic:train=9999,test=9999")
	all := parse(t, append(everything.Train(0), everything.Test()...))
	if want := 39*39 + 39*40/2 + 19*11; len(all) != want {
		t.Errorf("%d problems in all, want %d", len(all), want)
	}
	low, high := map[rune][2]int{}, map[rune][2]int{}
	for s := range all {
		if _, seen := low[s.op]; !seen {
			low[s.op] = [2]int{s.a, s.b}
		}
		low[s.op] = [2]int{min(low[s.op][0], s.a), min(low[s.op][1], s.b)}
		high[s.op] = [2]int{max(high[s.op][0], s.a), max(high[s.op][1], s.b)}
	}
	want := []map[rune][2]int{{'+': {2, 2}, '-': {2, 2}, '*': {2, 2}}, {'+': {40, 40}, '-': {40, 40}, '*': {20, 12}}}
	if diff := cmp.Diff(want, []map[rune][2]int{low, high}); diff != "" {
		t.Error(diff)
	}
	if !cmp.Equal(task.Train(0), task.Train(0)) || cmp.Equal(task.Train(0), task.Train(1)) {
		t.Error("the seed alone must decide the problems")
	}
}

func TestSplitsNeverOverlap(t *testing.T) {
	test := parse(t, build(t, "arithmetic:test=1000").Test()) // all that there are
	rapid.Check(t, func(t *rapid.T) {
		spec := fmt.Sprintf("arithmetic:train=60,max=%d", rapid.SampledFrom([]int{15, 40, 60, largestOperand}).Draw(t, "max"))
		for s := range parse(t, build(t, spec).Train(rapid.Int64().Draw(t, "seed"))) {
			if test[s] || test[sum{s.b, s.a, s.op}] {
				t.Fatalf("%d %c %d is in both splits", s.a, s.op, s.b)
			}
		}
	})
}

func TestTimesTable(t *testing.T) {
	task := build(t, "arithmetic:ops=*,factor=9,times=9")
	if n := len(parse(t, task.Train(3))) + len(parse(t, task.Test())); n != 8*8 {
		t.Errorf("got %d products of 2 to 9", n)
	}
}

func TestBadSettings(t *testing.T) {
	for spec, want := range map[string]string{
		"arithmetic:ops=+/": "some of +-*", "arithmetic:max=1": "max must be from 2", "arithmetic:train=0": "train must be from 1", "algebra": "arithmetic",
		"sorting:level=6": "from 1 to 5", "tsp:level=5": "from 1 to 4", "sorting:level=3-2": "a range", "sorting:level=1-": "a range",
	} {
		if _, err := Tasks.New(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
