package test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/recipe"
)

func TestAPrintedScriptTrainsTheSameWeightsAsItsRecipe(t *testing.T) {
	s := newShell(t)
	const command = "rlpipe run grpo DATA=data.jsonl " + small
	s.run(command + "RUN=recipe STEPS=2")
	s.run(command + "--print >mine.sh; bash mine.sh RUN=printed STEPS=2")
	s.wantSameWeights(true, "recipe/latest", "printed/latest")
}

// The scripts in testdata/printed are what rlpipe run --print wrote at commit 70bb496.
// Users may have kept such scripts, so these must stay as they are.
func TestScriptsThatAnEarlierReleasePrintedStillRun(t *testing.T) {
	for name, settings := range map[string]string{
		"grpo": "DATA=data.jsonl EVAL_DATA=data.jsonl",
		// This script gives its evaluation both ENV and EVAL_ENV as --env, and the second must count.
		"dept": "TASK=tic-tac-toe:test=2 WARM=1 MAX_TOKENS=96",
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addSolutions()
			script, err := os.ReadFile("testdata/printed/" + name + ".txt")
			s.check(err)
			s.writeExactly("old.sh", string(script))

			settings := " RUN=run STEPS=1 " + small + "BATCH=1 " + settings
			s.match(s.run("bash old.sh"+settings).stdout, `reward +-?\d`)
			s.wantSteps("run", 1)

			// Today's recipe continues the run that the old script began.
			s.run("rlpipe run " + name + settings + " STEPS=2 EVAL_DATA=none")
			s.wantSteps("run", 2)
		})
	}
}

// flagHelp matches a line of --help, and captures the flag's name, the name of its value if it takes one, and its text.
var flagHelp = regexp.MustCompile(`(?m)^  (?:-[a-z], )?--?([a-z][-a-z]*)( [^\s,]\S*)? {2,}(.*)$`)

func TestRecipesKnowWhichFlagsOfAStageTakeAValueOrAddUp(t *testing.T) {
	s := newShell(t)
	for stage, known := range recipe.Stages {
		flags := flagHelp.FindAllStringSubmatch(s.run("rlpipe "+stage+" --help").stdout, -1)
		if len(flags) == 0 {
			t.Errorf("the help of %s lists no flags", stage)
		}
		for _, flag := range flags {
			name := flag[1]
			isSwitch := flag[2] == ""
			saysRepeatable := strings.Contains(flag[3], "may be repeated")
			if known.IsSwitch(name) != isSwitch || saysRepeatable && !known.IsRepeatable(name) {
				t.Errorf("recipe.Stages is out of date for %s:\n%s", stage, flag[0])
			}
		}
	}
}
