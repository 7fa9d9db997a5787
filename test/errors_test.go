package test

import (
	"strings"
	"testing"
)

const goodRow = `{"prompt": "a", "completion": "b", "advantage": 1}`

// badInputs are files that update must refuse, with a pattern for its message.
var badInputs = []struct{ name, input, want string }{
	{name: "no advantage", input: `{"prompt": "a", "completion": "b"}`,
		want: `line 1: no column "advantage" \(advantage adds it`},
	{name: "no completion", input: `{"prompt": "a", "advantage": 1}`,
		want: "line 1: no completion.*sample adds"},
	{name: "no prompt", input: `{"completion": "b", "advantage": 1}`,
		want: "line 1: no prompt"},
	{name: "not JSON", input: goodRow + "\n" + `{"prompt": oops}`,
		want: "line 2"},
	{name: "wrong type", input: goodRow + "\n" + `{"prompt": "a", "completion": "b", "advantage": "high"}`,
		want: "line 2.*advantage"},
	{name: "null advantage", input: goodRow + "\n" + `{"prompt": "a", "completion": "b", "advantage": null}`,
		want: "line 2: advantage is null"},
	{name: "infinite advantage", input: `{"prompt": "a", "completion": "b", "advantage": Infinity}`,
		want: `line 1: the advantage is \+Inf`},
	{name: "foreign id", input: `{"prompt": "a", "tokens": [275], "advantage": 1}`,
		want: "line 1: token 275 is outside"},
	{name: "short mask", input: `{"prompt": "a", "tokens": [5, 6], "mask": [true], "advantage": 1}`,
		want: "line 1: mask has 1 values for 2 tokens"},
	{name: "overlong", input: `{"prompt": "` + strings.Repeat("x", 300) + `", "completion": "b", "advantage": 1}`,
		want: "line 1: .* 302 tokens.* holds 256"},
	{name: "short step", input: `{"step_rows": 2, "prompt": "a", "completion": "b", "advantage": 1}`,
		want: "1 of .*2"},
	{name: "gap", input: `{"step": 5, "prompt": "a", "completion": "b", "advantage": 1}`,
		want: "step 5 arrived, but the run's next step is"},
}

// contents lists the run's files with their checksums, apart from those that a failed update may change:
// the lock stays after a failure, and run.json records the last command.
func (s shell) contents() string {
	s.Helper()
	const files = "find run -type f ! -name update.lock ! -name run.json ! -path '*/times/*'"
	return s.run(files + " -exec cksum {} + | sort").stdout
}

func TestBadInputLeavesTheRunAlone(t *testing.T) {
	s := newShell(t)
	s.write("good.jsonl", goodRow)
	s.run("update good.jsonl --run run")
	before := s.contents()
	for _, c := range badInputs {
		t.Run(c.name, func(t *testing.T) {
			s := shell{t, s.dir}
			s.write("bad.jsonl", c.input)
			s.fails("update bad.jsonl --quiet --run run", `\Aupdate: bad.jsonl.*`+c.want)
			s.fails("update bad.jsonl --quiet --run new", c.want)
			if s.exists("new") {
				t.Error("a run was created")
			}
		})
	}
	s.write("huge.jsonl", `{"prompt": "a", "completion": "b", "advantage": 1e300}`)
	s.fails("update huge.jsonl --quiet --run run", "step 2: the gradient is not finite")
	s.fails("update --quiet --run run </dev/null", "no rows|empty")
	if after := s.contents(); after != before {
		t.Errorf("the run was\n%s\nand is\n%s", before, after)
	}
	s.run("update good.jsonl --run run")
	s.wantSteps("run", 2)
}

func TestACutStreamIsRefusedAndLeavesNoOutput(t *testing.T) {
	s := newShell(t)
	s.run("prompts data.jsonl >prompts.arrow; <prompts.arrow " + middle + " >rollouts.arrow")
	for _, drop := range []string{"8", "100"} { // the end marker, and part of a batch
		s.fails("head -c -"+drop+" prompts.arrow | "+draw+" --quiet -o out.arrow", `\Asample: stdin.*cut short`)
		s.fails("head -c -"+drop+" rollouts.arrow | update --quiet --run run", `\Aupdate: stdin.*cut short`)
	}
	if s.exists("out.arrow") || s.exists("run") {
		t.Error("a cut stream left output")
	}
}

