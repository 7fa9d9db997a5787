package test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// addSolutions also gives the small model room for a context.
func (s shell) addSolutions() {
	s.run(`sed -i -E 's/"answer": "(.)"/&, "solution": "it is \1"/' data.jsonl; sed -i 's/_embeddings": 256/_embeddings": 1024/' llama/config.json`)
}

type rollout struct {
	Step, Index           int
	Group, Answer, Finish string
	Completion            string
	Tokens                []int
	Mask                  []bool
	Correct, Keep         *bool
	Advantage             float64
	Messages              []struct{ Content string }
	Prompt                []int     `json:"prompt_tokens"`
	TrainPrompt           []int     `json:"train_prompt_tokens"`
	Parent                string    `json:"parent_group"`
	ParentIndex           int       `json:"parent_index"`
	ParentCorrect         bool      `json:"parent_correct"`
	Demonstration         bool      `json:"is_demonstration"`
	Weight                float64   `json:"loss_weight"`
	Soft                  int       `json:"soft_prefix"`
	Teacher               []float64 `json:"teacher_logprobs"`
	Logprobs              []float64
	TokenAdvantages       []float64 `json:"token_advantages"`
}

func (r rollout) kept() bool { return r.Keep == nil || *r.Keep }

// recipe runs one on the first prompts, in order. A rollout is correct if the Python expression holds for its index i and answer a.
func (s shell) recipe(name, correct, settings string) []rollout {
	s.Helper()
	s.addSolutions()
	s.write("rule.py", "def f(index, answer, **_): return [bool("+correct+") for i, a in zip(index, map(int, answer))]")
	s.run("rlpipe run " + name + " DATA=data.jsonl RUN=run MODEL=llama STEPS=1 BATCH=2 MAX_TOKENS=6 LR=1e-2 PROMPTS_ARGS=--no-shuffle VERIFY_ARGS='--python rule.py:f' " + settings)
	return decode[rollout](s, s.run("rlpipe cat $(find run -name '*.parquet' | sort) --format jsonl").stdout)
}

// retrains reports whether the first step's rows, once edited, make the run's first policy again.
func (s shell) retrains(flags string, edit func(row map[string]any)) bool {
	s.Helper()
	return s.retrained(flags, edit) == s.weights("run/policy/000001")
}

func (s shell) retrained(flags string, edit func(row map[string]any)) string {
	s.Helper()
	var lines []string
	for _, row := range decode[map[string]any](s, s.run("rlpipe cat run/rollouts/000000.parquet --format jsonl").stdout) {
		edit(row)
		line, err := json.Marshal(row)
		s.check(err)
		lines = append(lines, string(line))
	}
	s.write("edited.jsonl", lines...)
	s.run("rm -rf again; update edited.jsonl --run again --lr 1e-2 " + flags)
	return s.weights("again/latest")
}

func (s shell) want(holds bool, claim string, seen any) {
	s.Helper()
	if !holds {
		s.Errorf("it is not so that %s: %+v", claim, seen)
	}
}

func count(rows []rollout, which func(rollout) bool) int {
	return len(slices.DeleteFunc(slices.Clone(rows), func(r rollout) bool { return !which(r) }))
}

func TestHORASpendsMoreWhereASuccessWouldBeNew(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("hora", "i < [0, 1, 4][a]", "BATCH=3")
	for answer, want := range map[string]int{"0": 9, "1": 9, "2": 6} {
		s.want(count(rows, func(r rollout) bool { return r.Answer == answer }) == want, fmt.Sprint("prompt ", answer, " has ", want), len(rows))
	}
}

