package test

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatAFunctionLogsReachesTheRun(t *testing.T) {
	s := newShell(t)
	s.write("logs.py", `def f(completions, log_metric, trainer_state, scale):
    log_metric("accuracy", scale * trainer_state.global_step)
    return [{"reward": i % 2, "format_reward": i % 4} for i in range(len(completions))]`)
	loop := func(steps int, scale string) string {
		check := "verify --python reward.py:low --python logs.py:f:scale=" + scale
		return in("run", pipe(ask(steps), draw, check, "advantage", learn))
	}
	s.run(loop(2, "3"))
	for name, want := range map[string][]float64{
		"metric_accuracy": {0, 3},
		"format_reward":   {1.5, 1.5},
		"rewards/f/mean":  {0.5, 0.5},
	} {
		s.want(slices.Equal(s.metric("run", name), want), name+" is", s.metric("run", name))
	}

	changed := s.start(loop(3, "4"))()
	s.match(changed.stderr, `it was trained with verify --python .*scale=3.*now .*scale=4`)
	s.want(changed.status != 0 && len(s.metric("run", "reward")) == 2, "other arguments are refused", changed)
}

// The reply too many comes before the answer to the step's last row, so no later row can reveal it.
func TestUpdateNeverGetsShiftedRewards(t *testing.T) {
	s := newShell(t)
	s.write("check.py", `import json, sys, time
for row in map(json.loads, sys.stdin):
    if (row["step"], row["row"]) == (1, 7):
        print('{"reward": 9}')
        time.sleep(0.5)
    print(json.dumps({"reward": row["index"]}))`)
	r := s.start(in("run", pipe(ask(3), draw, "verify --exec 'python3 -S check.py'", "advantage", learn)))()
	s.match(r.stderr, "wrote more replies than it was asked for")
	s.want(r.status != 0, "the run fails", r)
	s.want(slices.Equal(s.metric("run", "reward"), []float64{1.5}), "only the first step is trained", r)
}

func TestAReplyTooManyEndsEnvironmentsAndRules(t *testing.T) {
	s := newShell(t)
	s.write("twice.sh", `while read -r _; do echo "$1"; sleep 0.2; echo "$1"; done`)
	s.fails(`prompts data.jsonl --quiet --limit 1 | sample --quiet --max-tokens 9 --env 'exec:sh twice.sh {}'`,
		"the environment wrote more replies")
	s.fails(ask(1)+` --quiet | rounds 'exec:sh twice.sh {\"rollouts\":[]}' cat`, "wrote more replies")
}

func TestAFunctionSeesTheCallsOfAnEpisode(t *testing.T) {
	s := newShell(t)
	s.addSolutions() // for its longer context
	call := `{"function": {"name": "calculator", "arguments": {"expression": "6*7"}}}`
	s.write("data.jsonl", `{"question": "?", "answer": "42", "taken": [`+
		`{"role": "assistant", "content": "", "tool_calls": [`+call+`]}, {"role": "assistant", "content": "So 42"}]}`)
	s.write("turns.py", `def f(completions):
    [[first, result, last]] = completions
    assert first["tool_calls"][0]["function"] == {"name": "calculator", "arguments": {"expression": "6*7"}}
    return [(result["content"], last["content"]) == ("42", "So 42")]
def compute_score(solution_str, extra_info):
    return 10 * extra_info["num_turns"] * ("<tool_response>\n42" in solution_str)`)
	e := s.episodes(pipe("prompts data.jsonl", "sample --tool calculator --follow taken",
		"verify --python turns.py:f --python turns.py:compute_score"))[0]
	s.want(*e.Reward == 41, "both functions get all the turns", e)
}

func TestARecipesRewardCanBeReplacedOnce(t *testing.T) {
	s := newShell(t)
	recipe := func(name, flags string) string {
		return "rlpipe run " + name + " DATA=data.jsonl MODEL=llama STEPS=1 BATCH=1 GROUP=4 MAX_TOKENS=4 RUN=" + name +
			" VERIFY_ARGS='" + flags + "'"
	}
	s.run(recipe("pass-rate", "--verifier regex:pattern=^"))
	s.want(s.metric("pass-rate", "reward")[0] == 1, "the user's verifier replaces the recipe's", nil)
	for _, name := range []string{"grpo", "dapo"} {
		r := s.start(recipe(name, "--verifier math --verifier format"))()
		s.want(r.status != 0 && strings.Contains(r.stderr, "write --verifier '"), name+" refuses a second one", r)
	}

	// This recipe adds a part of its own to the user's.
	s.write("one.py", "def f(completions): return [1] * len(completions)")
	s.run(recipe("sgac", "--python reward.py:low --python one.py:f --correct-at 1.3"))
	s.want(s.metric("sgac", "rewards/f/mean")[0] == 1, "the second function counts", nil)
	s.want(len(s.metric("sgac", "rewards/low/mean")) == 1, "the first function counts", nil)
}

func TestARowOnWhichAFunctionRaisesIsNotPassed(t *testing.T) {
	s := newShell(t)
	s.write("whole.py", "def f(completions): return [int(c) == 4 for c in completions]")
	s.write("rows.csv", "prompt_id,completion", "a,4", "a,4", "a,four", "a,4", "b,4", "b,4", "b,4", "b,4")
	report := s.run("verify rows.csv --python whole.py:f | rlpipe eval --format csv").stdout
	s.match(report, `(?m)^pass@1,0\.875,`)
}