func TestAMissingModelOrPluginCreatesNoRun(t *testing.T) {
	s := newShell(t)
	s.write("rows.jsonl", goodRow)
	s.run("mkdir empty; head -c 5000 llama/model.safetensors >qwen2/model.safetensors; rm qwen3/model.safetensors")
	for _, stage := range []string{"sample --max-tokens 2", "update"} {
		for setting, want := range map[string]string{
			"RLPIPE_MODEL=":                   "no model",
			"RLPIPE_MODEL=./absent":           `cannot open the model folder "./absent"`,
			"RLPIPE_MODEL=owner/name":         "owner/name.*HF_HUB_OFFLINE",
			"RLPIPE_MODEL=empty":              "empty.*config.json",
			"RLPIPE_MODEL=qwen2":              "qwen2/model.safetensors",
			"RLPIPE_MODEL=qwen3":              "qwen3.*safetensors",
			"RLPIPE_PLUGIN=llama/config.json": "config.json does not load as a PJRT plugin",
			"RLPIPE_PLUGIN=absent.so":         "RLPIPE_PLUGIN names .*absent.so",
		} {
			s.fails(in("run", setting+" "+stage+" rows.jsonl --quiet"), want)
			if s.exists("run") {
				t.Fatalf("%s %s created a run", setting, stage)
			}
		}
	}
}

func TestSampleNamesTheLineOfABadPrompt(t *testing.T) {
	s := newShell(t)
	for input, want := range map[string]string{
		`{"question": "a"}`:                              "no prompt.*prompts adds them",
		`{"prompt": ""}`:                                 "the prompt is empty",
		`{"prompt_tokens": [4, -1]}`:                     "token -1 is outside",
		`{"prompt": "a", "samples": -1}`:                 "cannot be negative",
		`{"messages": "hello"}`:                          "messages",
		`{"prompt": "` + strings.Repeat("x", 256) + `"}`: "has 256 tokens.*--overlong skip",
	} {
		s.write("bad.jsonl", `{"prompt": "fine"}`, input)
		s.fails("sample bad.jsonl --max-tokens 2 --quiet", `\Asample: bad.jsonl, line 2.*`+want)
	}
}

func TestStagesOnDifferentRunsAreRefused(t *testing.T) {
	s := newShell(t)
	s.refused(in("one", pipe(ask(1), middle, learn+" --run other")),
		"sample takes its weights from the run one, so it would not see")
	if s.exists("other") {
		t.Error("the refused command began a run")
	}
	s.run(in("one", pipe(ask(1), draw+" --policy base", score, "advantage", learn+" --run other")))
	s.wantSteps("other", 1)

	// The run is finished, which must not hide that more steps were asked for in vain.
	s.refused("set +o pipefail; "+pipe("prompts absent.jsonl --steps 2", learn+" --run other"),
		"update: no rows and no settings arrived")
}

func TestAMethodWithStateNeedsThePipelinesRun(t *testing.T) {
	s := newShell(t)
	steps := pipe(ask(1)+" --run run", draw+" --run run", "verify",
		"score --run run --feature polarity", "advantage --estimator papo")
	s.refused(steps, "papo carries state from step to step.*give this stage --run")
	s.run(steps + " --run run")
}

func TestStagesOnDifferentModelsOfOneShapeAreRefused(t *testing.T) {
	s := newShell(t)
	r := s.start("cp -R llama twin; " + in("run", pipe(ask(2), draw+" --model twin", score, "advantage", learn)))()
	s.match(r.stderr, "sample: update began the run run from .*/llama, not .*/twin")
	if r.status != 1 {
		t.Errorf("status %d", r.status)
	}
}
