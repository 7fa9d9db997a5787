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

// addSolutions gives each prompt a solution, and gives the small model a context that is long enough to show it.
func (s shell) addSolutions() {
	s.run(`sed -i -E 's/"answer": "(.)"/&, "solution": "it is \1"/' data.jsonl`)
	s.run(`sed -i 's/_embeddings": 256/_embeddings": 1024/' llama/config.json`)
}

// A rollout is a stored row, with the columns that rules and teachers add.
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

// recipe runs a recipe in the folder run, on the first prompts in their order, and returns the stored rollouts.
// A rollout is correct if the Python expression isCorrect holds for its index i and its prompt's answer a.
func (s shell) recipe(name, isCorrect, settings string) []rollout {
	s.Helper()
	s.addSolutions()
	s.write("rule.py",
		"def f(index, answer, **_):",
		"    return [bool("+isCorrect+") for i, a in zip(index, map(int, answer))]")
	const defaults = "DATA=data.jsonl RUN=run MODEL=llama STEPS=1 BATCH=2 MAX_TOKENS=6 LR=1e-2 " +
		"PROMPTS_ARGS=--no-shuffle VERIFY_ARGS='--python rule.py:f'"
	s.run(fmt.Sprintf("rlpipe run %s %s %s", name, defaults, settings))
	stored := s.run("rlpipe cat $(find run -name '*.parquet' | sort) --format jsonl")
	return decode[rollout](s, stored.stdout)
}

// retrains reports whether the first step's rows, once edited, give the run's first policy again.
func (s shell) retrains(flags string, edit func(row map[string]any)) bool {
	s.Helper()
	return s.retrained(flags, edit) == s.weights("run/policy/000001")
}

// retrained edits the first step's rows, trains on them with further flags of update, and returns the weights.
func (s shell) retrained(flags string, edit func(row map[string]any)) string {
	s.Helper()
	stored := s.run("rlpipe cat run/rollouts/000000.parquet --format jsonl")
	var lines []string
	for _, row := range decode[map[string]any](s, stored.stdout) {
		edit(row)
		line, err := json.Marshal(row)
		s.check(err)
		lines = append(lines, string(line))
	}
	s.write("edited.jsonl", lines...)
	s.run("rm -rf again; update edited.jsonl --run again --lr 1e-2 " + flags)
	return s.weights("again/latest")
}

// nullifyColumn is an edit for retrains.
func nullifyColumn(name string) func(row map[string]any) {
	return func(row map[string]any) { row[name] = nil }
}

// want fails the test unless a claim holds, and then shows what was seen.
func (s shell) want(holds bool, claim string, seen any) {
	s.Helper()
	if !holds {
		s.Errorf("it is not so that %s: %+v", claim, seen)
	}
}

func count(rows []rollout, matches func(rollout) bool) int {
	n := 0
	for _, r := range rows {
		if matches(r) {
			n++
		}
	}
	return n
}

func TestHORASpendsMoreWhereASuccessWouldBeNew(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("hora", "i < [0, 1, 4][a]", "BATCH=3")
	for answer, want := range map[string]int{"0": 9, "1": 9, "2": 6} {
		got := count(rows, func(r rollout) bool { return r.Answer == answer })
		s.want(got == want, fmt.Sprintf("prompt %s has %d rollouts", answer, want), got)
	}
}

func TestDUETCutsOffLateRolloutsAndWeightsTheSpared(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("duet", "i % 2", "MAX_TOKENS=20 RULE=duet:group=16,max-tokens=20,spare=0.5")
	const cutOffAt = 15
	cut := count(rows, func(r rollout) bool { return r.Finish == "budget" && len(r.Tokens) == cutOffAt && !r.kept() })
	spared := count(rows, func(r rollout) bool { return len(r.Tokens) > cutOffAt && r.kept() && r.Weight == 2 })
	early := count(rows, func(r rollout) bool { return r.Finish == "stop" && len(r.Tokens) <= cutOffAt && r.Weight == 1 })
	s.want(len(rows) == 16, "half of the 32 rollouts are sampled", len(rows))
	s.want(cut > 0 && spared > 0 && cut+spared+early == 16, "each late rollout is cut off or spared", rows)

	moveWeightToAdvantage := func(row map[string]any) {
		row["advantage"] = row["advantage"].(float64) * row["loss_weight"].(float64)
		row["loss_weight"] = nil
	}
	s.want(s.retrains("--aggregate seq-mean", moveWeightToAdvantage), "the weight multiplies the advantage", nil)
}