func TestDUETCutsOffLateRolloutsAndWeighsTheSpared(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("duet", "i % 2", "MAX_TOKENS=20 RULE=duet:group=16,max-tokens=20,spare=0.5")
	cut := count(rows, func(r rollout) bool { return r.Finish == "budget" && len(r.Tokens) == 15 && !r.kept() })
	spared := count(rows, func(r rollout) bool { return len(r.Tokens) > 15 && r.kept() && r.Weight == 2 })
	early := count(rows, func(r rollout) bool { return r.Finish == "stop" && len(r.Tokens) <= 15 && r.Weight == 1 })
	s.want(len(rows) == 16 && cut > 0 && spared > 0 && cut+spared+early == 16, "half the rollouts are drawn, and the late ones cut or spared", rows)
	s.want(s.retrains("--aggregate seq-mean", func(row map[string]any) {
		row["advantage"], row["loss_weight"] = row["advantage"].(float64)*row["loss_weight"].(float64), nil
	}), "the weight multiplies the advantage", nil)
}

func TestLoPEsSwappedRowsTrainUnderTheCleanPrompt(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("lope", "i in (10, 20) or a == 1 and i == 0", "RULE=lope:words=3")
	swapped := func(r rollout) bool {
		return r.kept() && slices.Equal(r.TrainPrompt, rows[0].Prompt) && len(r.Prompt) > len(r.TrainPrompt) && math.Abs(r.Advantage-3.8120) < 1e-4
	}
	s.want(len(rows) == 40 && count(rows, swapped) == 2 && count(rows, rollout.kept) == 16, "two of 24 more rollouts replace failures", rows)
	s.want(s.retrains("", func(row map[string]any) {
		if row["train_prompt_tokens"] != nil {
			row["prompt_tokens"] = []int{5}
		}
	}), "the perturbed prompt plays no part", nil)
	s.want(!s.retrains("", func(row map[string]any) { row["train_prompt_tokens"] = nil }), "the clean prompt does", nil)
	s.want(!s.retrains("", func(row map[string]any) { row["loss_kind"] = nil }), "the shaped loss does", nil)
	s.wantOnPolicy("run")
}

func TestReplayedTokensGetNoGradient(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("prefix-sampling", "i == 3 and a == 0", "")
	replayed := func(r rollout) bool {
		return r.ParentIndex == 3 && slices.Equal(r.Tokens[:3], rows[3].Tokens[:3]) && slices.Index(r.Mask, true) == 3 && r.kept()
	}
	s.want(len(rows) == 24 && count(rows, replayed) == 8 && count(rows, rollout.kept) == 16, "the one success is replayed to its half", rows)
	push := func(masked float64) func(map[string]any) {
		return func(row map[string]any) {
			if mask, _ := row["mask"].([]any); mask != nil {
				list := slices.Repeat([]float64{row["advantage"].(float64)}, len(mask))
				list[0], list[1], list[2], row["token_advantages"] = masked, masked, masked, list
			}
		}
	}
	s.want(s.retrained("", push(1000)) == s.retrained("", push(0)), "an advantage on them changes nothing", nil)
	s.want(!s.retrains("--aggregate seq-mean", func(row map[string]any) { row["mask"] = nil }), "the mask is why", nil)
	s.wantOnPolicy("run")
}

func TestSGACTrainsOnOnePromptForABurst(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("sgac", "i < [0, 3, 1, 0, 0, 2][a]", "BATCH=3 STEPS=3 RULE=sgac:burst=2,weights='\"0,1,0,0,0\"'")
	var trained string
	for _, r := range rows {
		if r.kept() && r.Index == 0 {
			trained += r.Answer
		}
	}
	s.want(trained == "111" && len(rows) == 2*12+3*8, "candidates are probed every other step, and the best is trained on", trained)
}

func TestCIPOReviewsAnAttemptAndPenalisesSpoilingIt(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("cipo", "i < 3", "GROUP=4")
	s.want(len(rows) == 16, "each prompt has a review", len(rows))
	for _, r := range rows[8:] {
		shown := rows[slices.IndexFunc(rows, func(o rollout) bool { return o.Group == r.Parent && o.Index == r.ParentIndex })]
		want := map[bool]float64{true: 0.25, false: -0.75}[*r.Correct] * map[bool]float64{true: 2, false: 1}[*shown.Correct]
		s.want(strings.Contains(r.Messages[0].Content, shown.Completion) && r.Advantage == want, "a review shows its attempt, and has its advantage", r)
	}
	s.want(count(rows[8:], func(r rollout) bool { return r.ParentCorrect }) == 4, "one attempt of the two is correct", rows[8:])
}

