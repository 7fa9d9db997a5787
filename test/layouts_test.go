package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each file of testdata/layouts is laid out like a public data set, and has these columns too. The
// verdicts are model-labelled.
type layoutCase struct {
	File     string
	Reply    string // stands for the completion
	Expected *bool  // the verdict on it; null is unscorable
	Wrong    string // if there is one, a completion that must score 0
	Shown    string // must be in the prompt
	Hidden   string // must not be in the prompt

	// The pipeline adds these.
	Messages []struct{ Content string }
	Correct  *bool
	Reward   *float64
	Reason   string
	IsWrong  bool // the completion is Wrong
}

func (c layoutCase) check(t *testing.T) {
	var prompt string
	for _, turn := range c.Messages {
		prompt += turn.Content + "\n"
	}
	revealsHidden := c.Hidden != "" && strings.Contains(prompt, c.Hidden)
	if prompt == "" || !strings.Contains(prompt, c.Shown) || revealsHidden {
		t.Errorf("%s: want %q and not %q in the prompt:\n%s", c.File, c.Shown, c.Hidden, prompt)
	}
	reply := c.Reply
	want := c.Expected
	if c.IsWrong {
		reply = c.Wrong
		want = new(false)
	}
	if verdict(c.Correct) != verdict(want) || (c.Reward == nil) != (want == nil) {
		t.Errorf("%s: %q is %s, want %s: %s", c.File, reply, verdict(c.Correct), verdict(want), c.Reason)
	}
}

func verdict(correct *bool) string {
	if correct == nil {
		return "unscorable"
	}
	return fmt.Sprint(*correct)
}

// withReplies returns rows as JSON, with each row's labelled replies in place of what the tiny model wrote.
func (s shell) withReplies(rows []map[string]any) (lines []string) {
	for _, row := range rows {
		for _, column := range []string{"reply", "wrong"} {
			if row[column] == nil {
				continue
			}
			changed := maps.Clone(row)
			changed["completion"] = row[column]
			changed["finish"] = "stop"
			changed["isWrong"] = column == "wrong"
			line, err := json.Marshal(changed)
			s.check(err)
			lines = append(lines, string(line))
		}
	}
	return lines
}

func TestEveryLayoutNeedsNoFlags(t *testing.T) {
	s := newShell(t)
	s.check(os.CopyFS(s.path("layouts"), os.DirFS("testdata/layouts")))
	// One sampler serves all the files, as it takes longer to start than the rest does to run.
	sampled := s.run("for file in layouts/*; do prompts $file --format jsonl | " +
		`sed "s|^{|{\"file\":\"$file\",|"; done | sample --max-tokens 1 --format jsonl`)
	byFile := map[string][]map[string]any{}
	for _, row := range decode[map[string]any](s, sampled.stdout) {
		file := row["file"].(string)
		maps.DeleteFunc(row, func(name string, value any) bool { return value == nil && name != "answer" })
		byFile[file] = append(byFile[file], row)
	}
	files, err := filepath.Glob("testdata/layouts/*")
	s.check(err)
	if len(byFile) != len(files) {
		t.Fatalf("%d of %d files gave rows", len(byFile), len(files))
	}
	for file, rows := range byFile {
		s.write("rollouts.jsonl", s.withReplies(rows)...)
		checked := s.start("verify rollouts.jsonl --format jsonl")()
		if checked.status != 0 {
			t.Errorf("%s: %s", file, checked.stderr)
			continue
		}
		for _, c := range decode[layoutCase](s, checked.stdout) {
			c.check(t)
		}
	}
}

func TestAFunctionGetsTheGoldsAsTheDataHasThem(t *testing.T) {
	s := newShell(t)
	s.check(os.CopyFS(s.path("layouts"), os.DirFS("testdata/layouts")))
	s.write("own.py", `import json
def constraint(completions, ground_truth, **_):
    return [json.loads(g)["func_name"] == "validate_lowercase" for g in ground_truth]
def aliases(data_source, solution_str, ground_truth, extra_info):
    return ground_truth == {"target": ["Lima", "Lima City"]}
def mmlu(completions, choices, answer, **_):
    return [options[at] in ("tin", "2") for options, at in zip(choices, answer)]`)
	for _, name := range []string{"constraint", "aliases", "mmlu"} {
		script := pipe("prompts layouts/"+name+".jsonl",
			"verify --column completion=reply --python own.py:"+name+" --format jsonl")
		for _, c := range decode[layoutCase](s, s.run(script).stdout) {
			if c.Reward == nil || *c.Reward != 1 {
				t.Errorf("%s: the reward is not 1: %s", name, c.Reason)
			}
		}
	}
}

func TestARunOnGoldsThatCannotBeCheckedStops(t *testing.T) {
	s := newShell(t)
	s.check(os.CopyFS(s.path("layouts"), os.DirFS("testdata/layouts")))
	for name, reason := range map[string]string{"numina": "is a placeholder", "constraint": "is a JSON object"} {
		prompts := "prompts layouts/" + name + ".jsonl --batch 1 --steps 2"
		script := pipe(prompts, "sample -n 2 --max-tokens 1", "verify", "advantage", learn)
		s.wantStop(name, script, reason+".*no row of the data has a usable gold")
	}
}