func TestLoPEsSwappedRowsTrainUnderTheCleanPrompt(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("lope", "i in (10, 20) or a == 1 and i == 0", "RULE=lope:words=3")
	swapped := func(r rollout) bool {
		perturbed := slices.Equal(r.TrainPrompt, rows[0].Prompt) && len(r.Prompt) > len(r.TrainPrompt)
		return r.kept() && perturbed && math.Abs(r.Advantage-3.8120) < 1e-4
	}
	s.want(len(rows) == 40, "one prompt gets 24 more rollouts", len(rows))
	s.want(count(rows, swapped) == 2 && count(rows, rollout.kept) == 16, "two of them replace failures", rows)

	garblePerturbedPrompt := func(row map[string]any) {
		if row["train_prompt_tokens"] != nil {
			row["prompt_tokens"] = []int{5}
		}
	}
	s.want(s.retrains("", garblePerturbedPrompt), "the perturbed prompt plays no part in training", nil)
	s.want(!s.retrains("", nullifyColumn("train_prompt_tokens")), "the clean prompt plays a part", nil)
	s.want(!s.retrains("", nullifyColumn("loss_kind")), "the shaped loss plays a part", nil)
	s.wantOnPolicy("run")
}

func TestReplayedTokensGetNoGradient(t *testing.T) {
	s := newShell(t)
	const success, replayedTokens = 3, 3
	rows := s.recipe("prefix-sampling", "i == 3 and a == 0", "")
	isReplay := func(r rollout) bool {
		return r.ParentIndex == success && r.kept() &&
			slices.Equal(r.Tokens[:replayedTokens], rows[success].Tokens[:replayedTokens]) &&
			slices.Index(r.Mask, true) == replayedTokens
	}
	s.want(len(rows) == 24 && count(rows, isReplay) == 8, "the first half of the one success is replayed", rows)
	s.want(count(rows, rollout.kept) == 16, "the group without a success is left out", rows)

	setReplayedAdvantage := func(advantage float64) func(map[string]any) {
		return func(row map[string]any) {
			mask, _ := row["mask"].([]any)
			if mask == nil {
				return
			}
			advantages := slices.Repeat([]float64{row["advantage"].(float64)}, len(mask))
			for i := range replayedTokens {
				advantages[i] = advantage
			}
			row["token_advantages"] = advantages
		}
	}
	withLarge := s.retrained("", setReplayedAdvantage(1000))
	withZero := s.retrained("", setReplayedAdvantage(0))
	s.want(withLarge == withZero, "an advantage on the replayed tokens changes nothing", nil)
	s.want(!s.retrains("--aggregate seq-mean", nullifyColumn("mask")), "without the mask they are trained on", nil)
	s.wantOnPolicy("run")
}

func TestSGACTrainsOnOnePromptForABurst(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("sgac", "i < [0, 3, 1, 0, 0, 2][a]", `BATCH=3 STEPS=3 RULE=sgac:burst=2,weights='"0,1,0,0,0"'`)
	var trainedAnswers string
	for _, r := range rows {
		if r.kept() && r.Index == 0 {
			trainedAnswers += r.Answer
		}
	}
	s.want(trainedAnswers == "111", "each step trains on the prompt with the highest pass rate", trainedAnswers)
	const probes, groupSize = 3 * 4, 8
	s.want(len(rows) == 2*probes+3*groupSize, "the candidates are probed every other step", len(rows))
}

func TestCIPOReviewsAnAttemptAndPenalizesSpoilingIt(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("cipo", "i < 3", "GROUP=4")
	s.want(len(rows) == 16, "each prompt has a group of reviews", len(rows))
	reviews := rows[8:]
	for _, review := range reviews {
		isAttempt := func(r rollout) bool { return r.Group == review.Parent && r.Index == review.ParentIndex }
		attempt := rows[slices.IndexFunc(rows, isAttempt)]
		s.want(strings.Contains(review.Messages[0].Content, attempt.Completion), "a review shows its attempt", review)

		want := -0.75 // Three reviews of four are correct.
		if *review.Correct {
			want = 0.25
		}
		if *attempt.Correct {
			want *= 2 // The penalty doubles the gap between the rewards.
		}
		s.want(review.Advantage == want, fmt.Sprint("the review's advantage is ", want), review)
	}
	ofCorrect := count(reviews, func(r rollout) bool { return r.ParentCorrect })
	s.want(ofCorrect == 4, "one attempt of the two is correct", reviews)
}

