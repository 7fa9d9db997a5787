package code

import (
	"strings"
	"testing"
)

const solution = "def double(x):\n    return 2 * x\n"

func fenced(code string) string { return "```python\n" + code + "```\n" }

var (
	doubleTests = &Tests{Source: "assert double(2) == 4"}
	bodyTests   = &Tests{Source: "def check(candidate): pass", Entry: "double", Prompt: "def double(x):\n"}
	stdinTests  = &Tests{}
)

type extraction struct {
	name  string
	tests *Tests
	reply string
	want  string
}

func expectExtractions(t *testing.T, cut bool, cases []extraction) {
	t.Helper()
	for _, c := range cases {
		got := Extract(c.reply, cut, c.tests)
		if strings.TrimSpace(got) != strings.TrimSpace(c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestExtractFindsTheProgram(t *testing.T) {
	const printsTags = "print('<answer>' + input() + '</answer>')\n"
	const quotesFence = "def double(x):\n    '''\n    ```\n    double(1)\n    ```\n    '''\n    return 2 * x\n"
	expectExtractions(t, false, []extraction{
		{"a fence in a docstring", doubleTests, fenced(quotesFence), quotesFence},
		{"bare", doubleTests, " " + solution, solution},
		{"before an example", doubleTests, fenced(solution) + fenced("print(double(1))\n"), solution},
		{"the last attempt", doubleTests, fenced("def double(x): pass\n") + fenced(solution), solution},
		{"a fence lost to a stop sequence", doubleTests, "```python\n" + solution, solution},
		{"answer tags", doubleTests, "Here's mine: <answer>\n" + solution + "</answer> Done.", solution},
		{"solution tags", doubleTests, "<solution> " + solution + "</solution>", solution},
		{"a fence in tags", doubleTests, "<answer>```python\n" + solution + "```</answer>", solution},
		{"a bare fence in tags", doubleTests, "<answer>```\n" + solution + "```</answer>", solution},
		{"tags after a draft", doubleTests, fenced("def double(x): pass\n") + "<answer>" + solution + "</answer>", solution},
		{"tags with prose", doubleTests, fenced(solution) + "<answer>See above.</answer>", solution},
		{"tags that prose mentions", doubleTests, "It goes in <answer> tags.\n<answer>" + solution + "</answer>", solution},
		{"a body in tags", bodyTests, "<answer>\n    return 2 * x\n</answer>", "def double(x):\n\n    return 2 * x"},
		{"tags in a program", stdinTests, printsTags, printsTags},
		{"tags in a fenced program", stdinTests, fenced(printsTags), printsTags},
	})
}

func TestACutReplyNeedsACompleteProgram(t *testing.T) {
	const reads = "print(2 * int(input()))\n"
	expectExtractions(t, true, []extraction{
		{"a closed fence", doubleTests, fenced(solution) + "This works because", solution},
		{"closed tags", doubleTests, "<answer>" + solution + "</answer> This works", solution},
		{"an unfinished example", doubleTests, fenced(solution) + "```python\nprint(double(", solution},
		{"unfinished sample output", stdinTests, fenced(reads) + "It prints\n```\n4\n", reads},
		{"an ended body", bodyTests, "    return 2 * x\n\nprint(double(", solution},
		{"a body before a cut import", bodyTests, "    return 2 * x\nimport ma", solution},
		{"an ended function", doubleTests, solution + "\nassert double(", solution},

		{"an open fence", doubleTests, "```python\n" + solution, ""},
		{"open tags", doubleTests, "<answer>" + solution, ""},
		{"a second attempt", doubleTests, fenced(solution) + "No, wait.\n```python\ndef double(x):\n", ""},
		{"a second attempt's imports", doubleTests, fenced(solution) + "```python\nimport math\n", ""},
		{"a second attempt's fence", doubleTests, fenced(solution) + "Better:\n```pyth", ""},
		{"a second attempt in tags", doubleTests, fenced(solution) + "<answer>\nimport", ""},
		{"a second attempt on stdin", stdinTests, fenced(reads) + "```python\nn = in", ""},
		{"an open body", bodyTests, "    return 2 * x", ""},
		{"an open helper", bodyTests, "    return twice(x)\n\ndef twice(x):\n    return 2", ""},
		{"an open function", doubleTests, solution, ""},
		{"a function's open helper", doubleTests, "def double(x): return twice(x)\ndef twice(x):\n    return 2", ""},
		{"a bare script", stdinTests, reads + "print(", ""},
	})
}
