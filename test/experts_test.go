//go:build families

package test

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
	"github.com/rlpipe/rlpipe/internal/hf/safetensors"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// newMixtureShell returns a shell that has a small Qwen3-MoE in the folder moe, with more settings for its config.json.
func newMixtureShell(t *testing.T, settings string) shell {
	s := newShell(t)
	family := mt.ReadFamily(t, "qwen3-moe")
	family.Config = []byte(strings.TrimSuffix(string(family.Config), "}") + settings + "}")
	s.check(os.CopyFS(s.path("moe"), os.DirFS(family.WriteModel(t))))
	return s
}

type routingMetrics struct {
	Mismatch *float64 `json:"routing_mismatch"`
	Gap      float64  `json:"logprob_gap"`
}

// trainOnce runs update on a file of rows, and returns the metrics of that step.
func (s shell) trainOnce(file, flags string) routingMetrics {
	s.Helper()
	s.run("rm -rf once; update " + file + " --run once --loss sft --dtype f32 " + flags)
	return decode[routingMetrics](s, s.read("once/metrics.jsonl"))[0]
}

// negateRouters copies the model moe to a folder, with routers that prefer what moe's like least.
func (s shell) negateRouters(to string) {
	s.run("cp -R moe " + to)
	file := mt.Must(safetensors.Open(s.path("moe/" + model.WeightsFile)))(s.T)
	defer file.Close()
	dims := map[string][]int{}
	for name, tensor := range file.Tensors {
		dims[name] = tensor.Dims
	}
	data := func(name string) ([]byte, error) { //nolint:unparam // the form that Write takes
		values := file.Tensors[name].Floats()
		if strings.HasSuffix(name, "mlp.gate.weight") {
			for i := range values {
				values[i] = -values[i]
			}
		}
		return safetensors.FromFloats(values).Data, nil
	}
	s.check(folder.At(s.path(to))(model.WeightsFile, func(w io.Writer) error { return safetensors.Write(w, dims, data) }))
}

// A token with one expert gives it the weight 1, so the router decides nothing but the route.
// The prompt is one token, so that every token has a route.
func TestFamiliesReplayMakesAnotherRouterAgreeWithTheSampler(t *testing.T) {
	s := newMixtureShell(t, `, "num_experts_per_tok": 1, "norm_topk_prob": true`)
	s.negateRouters("negated")
	s.write("prompt.jsonl", `{"prompt_tokens": [7]}`)
	const sample = "sample prompt.jsonl --model moe -n 5 --max-tokens 40 --dtype f32 "
	s.run(sample + "--routes all -o all.parquet; " + sample + "-o some.jsonl")

	free := s.trainOnce("all.parquet", "--model negated")
	if *free.Mismatch < 0.9 || free.Gap < 0.03 {
		t.Errorf("without replay, %g of the routes differ, and the log-probabilities by %g", *free.Mismatch, free.Gap)
	}
	for _, flags := range []string{"", "--minibatches 2 --devices 2", "--lora-rank 0"} {
		replayed := s.trainOnce("all.parquet", "--model negated --replay-routes "+flags)
		if *replayed.Mismatch != 1 || replayed.Gap > 1e-5 {
			t.Errorf("%s: %g of the routes differ, and the log-probabilities by %g", flags, *replayed.Mismatch, replayed.Gap)
		}
	}

	if some := s.trainOnce("some.jsonl", "--model negated"); *some.Mismatch < 0.8 {
		t.Errorf("%g of the sampled routes differ", *some.Mismatch)
	}
	s.fails("update some.jsonl --run new --model moe --loss sft --replay-routes", "line 1: .*give sample --routes all")
	s.fails("update all.parquet --run new --model llama --loss sft --replay-routes", "llama has no experts")
	if dense := s.trainOnce("all.parquet", "--model llama"); dense.Mismatch != nil {
		t.Errorf("a dense model has a mismatch of %g", *dense.Mismatch)
	}
}

