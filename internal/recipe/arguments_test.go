package recipe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// fakeStages makes each stage a bash function that logs its command line and the variables that it would read.
const fakeStages = `stage() { echo "$* [model=$RLPIPE_MODEL allow=$RLPIPE_ALLOW_CHANGES]" >&2; }
for name in prompts sample verify score advantage update rounds rlpipe; do eval "$name() { stage $name \"\$@\"; }"; done
`

func TestAPrintedScriptHonoursOrRefusesEachArgument(t *testing.T) {
	const refusal = "print the script again"
	inScratchFolder(t, "a.jsonl", "b.jsonl", "splits/train.jsonl", "splits/test.jsonl", "r/run.json")
	hasTurns := func([]string) ([]byte, error) { return []byte(`{"solution_turns":["a"]}`), nil }
	for _, c := range []struct{ printed, arguments, has, lacks string }{
		{"copd MAX_TOKENS=8", "TASK=sorting", refusal, "prompts"},
		{"cusearch CORPUS=a.jsonl", "CORPUS=", refusal, "prompts"},
		{"cusearch CORPUS=a.jsonl", "CORPUS=b.jsonl", `corpus="b.jsonl"`, refusal},
		{"vpr", "REWARD=outcome", refusal, "prompts"},
		{"grpo", "MODEL=other", refusal, "prompts"},
		{"grpo", "TASK=sorting", refusal, "prompts"},
		{"grpo LR=1e-5 MAX_TOKENS=8", "MODEL=other TASK=sorting", "model=other", refusal},
		{"dept LR=1e-5 MAX_TOKENS=8 WARM=1 WARM_LR=1e-5", "MODEL=other", refusal, "prompts"},
		{"grpo EVAL_DATA=a.jsonl", "EVAL_DATA=b.jsonl", "prompts b.jsonl", refusal},
		{"grpo EVAL_DATA=a.jsonl", "EVAL_DATA=splits", refusal, "prompts"},
		{"grpo EVAL_DATA=a.jsonl", "EVAL_DATA=none", refusal, "prompts"},
		{"grpo DATA=splits EVAL_DATA=splits", "DATA=a.jsonl", refusal, "prompts"},
		{"eval DATA=splits", "DATA=a.jsonl", refusal, "prompts"},
		{"eval RUN=r EVAL_EVERY=2", "RUN=other", refusal, "prompts"},
		{"tool-use DATA=a.jsonl", "DATA=b.jsonl", refusal, "prompts"},
		{"tool-use", "LR=1e-6", refusal, "prompts"},

		{"tool-use", "WARM=2", "--steps 2", refusal},
		{"tool-use", "WARM=0", "advantage", "state/warm"},
		{"tool-use", "WARM_LR=", "--loss sft --lr 2e-4", refusal},

		{"eval DATA=a.jsonl", "RUN=r", "[model= ", "SmolLM2"},
		{"eval DATA=a.jsonl", "RUN=r", "MAX_TOKENS stays 512", "cannot take"},
		{"eval DATA=a.jsonl", "RUN=r MODEL=other MAX_TOKENS=8", "model=other", "warning"},
		{"eval DATA=a.jsonl", "", "SmolLM2", "warning"},

		{"grpo", "ALLOW_CHANGES=yes", "allow=true", "allow=false"},
		{"grpo", "", "allow=false", "allow=true"},
		{"grpo ALLOW_CHANGES=yes", "", "allow=true", "allow=false"},
		{"grpo ALLOW_CHANGES=yes", "ALLOW_CHANGES=no", "allow=false", "allow=true"},
	} {
		script, err := compile(t, c.printed, Options{RunPrompts: hasTurns})
		check(t, err)
		path := filepath.Join(t.TempDir(), "printed.sh")
		check(t, os.WriteFile(path, []byte(fakeStages+script.Text), 0o666))
		output, err := exec.Command("bash", append([]string{path}, strings.Fields(c.arguments)...)...).CombinedOutput()
		failed := err != nil
		wantFailure := c.has == refusal
		if failed != wantFailure || !strings.Contains(string(output), c.has) || strings.Contains(string(output), c.lacks) {
			t.Errorf("%s, run with %q, should have %q and lack %q: %v\n%s", c.printed, c.arguments, c.has, c.lacks, err, output)
		}
	}
}
