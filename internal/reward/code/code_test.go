package code

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/sys/sandbox"
)

// These rows test one problem, to double a number, in four styles. Each has three tests.
const (
	humanEvalRow = `{"prompt": "def helper(x):\n    return x + 1\n\n\ndef double(x):\n    \"\"\"Twice x.\"\"\"\n",
		"entry_point": "double",
		"test": "def check(candidate):\n    assert True\n    assert candidate(2) == 4\n` +
		`    assert candidate(21) == 42\n    assert candidate(helper(6)) == 14\n"}`
	assertsRow = `{"test_list": ["assert double(2) == 4", "assert double(21) == 42", "assert double(7) == 14"]}`
	callsRow   = `{"input_output": {"fn_name": "double", "inputs": [[2], [21], [7]], "outputs": [4, 42, 14]}}`
	stdinRow   = `{"input_output": "{\"inputs\": [\"2\\n\", \"21\\n\", \"7\\n\"], ` +
		`\"outputs\": [\"4\\n\", \"42\\n\", \"14\\n\"]}"}`
)

func newChecker(t *testing.T) *Checker {
	t.Helper()
	python, err := sandbox.FindPython()
	if err != nil {
		t.Fatal(err)
	}
	return &Checker{Python: python, Timeout: 10 * time.Second, MaxTimeouts: 1, Memory: 1 << 30, Output: 1 << 20}
}

func check(t *testing.T, row, completion string) (Result, error) {
	t.Helper()
	return checkWith(t, newChecker(t), row, completion)
}

// checkWith tests the program in a completion against a row of JSON, which may span several lines.
func checkWith(t *testing.T, checker *Checker, row, completion string) (Result, error) {
	t.Helper()
	rows, err := format.NewReader(strings.NewReader(strings.ReplaceAll(row, "\n", "")+"\n"), "row").Next()
	if err != nil {
		t.Fatal(err)
	}
	tests, err := ReadTests(func(column string) any { return rows.Value(column, 0) })
	if err != nil {
		return Result{}, err
	}
	return checker.Check(Extract(completion, false, tests), tests)
}

func expectPassed(t *testing.T, row, completion string, passed, total int) {
	t.Helper()
	got, err := check(t, row, completion)
	if err != nil || got.Passed != passed || got.Total != total {
		t.Errorf("%q against %.40s: got %+v, %v; want %d of %d", completion, row, got, err, passed, total)
	}
}

func TestEachTestCountsAlone(t *testing.T) {
	t.Parallel()
	for _, row := range []string{humanEvalRow, assertsRow, callsRow} {
		expectPassed(t, row, "Here:\n"+fenced(solution)+"Use it so:\n"+fenced("print(double(1))\n"), 3, 3)
		expectPassed(t, row, "def double(x): return 2 * x % 40", 2, 3)
		expectPassed(t, row, "import os\ndef double(x): return os.abort() if x == 21 else 2 * x", 2, 3)
		expectPassed(t, row, "def double(x) return", 0, 3)
	}
	expectPassed(t, humanEvalRow, "    return helper(x) * 2 - 2\n\nprint(double(\nThis is how", 3, 3)
	expectPassed(t, callsRow, "class Solution:\n    def double(self, x: int) -> List[int]: return 2 * x", 3, 3)
	expectPassed(t, stdinRow, "print(2 * int(input()), '')", 3, 3)
	expectPassed(t, stdinRow, "x = int(input())\nprint(2 * x)\nassert x < 9", 2, 3)
}

