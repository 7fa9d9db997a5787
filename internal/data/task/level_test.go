package task

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/compose"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

func text(row format.Object, name string) string {
	value, _ := row.Get(name)
	return fmt.Sprint(value)
}

func numbersIn(text string) []int {
	var numbers []int
	for _, digits := range regexp.MustCompile(`-?\d+`).FindAllString(text, -1) {
		n, _ := strconv.Atoi(digits)
		numbers = append(numbers, n)
	}
	return numbers
}

func TestEveryTaskIsSeededAndKeepsItsSplitsApart(t *testing.T) {
	for _, name := range Tasks.Names()[1:] {
		spec, levels := name+":train=20,test=20", map[string]bool{"<nil>": true}
		if !slices.Contains([]string{"sokoban", "sudoku", "minesweeper", "tic-tac-toe", "support"}, name) {
			spec, levels = spec+",level=1-3", map[string]bool{"1": true, "2": true, "3": true}
		}
		task := build(t, spec)
		rows := task.Train(1)
		if !reflect.DeepEqual(rows[:5], task.First(5).Train(1)) || reflect.DeepEqual(rows[:5], task.First(5).Train(2)) {
			t.Errorf("%s: the seed alone must decide the problems", name)
		}
		seen := map[string]bool{}
		for _, row := range append(rows, task.Test()...) {
			seen[text(row, "level")] = true
		}
		if !reflect.DeepEqual(seen, levels) {
			t.Errorf("%s has the levels %v", name, seen)
		}
	}
	// These have so few problems that any two samples of this size would share some.
	for _, name := range []string{"largest", "sorting", "counting", "progression", "equation", "countdown", "functions", "max-clique"} {
		heldOut := map[string]bool{}
		for _, row := range build(t, name).Test() {
			heldOut[text(row, "question")] = true
		}
		train := build(t, name).Train(7)
		if len(heldOut) != 200 || len(train) != 2000 || slices.ContainsFunc(train, func(row format.Object) bool { return heldOut[text(row, "question")] }) {
			t.Errorf("%s: %d train and %d test problems, or one in both", name, len(train), len(heldOut))
		}
	}
}

// A run that is resumed by a later release must see the same problems.
func TestProblemsStayTheSame(t *testing.T) {
	hash := sha256.New()
	for _, name := range []string{"largest", "sorting", "counting", "progression", "equation", "countdown", "functions", "opt-bench"} {
		for _, row := range build(t, name+":test=50,level=1-4").Test() {
			hash.Write(format.AppendJSON(nil, row))
		}
	}
	if got, want := fmt.Sprintf("%.8x", hash.Sum(nil)), "479c14999121a852"; got != want {
		t.Errorf("the test splits hash to %s, not %s", got, want)
	}
}

func TestEpisodesStayTheSame(t *testing.T) {
	hash := sha256.New()
	for _, name := range []string{"sokoban", "sudoku", "minesweeper", "tic-tac-toe", "multi-hop", "calculation", "support", "explain"} {
		for _, row := range build(t, name+":test=5").Test() {
			hash.Write(format.AppendJSON(nil, row))
		}
	}
	if got, want := fmt.Sprintf("%.8x", hash.Sum(nil)), "3efcf1058239fe9f"; got != want {
		t.Errorf("the test splits hash to %s, not %s", got, want)
	}
}

func TestSolutionsAreCorrectAndQuestionsAreNot(t *testing.T) {
	plan, err := compose.New("", verifier.Table, compose.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"largest", "sorting", "counting", "progression", "equation", "countdown", "opt-bench"} {
		rows := format.FromRows(build(t, name+":train=100,level=1-4").Train(0))
		if name != "opt-bench" {
			rows = format.FromRows(build(t, name+":train=300,level=1-5").Train(0))
		}
		for column, want := range map[string]bool{"solution": true, "question": false} {
			if !want && (name == "equation" || name == "progression") {
				continue // a number in the question can happen to be the answer
			}
			completed, _ := rows.Copy(column, "completion")
			verdicts, err := plan.Verify(completed)
			if err != nil {
				t.Fatal(err)
			}
			for i, v := range verdicts {
				if v.Correct == nil || *v.Correct != want {
					t.Fatalf("%s, the %s of %v: %s", name, column, rows.Row(i), v.Reason)
				}
			}
		}
	}
}

func TestAnswersFollowFromTheQuestions(t *testing.T) {
	for name, holds := range map[string]func(question, answer string) bool{
		"largest": func(q, a string) bool { return strconv.Itoa(slices.Max(numbersIn(q))) == a },
		"sorting": func(q, a string) bool { return slices.Equal(slices.Sorted(slices.Values(numbersIn(q))), numbersIn(a)) },
		"counting": func(q, a string) bool {
			_, list, _ := strings.Cut(q, ":")
			return strconv.Itoa(strings.Count(list, strings.Split(q, `"`)[1])) == a
		},
		"equation": func(q, a string) bool {
			equation := regexp.MustCompile(`(\d)([x(])`).ReplaceAllString(q[len("If "):strings.Index(q, ",")], "$1*$2")
			got, err := types.Eval(token.NewFileSet(), nil, token.NoPos, strings.NewReplacer("x", a, "=", "==").Replace(equation))
			return err == nil && got.Value.String() == "true"
		},
		// The steps of every level obey step[i+2] = step[i] * factor + shift.
		"progression": func(q, a string) bool {
			terms := numbersIn(q + " " + a)
			return slices.ContainsFunc([]int{1, 4, 9}, func(factor int) bool {
				var shifts []int
				for i := 3; i < len(terms); i++ {
					shifts = append(shifts, terms[i]-terms[i-1]-factor*(terms[i-2]-terms[i-3]))
				}
				return len(slices.Compact(shifts)) == 1
			})
		},
	} {
		for _, row := range build(t, name+":train=300,level=1-5").Train(0) {
			if !holds(text(row, "question"), text(row, "answer")) {
				t.Fatalf("%s: %v", name, row)
			}
		}
	}
}

func TestFunctionsPassTheirTestsAndTheIdentityDoesNot(t *testing.T) {
	const check = `
import json, sys
for row in map(json.loads, sys.stdin):
    tests = "\n".join(row["test_list"])
    exec(row["solution"].strip("\x60").removeprefix("python") + tests, {})
    try:
        exec(tests, {"f": lambda x: x})
    except AssertionError:
        print("ok")
`
	var rows []byte
	for _, row := range build(t, "functions:train=300,level=1-5").Train(0) {
		rows = append(format.AppendJSON(rows, row), '\n')
	}
	python := exec.Command(cmp.Or(os.Getenv("RLPIPE_TEST_PYTHON"), "python3"), "-c", check)
	python.Stdin = strings.NewReader(string(rows))
	if out, err := python.CombinedOutput(); err != nil || string(out) != strings.Repeat("ok\n", 300) {
		t.Errorf("%v: %s", err, out)
	}
}