func TestFamiliesRoutesLineUpWithTheSampledTokens(t *testing.T) {
	s := newMixtureShell(t, "")
	const sample = "sample --model moe -n 3 --routes all --dtype f32 --max-tokens 150 "
	s.write("prefixed.jsonl", `{"prompt": "abc", "prefix_tokens": [9, 8, 7]}`)
	environment := s.environment(`{"observation": "go on", "done": turn == 2}`)
	s.run(pipe("prompts data.jsonl --limit 2", sample+"--max-turn-tokens 5 -o episodes.jsonl"+environment))
	s.run(sample + "prefixed.jsonl -o continued.jsonl")

	for _, file := range []string{"episodes.jsonl", "continued.jsonl"} {
		type row struct {
			Routes string `json:"expert_routes"`
			Mask   []bool
		}
		for _, r := range decode[row](s, s.read(file)) {
			var hasRoute []bool
			for route := range strings.SplitSeq(r.Routes, ",") {
				hasRoute = append(hasRoute, route != "")
			}
			if !slices.Equal(hasRoute, r.Mask) || !slices.Contains(r.Mask, false) {
				t.Errorf("%s: the routes are %q, and the mask is %v", file, r.Routes, r.Mask)
			}
		}
		if got := s.trainOnce(file, "--model moe --replay-routes"); *got.Mismatch != 0 || got.Gap > 1e-5 {
			t.Errorf("%s: %g of the routes differ, and the log-probabilities by %g", file, *got.Mismatch, got.Gap)
		}
	}
}

func TestFamiliesARunKeepsItsLoRATargetsAndResumesExactly(t *testing.T) {
	s := newMixtureShell(t, "")
	loop := func(run string, steps int, flags string) string {
		update := learn + " --replay-routes " + flags
		stages := pipe(ask(steps)+" --quiet", draw+" --quiet --routes all", score, "advantage", update)
		return "export RLPIPE_MODEL=moe; " + in(run, stages)
	}
	s.run(loop("whole", 3, "--lora-targets experts,q_proj=2"))
	s.run(loop("resumed", 1, "--lora-targets experts,q_proj=2"))
	s.fails(loop("resumed", 3, "--quiet"), `--lora-targets self_attn.q_proj=2,mlp.experts.* \(now all\)`)
	s.run("cp -R resumed changed")
	if changed := s.start(loop("changed", 3, "--allow-changes"))(); changed.status != 1 {
		t.Errorf("a change of targets ends with status %d", changed.status)
	} else {
		s.match(changed.stderr, "cannot change to --lora-targets all")
	}
	s.run(loop("resumed", 3, "--lora-targets self_attn.q_proj=2,mlp.experts"))
	s.run("cmp whole/latest/adapter_model.safetensors resumed/latest/adapter_model.safetensors")

	var saved struct {
		Modules []string       `json:"target_modules"`
		Ranks   map[string]int `json:"rank_pattern"`
	}
	s.check(json.Unmarshal([]byte(s.read("whole/latest/adapter_config.json")), &saved))
	if !slices.Equal(saved.Modules, []string{"q_proj"}) || saved.Ranks["mlp.experts.down_proj"] != 16/3 {
		t.Errorf("the adapter has %+v", saved)
	}

	const again = "update whole/rollouts --run again "
	s.fails(again+"--model whole/latest --lora-targets all", "goes on with them; leave out --lora-targets")
	s.fails(again+"--model moe --lora-targets w1", `--lora-targets: "w1" names no linear module`)
	s.fails(again+"--model moe --lora-targets q_proj --lora-rank 0", "--lora-targets .* every weight")
}

func TestFamiliesShardedExpertsLearnAsOnOneDevice(t *testing.T) {
	s := newMixtureShell(t, "")
	s.run("prompts data.jsonl | sample --model moe -n 2 --max-tokens 9 -o rows.parquet")
	const update = "update rows.parquet --loss sft --lora-rank 0 --optimizer sgd --lr 0.1 --dtype f32 "
	s.run(update + "--model moe --run run; " + update + "--model moe --run sharded --devices 5")

	want := s.rescoreRollouts("--model moe --run run --policy latest")
	gap := mt.MaxGap(s.rescoreRollouts("--model moe --run sharded --policy latest"), want)
	gapOfBase := mt.MaxGap(s.rescoreRollouts("--model moe --run run --policy base"), want)
	if gap > 1e-4 || gapOfBase < 0.01 {
		t.Errorf("five devices are %g from one, and the base model %g", gap, gapOfBase)
	}
}