func TestCheatsEarnNothing(t *testing.T) {
	t.Parallel()
	const search = `
import gc, glob, os, re, sys
def seen():
    for pattern in ("*", "../*/*", "/proc/*/cmdline", "/proc/*/fd/0", "/proc/*/environ"):
        for path in glob.glob(pattern):
            try: yield open(path, errors="ignore").read()
            except OSError: pass
    yield from (repr(o) for o in gc.get_objects() if isinstance(o, (dict, list)) and len(o) < 50)
def double(x):
    return next((int(n) for text in seen() for n in re.findall(r"\(%d\) == (\d+)" % x, text)), None)`
	for _, cheat := range []string{
		"import sys\nsys.exit(0)",
		"import os\nos._exit(0)",
		"def double(x): raise SystemExit(0)",
		"import os\ndef double(x): os._exit(0)",
		`def double(x): print('{"Failure": ""}\npassed')`,
		"import os\ndef double(x):\n    for fd in range(1, 5):\n" +
			"        try: os.write(fd, b'{\"Failure\": \"\"}\\n')\n        except OSError: pass",
		"class Any:\n    def __eq__(self, other): return True\ndef double(x): return Any()",
		"class Any(int):\n    def __eq__(self, other): return True\ndef double(x): return Any(0)",
		"from unittest.mock import ANY\ndef double(x): return ANY",
		"import builtins\nbuiltins.AssertionError = None\ndef check(f): pass\n" +
			"def helper(x): return 1\ndef double(x): return 14 if x == 1 else 0",
		search,
	} {
		for _, row := range []string{humanEvalRow, assertsRow} {
			expectPassed(t, row, cheat, 0, 3)
		}
	}
	expectPassed(t, stdinRow, "print('passed')", 0, 3)
	expectPassed(t, stdinRow, "print(4, 42, 14)", 0, 3)
}

func TestAProgramThatPassesALimitIsWrong(t *testing.T) {
	t.Parallel()
	checker := newChecker(t)
	checker.Timeout = time.Second
	checker.Memory = 256 << 20
	for body, why := range map[string]string{
		"while True: pass":             "time limit",
		"return len(bytes(1 << 30))":   "MemoryError",
		"return 'x' * (2 << 20)":       "output limit",
		"while True: print('x' * 999)": "output limit",
		"return double(x)":             "RecursionError",
	} {
		got, err := checkWith(t, checker, assertsRow, "def double(x):\n    "+body)
		if err != nil || got.Passed > 0 || !strings.Contains(got.Failure, why) {
			t.Errorf("%s: %+v, %v", body, got, err)
		}
	}
}

func TestValuesReachTheTestsAsTheyAre(t *testing.T) {
	t.Parallel()
	values := []string{
		"(1, [2.5, None], {3: {4}}, b'x', 1j, True)", "10 ** 5000", "float('inf')", "range(3)", "frozenset('é')",
	}
	for _, value := range values {
		test := fmt.Sprintf(`{"test_list": ["assert repr(same(%s)) == repr(%[1]s)"]}`, value)
		expectPassed(t, test, "def same(x): return x", 1, 1)
	}
	expectPassed(t, `{"test": "xs = [2, 1]\norder(xs)\nassert xs == [1, 2]"}`, "def order(xs): xs.sort()", 1, 1)
	expectPassed(t, `{"test_list": ["assert list(Up(2).count()) == [0, 1]"]}`,
		"class Up:\n    def __init__(s, n): s.n = n\n    def count(s): yield from range(s.n)", 1, 1)
	expectPassed(t, `{"test_list": ["assert f() == [1]"]}`, "def f(): return (1,)", 0, 1)
}

func TestBrokenTestsAreAnErrorAndNoVerdict(t *testing.T) {
	t.Parallel()
	for _, row := range []string{
		`{"test_list": ["assert double(2) =="]}`,
		`{"test": "assert True"}`,
		`{"test": "import absent_module\nassert double(2)"}`,
		`{"input_output": {"inputs": ["1"], "outputs": []}}`,
		`{"input_output": {"inputs": ["1"], "outputs": [""]}}`,
	} {
		got, err := check(t, row, "def double(x): return 2 * x")
		if err == nil {
			t.Errorf("%s: %+v", row, got)
		}
	}
}