func TestIMAXTrainsEachPrefixAndNothingElse(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("imax", "i == 0", "STEPS=2 PREFIXES=3 PREFIX_LENGTH=2")
	s.want(count(rows, func(r rollout) bool { return r.Soft == 2 }) == 2*2*4, "each prompt has a group for each prefix", len(rows))
	before, after := s.allWeights("run/state/prefixes"), s.allWeights("run/latest")
	s.want(len(after) == 3*2*36, "the policy holds only the prefixes", len(after))
	for i := range after {
		s.want(after[i] != before[i], "each value has moved", i)
	}
	information := s.metric("run", "prefix_information")
	s.want(math.Abs(information[0]) < 1e-9 && information[1] != 0, "the classifier learns from a step after it has judged it", information)
	s.wantOnPolicy("run")
	s.fails("rlpipe export run -o merged --quiet", "soft prefixes, which cannot be merged")
	s.fails(`echo '{"prompt": "a", "soft_prefix": 3}' | sample --model run --quiet`, "has those from 0 to 2")
}

func TestStoppingRules(t *testing.T) {
	s := newShell(t)
	const sample = "prompts data.jsonl | sample --max-tokens 30 "
	whole := s.rows(sample)
	for rule, holds := range map[string]func(i int, r row) bool{
		"marker:pattern=[a-f]":                      func(_ int, r row) bool { return strings.ContainsAny(r.Completion[len(r.Completion)-2:], "abcdef") },
		"budget:tokens=4":                           func(_ int, r row) bool { return len(r.Tokens) == 4 },
		"confident:margin=0,run=3,skip=0,pattern=^": func(_ int, r row) bool { return len(r.Tokens) == 10 },
	} {
		stopped := 0
		for i, r := range s.rows(sample + "--stop-when '" + rule + "'") {
			if strings.HasPrefix(rule, r.Finish) {
				stopped++
				s.want(holds(i, r) && slices.Equal(r.Tokens, whole[i].Tokens[:len(r.Tokens)]), rule+" cuts the same rollout in its place", r)
			}
		}
		s.want(stopped > 2, rule+" stops some", stopped)
	}
	s.fails(`echo '{"prompt": "a", "prefix_tokens": [5, 6]}' | sample --quiet --max-tokens 2`, "leaves none of --max-tokens 2")
	s.fails(`echo '{"prompt": "a", "stop_when": "soon"}' | sample --quiet`, `stdin.*soon`)
	s.fails(`echo '{"prompt": "a"}' | sample --quiet --context '{question} {hint}'`, `the row has no hint`)
}

// The rule is the manual's.
func TestARuleOfOnesOwn(t *testing.T) {
	s := newShell(t)
	page, err := os.ReadFile("../docs/rounds.md")
	s.check(err)
	s.writeExactly("retry.py", regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(string(page))[1])
	s.write("rule.py", "def f(index, answer, **_): return [i == 1 and a == '0' or i == 5 for i, a in zip(index, answer)]")
	s.run(in("run", pipe(ask(1)+" --no-shuffle", "rounds 'exec:python3 retry.py' 'sample -n 4 --max-tokens 6 | verify --python rule.py:f'", "advantage", learn)))
	rows := decode[rollout](s, s.run("rlpipe cat run/rollouts --format jsonl").stdout)
	retried := func(r rollout) bool {
		return r.Answer == "1" && r.Index >= 4 && slices.Equal(r.TrainPrompt, rows[4].Prompt)
	}
	s.want(len(rows) == 12 && count(rows, retried) == 4, "the prompt that failed is tried again with a hint", rows)
	s.fails(ask(1)+" --quiet | rounds 'exec:echo hello; cat' cat", `either "requests" or "rollouts".*hello`)
}