func TestIMAXTrainsEachPrefixAndNothingElse(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("imax", "i == 0", "STEPS=2 PREFIXES=3 PREFIX_LENGTH=2")
	const steps, prompts, groupSize = 2, 2, 4
	underLastPrefix := count(rows, func(r rollout) bool { return r.Soft == 2 })
	s.want(underLastPrefix == steps*prompts*groupSize, "each prompt has a group for each prefix", underLastPrefix)

	const prefixes, prefixLength, modelWidth = 3, 2, 36
	before := s.allWeights("run/state/prefixes")
	after := s.allWeights("run/latest")
	s.want(len(after) == prefixes*prefixLength*modelWidth, "the policy holds only the prefixes", len(after))
	for i := range after {
		s.want(after[i] != before[i], "each value has moved", i)
	}

	information := s.metric("run", "prefix_information")
	s.want(math.Abs(information[0]) < 1e-9 && information[1] != 0,
		"the classifier learns from a step only after it has predicted it", information)
	s.wantOnPolicy("run")
	s.fails("rlpipe export run -o merged --quiet", "soft prefixes, which cannot be merged")
	s.fails(`echo '{"prompt": "a", "soft_prefix": 3}' | sample --model run --quiet`, "has those from 0 to 2")
}

func TestAStoppingRuleCutsShortTheRolloutThatWouldHaveBeenSampled(t *testing.T) {
	s := newShell(t)
	const sample = "prompts data.jsonl | sample --max-tokens 30 "
	unstopped := s.rows(sample)
	for rule, endsInTheRightPlace := range map[string]func(r row) bool{
		"marker:pattern=[a-f]": func(r row) bool {
			return strings.ContainsAny(r.Completion[len(r.Completion)-2:], "abcdef")
		},
		"budget:tokens=4": func(r row) bool { return len(r.Tokens) == 4 },
		"confident:margin=0,run=3,skip=0,pattern=^": func(r row) bool { return len(r.Tokens) == 10 },
	} {
		name, _, _ := strings.Cut(rule, ":")
		stopped := 0
		for i, r := range s.rows(sample + "--stop-when '" + rule + "'") {
			if r.Finish != name {
				continue
			}
			stopped++
			s.want(endsInTheRightPlace(r), rule+" ends the rollout in the right place", r)
			s.want(slices.Equal(r.Tokens, unstopped[i].Tokens[:len(r.Tokens)]), rule+" changes no token", r)
		}
		s.want(stopped > 2, rule+" stops some rollouts", stopped)
	}
}

func TestSampleRefusesRequestsThatItCannotAnswer(t *testing.T) {
	s := newShell(t)
	s.fails(`echo '{"prompt": "a", "prefix_tokens": [5, 6]}' | sample --quiet --max-tokens 2`,
		"leaves none of --max-tokens 2")
	s.fails(`echo '{"prompt": "a", "stop_when": "soon"}' | sample --quiet`, `stdin.*soon`)
	s.fails(`echo '{"prompt": "a"}' | sample --quiet --context '{question} {hint}'`, `the row has no hint`)
}

func TestTheManualsPythonRuleRetriesAPromptThatFailed(t *testing.T) {
	s := newShell(t)
	page, err := os.ReadFile("../docs/rounds.md")
	s.check(err)
	firstBlock := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(string(page))[1]
	s.writeExactly("retry.py", firstBlock)
	s.write("rule.py",
		"def f(index, answer, **_):",
		"    return [i == 1 and a == '0' or i == 5 for i, a in zip(index, answer)]")

	const retrying = "rounds 'exec:python3 retry.py' 'sample -n 4 --max-tokens 6 | verify --python rule.py:f'"
	s.run(in("run", pipe(ask(1)+" --no-shuffle", retrying, "advantage", learn)))
	rows := decode[rollout](s, s.run("rlpipe cat run/rollouts --format jsonl").stdout)
	isRetry := func(r rollout) bool {
		return r.Answer == "1" && r.Index >= 4 && slices.Equal(r.TrainPrompt, rows[4].Prompt)
	}
	s.want(len(rows) == 12 && count(rows, isRetry) == 4, "the prompt that failed is tried again with a hint", rows)
	const badRule = "rounds 'exec:while read -r request; do echo hello; done' cat"
	s.fails(ask(1)+" --quiet | "+badRule, `either "requests" or "rollouts".*hello`)
}
