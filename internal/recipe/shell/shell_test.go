package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func TestSplitHonoursQuotesAndExpandsNothing(t *testing.T) {
	for text, want := range map[string][]string{
		"":                           nil,
		" a \t b\nc ":                {"a", "b", "c"},
		`'a  b' c\ d "" e"f g"'h'`:   {"a  b", "c d", "", "ef gh"},
		`"say \"it's\" \\ \n \$"`:    {`say "it's" \ \n \$`},
		"$HOME ~ * {a,b} $(x y) `z`": {"$HOME", "~", "*", "{a,b}", "$(x", "y)", "`z`"},
		`a;b|c&d </answer> # 100%41`: {"a;b|c&d", "</answer>", "#", "100%41"},
		`$'a\n' \$x a\\`:             {`$a\n`, "$x", `a\`},
		"é \xff end":                 {"é", "\xff", "end"},
	} {
		got, err := Split(text)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestSplitRefusesUnfinishedText(t *testing.T) {
	for text, want := range map[string]string{
		`a "b`: "has a quote that is not closed",
		`a 'b`: "has a quote that is not closed",
		`a b\`: "ends in a backslash",
		`a \`:  "ends in a backslash",
	} {
		_, err := Split(text)
		if err == nil || err.Error() != want {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func bash(t *testing.T, script string) string {
	t.Helper()
	output, err := exec.Command("bash", "-c", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, output)
	}
	return string(output)
}

var awkwardValues = []string{"", "a b", "it's", `"$HOME" \ ` + "`id`", "line\nbreak", "a=b", "*", "~", "done", "é"}

func TestBashReadsJoinedWordsBack(t *testing.T) {
	got := bash(t, "printf '[%s]' "+Join(awkwardValues...))
	want := "[" + strings.Join(awkwardValues, "][") + "]"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestANestedPipelineGetsTheSameWordsAtAnyDepth(t *testing.T) {
	variables := "N=3 EMPTY='' TEXT=" + Quote(strings.Join(awkwardValues, " ")) + "\n"
	pipeline := `printf '[%s]' "$N" "a $N" $((N + 1)) "$EMPTY" "x=$TEXT,y" "${EMPTY:-c d}" "$(echo e f)" `
	pipeline += Join(awkwardValues...) + " | cat"
	want := bash(t, variables+pipeline)
	for depth := range 3 {
		nested, err := Nest(pipeline, []string{"N"})
		if err != nil {
			t.Fatal(err)
		}
		pipeline = `bash -c "` + nested + `"`
		got := bash(t, variables+pipeline)
		if got != want {
			t.Errorf("at depth %d, %s\nprints %q, want %q", depth+1, pipeline, got, want)
		}
	}
}

func TestNestQuotesOnlyWhatItMust(t *testing.T) {
	got, err := Nest(`sample -n "$GROUP" --tool "$TOOL" --stop 'a b' | verify`, []string{"GROUP"})
	const want = `sample -n $GROUP --tool ${TOOL@Q} --stop 'a b' | verify`
	if err != nil || got != want {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestOnlyASimpleTestOfKnownVariablesIsDecided(t *testing.T) {
	known := Environment{"FULL": "yes", "EMPTY": ""}
	for condition, want := range map[string]string{
		"[[ $FULL ]]":           "holds",
		"[[ $EMPTY ]]":          "fails",
		"[[ -z $EMPTY ]]":       "holds",
		"[[ $FULL == yes ]]":    "holds",
		"[[ $FULL != yes ]]":    "fails",
		"[[ $FULL == y* ]]":     "open",
		"[[ $UNKNOWN ]]":        "open",
		"[[ -e $FULL ]]":        "open",
		"[[ $(date) ]]":         "open",
		"! [[ $FULL ]]":         "open",
		"[[ $FULL && $EMPTY ]]": "open",
	} {
		file, err := Parse("if " + condition + "; then :; fi")
		if err != nil {
			t.Fatal(err)
		}
		holds, decided := known.Decide(file.Stmts[0].Cmd.(*syntax.IfClause).Cond)
		got := "fails"
		switch {
		case !decided:
			got = "open"
		case holds:
			got = "holds"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}
