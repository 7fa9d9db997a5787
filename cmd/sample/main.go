// Command sample adds completions to prompts.
package main

import (
	"encoding/json"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cli"
)

type options struct {
	model, run, policy, device, dtype string
	seed                              int64
	n, maxTokens, topK                int
	temperature, topP                 float64
	stop                              []string
	templateArgs, overlong            string
	maxPromptTokens                   int
	maxBatchRows, maxCacheTokens      int
	checkDevice                       bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "sample",
		Summary: "add completions to prompts",
		Description: "Writes -n rows for each prompt, with the completion, its tokens and their log-probabilities. " +
			"In a training run it waits for the version of the weights that each step asks for.",
		Example: "prompts test.jsonl | sample --model HuggingFaceTB/SmolLM2-135M-Instruct -n 4 --max-tokens 64",
		Flags: []*cli.Flag{
			cli.ModelFlag(&o.model), cli.RunFlag(&o.run),
			cli.String(&o.policy, "policy", "", "the run's `VERSION`: base, latest, best or a number (default: each row's policy, else latest)"),
			cli.Int(&o.n, "n", 1, "`N` completions of each prompt").Min(1).Max(maxRowsAtOnce),
			cli.Int(&o.maxTokens, "max-tokens", 512, "at most `N` tokens in a completion").Min(1).Max(1 << 24),
			cli.Float(&o.temperature, "temperature", 1, "divide the logits by `T`; 0 is greedy").Min(0).Max(1e6),
			cli.Int(&o.topK, "top-k", 0, "draw among the `K` likeliest tokens; 0 is all").Min(0),
			cli.Float(&o.topP, "top-p", 1, "draw among the likeliest tokens that make up the share `P`").Min(0).Max(1),
			cli.Strings(&o.stop, "stop", "end a completion once it contains `TEXT`; may be repeated"),
			cli.String(&o.templateArgs, "template-args", "", "a `JSON` object of variables for the chat template"),
			cli.Int(&o.maxPromptTokens, "max-prompt-tokens", 0, "a prompt of more than `N` tokens is overlong (default: what leaves the model room for one token)").Min(1),
			cli.Choice(&o.overlong, "overlong", "error", "what to do with an overlong prompt", "error", "skip"),
			cli.SeedFlag(&o.seed), cli.DeviceFlag(&o.device), cli.DTypeFlag(&o.dtype),
			cli.Int(&o.maxBatchRows, "max-batch-rows", 0, "sample at most `N` rows side by side (default: 64 on a CPU, 256 on a GPU)").Min(1),
			cli.Int(&o.maxCacheTokens, "max-cache-tokens", 0, "keep the keys of at most `N` tokens (default: by the memory at hand)").Min(1),
			cli.Bool(&o.checkDevice, "check-device", "run a small program on the device, say so, and exit").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if o.checkDevice {
				return checkDevice(&o)
			}
			if err := o.check(s); err != nil {
				return err
			}
			return sampleAll(s, &o)
		},
	})
}

func (o *options) check(s *cli.Stage) error {
	var args map[string]any
	switch {
	case o.model == "" && o.run == "":
		return cli.Usagef("no model: give --model or set RLPIPE_MODEL")
	case o.templateArgs != "" && (json.Unmarshal([]byte(o.templateArgs), &args) != nil || args == nil):
		return cli.Usagef(`--template-args must be a JSON object, such as '{"enable_thinking": false}'`)
	case slices.Contains(o.stop, ""):
		return cli.Usagef("--stop cannot be empty")
	case o.topP == 0:
		return cli.Usagef("--top-p must be above 0; for greedy decoding give --temperature 0")
	case o.temperature > 0 && o.temperature < 1e-6:
		return cli.Usagef("--temperature must be 0, or at least 1e-6")
	}
	if o.temperature == 0 && (o.topK > 0 || o.topP < 1) {
		s.Warnf("--top-k and --top-p have no effect at --temperature 0")
	}
	if o.temperature == 0 && o.n > 1 {
		s.Warnf("at --temperature 0 the %d completions of a prompt are all the same", o.n)
	}
	return nil
}

func sampleAll(s *cli.Stage, o *options) error {
	var sampler *sampler
	return s.MapStepsIfAny(func(rows *format.Batch) (_ *format.Batch, err error) {
		if sampler != nil {
			return sampler.sample(rows)
		}
		if sampler, err = newSampler(s, o); err != nil {
			return nil, err
		}
		// Else a mistyped run would pass the base model's results off as the trained one's.
		if o.run != "" && o.policy != "base" && o.policy != "0" && !rows.Has(format.Step.Name()) &&
			!sampler.source.Foreign && !sampler.source.Run.IsRun() && (s.Given("run") || o.policy != "") {
			s.Warnf("there is no run at %s yet, so the completions are the base model's", o.run)
		}
		return sampler.sample(rows)
	})
}
