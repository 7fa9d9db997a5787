// Command sample adds completions to prompts.
package main

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/agent/env"
	"github.com/rlpipe/rlpipe/internal/agent/tool"
	"github.com/rlpipe/rlpipe/internal/algo/stop"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

type options struct {
	model, run, policy, device, dtype string
	seed                              int64
	n, maxTokens, topK                int
	temperature, topP                 float64
	stop                              []string
	stopWhen                          []string
	context, trainUnder               string
	templateArgs, overlong            string
	maxPromptTokens                   int
	maxBatchRows, maxCacheTokens      int
	checkDevice, allowChanges, list   bool
	shard, server, serverArgs         string
	patience                          server.Options
	env, follow                       string
	tools, roleSpecs                  []string
	maxTurns, turnTokens, maxEpisodes int
	envTimeout                        time.Duration

	// check makes these of the flags.
	share       shard.Share
	derived     *template.Context
	client      *server.Client
	serverBody  server.Body
	namesModel  bool
	environment *env.Environment
	roles       map[string]method.Values
	roleClients map[string]*server.Client

	// The sampler of a role has these.
	lead  *sampler
	given *policy.Loader // nil for a server's model
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "sample",
		Summary: "add completions to prompts",
		Description: "Writes -n rows for each prompt, with the completion, its tokens and their log-probabilities. " +
			"In a training run it waits for the version of the weights that each step asks for.",
		Example: "prompts test.jsonl | sample --model HuggingFaceTB/SmolLM2-135M-Instruct -n 4 --max-tokens 64",
		TimedAs: cli.Named("sample"),
		Flags: []*cli.Flag{
			cli.ModelFlag(&o.model), cli.RunFlag(&o.run),
			cli.PolicyFlag(&o.policy), cli.AllowChangesFlag(&o.allowChanges),
			cli.Int(&o.n, "n", 1, "`N` completions of each prompt").Min(1).Max(maxRowsAtOnce).Fixed(),
			cli.Int(&o.maxTokens, "max-tokens", 512, "at most `N` tokens in a completion, or in an episode").Min(1).Max(1 << 24).Fixed(),
			cli.Float(&o.temperature, "temperature", 1, "divide the logits by `T`; 0 is greedy").Min(0).Max(1e6).Fixed(),
			cli.Int(&o.topK, "top-k", 0, "draw among the `K` likeliest tokens; 0 is all").Min(0).Fixed(),
			cli.Float(&o.topP, "top-p", 1, "draw among the likeliest tokens that make up the share `P`").Min(0).Max(1).Fixed(),
			cli.Strings(&o.stop, "stop", "end a completion once it contains `TEXT`; may be repeated").Fixed(),
			cli.Strings(&o.stopWhen, "stop-when", "end a completion by the rule `NAME[:key=value,...]`; may be repeated").Fixed(),
			cli.String(&o.context, "context", "", "sample under `TEMPLATE` in place of the question, as in '{question} Hint: {hint}'").Fixed(),
			cli.Choice(&o.trainUnder, "train-under", "prompt", "what a row with a context is trained under", "prompt", "context").Fixed(),
			cli.String(&o.env, "env", "", "play episodes in the environment `NAME[:key=value,...]`, or in exec:CMD").Fixed().
				Once("an episode has one environment, and --tool adds tools to it"),
			cli.Strings(&o.tools, "tool", "let the model call the tool `NAME[:key=value,...]`, or the Python function FILE:FUNC; may be repeated").Fixed(),
			cli.Strings(&o.roleSpecs, "role", "say who plays a role, as `NAME:key=value,...`; may be repeated").Fixed(),
			cli.String(&o.follow, "follow", "", "take the policy's turns from `COLUMN`, or be oracle or random, for update --loss sft").Fixed(),
			cli.Int(&o.maxTurns, "max-turns", 0, "at most `N` turns in an episode (default: the environment's own, else 10)").Min(1).Max(1 << 20).Fixed(),
			cli.Int(&o.turnTokens, "max-turn-tokens", 0, "at most `N` tokens in one of the policy's turns").Min(1).Fixed(),
			cli.Int(&o.maxEpisodes, "max-episodes", 128, "play at most `N` episodes side by side").Min(1).Max(1 << 16),
			cli.Duration(&o.envTimeout, "env-timeout", 5*time.Minute, "the `TIME` that an environment or a tool of your own may take to answer"),
			cli.String(&o.templateArgs, "template-args", "", "a `JSON` object of variables for the chat template").Fixed(),
			cli.Int(&o.maxPromptTokens, "max-prompt-tokens", 0, "a prompt of more than `N` tokens is overlong (default: what leaves the model room for one token)").Min(1).Fixed(),
			cli.Choice(&o.overlong, "overlong", "", "what to do with an overlong prompt (default: skip in a run's steps, else error)", "error", "skip"),
			cli.SeedFlag(&o.seed), cli.DeviceFlag(&o.device), cli.DTypeFlag(&o.dtype),
			cli.Int(&o.maxBatchRows, "max-batch-rows", 0, "sample at most `N` rows side by side (default: 64 on a CPU, 256 on a GPU)").Min(1),
			cli.Int(&o.maxCacheTokens, "max-cache-tokens", 0, "keep the keys of at most `N` tokens (default: by the memory at hand)").Min(1),
			cli.String(&o.shard, "shard", "", "sample only the groups of shard `I/N`, where I counts from 0; rlpipe cat --merge joins them").WithVariable(),
			cli.String(&o.server, "server", "", "have the OpenAI-compatible server at `URL` sample; its key is in RLPIPE_API_KEY"),
			cli.String(&o.serverArgs, "server-args", "", "a `JSON` object to add to each request, where null removes a key").Unrecorded(),
			cli.Int(&o.patience.Concurrency, "concurrency", 16, "at most `N` requests at once").Min(1).Max(4096),
			cli.Int(&o.patience.Retries, "retries", 8, "try a request `N` more times, if the server is busy or gone").Min(0).Max(1000),
			cli.Duration(&o.patience.Timeout, "timeout", 30*time.Minute, "the `TIME` that one try may take"),
			cli.Bool(&o.checkDevice, "check-device", "run a small program on the device, say so, and exit").Unrecorded(),
			cli.Bool(&o.list, "list", "list the rules of --stop-when, the environments and the tools, and exit").Unrecorded(),
		},
		Run: func(s *cli.Stage) error {
			if o.checkDevice {
				return checkDevice(&o)
			} else if o.list {
				return errors.Join(stop.Rules.List(os.Stdout), env.Table.ListUnder(os.Stdout, "--env"), tool.Table.ListUnder(os.Stdout, "--tool"),
					roleTable("NAME").ListUnder(os.Stdout, "--role"))
			}
			if err := o.check(s); err != nil {
				return err
			}
			return sampleAll(s, &o)
		},
	})
}

func (o *options) check(s *cli.Stage) (err error) {
	var args map[string]any
	switch {
	case o.model == "" && o.run == "" && o.server == "":
		return cli.Usagef("no model: give --model or set RLPIPE_MODEL")
	case o.templateArgs != "" && (json.Unmarshal([]byte(o.templateArgs), &args) != nil || args == nil):
		return cli.Usagef(`--template-args must be a JSON object, such as '{"enable_thinking": false}'`)
	case o.serverArgs != "" && (json.Unmarshal([]byte(o.serverArgs), &o.serverBody) != nil || o.serverBody == nil):
		return cli.Usagef(`--server-args must be a JSON object, such as '{"min_p": 0.05}'`)
	case slices.Contains(o.stop, ""):
		return cli.Usagef("--stop cannot be empty")
	case o.topP == 0:
		return cli.Usagef("--top-p must be above 0; for greedy decoding give --temperature 0")
	case o.temperature > 0 && o.temperature < 1e-6:
		return cli.Usagef("--temperature must be 0, or at least 1e-6")
	}
	if _, err := stop.Parse(strings.Join(o.stopWhen, "\n")); err != nil {
		return cli.Usagef("--stop-when: %w", err)
	} else if o.context != "" {
		if o.derived, err = template.ParseContext(o.context); err != nil {
			return cli.Usagef("--context: %w", err)
		}
	}
	if o.temperature == 0 && (o.topK > 0 || o.topP < 1) {
		s.Warnf("--top-k and --top-p have no effect at --temperature 0")
	}
	if o.temperature == 0 && o.n > 1 {
		s.Warnf("at --temperature 0 the %d completions of a prompt are all the same", o.n)
	}
	idle, why := []string{"server-args", "concurrency", "retries", "timeout"}, "without"
	o.patience.Notef = s.Notef
	o.patience.Keys = new(server.Keyring)
	if o.share, err = shard.Parse(o.shard); err == nil && o.server != "" {
		idle, why = []string{"device", "dtype", "max-batch-rows", "max-cache-tokens"}, "with"
		o.client, err = server.New(o.server, o.patience)
	}
	if o.namesModel = s.Given("model"); err == nil {
		o.roles, err = parseRoles(o.roleSpecs)
	}
	if err == nil {
		o.roleClients, err = clientsOf(o.roles, o.patience)
	}
	if err != nil {
		return cli.Usagef("%w", err)
	}
	for _, name := range idle {
		if s.Given(name) && len(o.roles) == 0 {
			s.Warnf("--%s has no effect %s --server", name, why)
		}
	}
	return o.openEnvironment(s)
}

func sampleAll(s *cli.Stage, o *options) error {
	var sampler *sampler
	each := s.MapStepsIfAny
	if o.derived != nil && o.derived.NamesPeers() {
		each = s.MapSteps
	}
	err := each(func(rows *format.Batch) (_ *format.Batch, err error) {
		if sampler == nil {
			if sampler, err = newSampler(s, o, rows); err != nil {
				return nil, err
			}
		}
		return sampler.sampleByRole(rows)
	})
	if sampler != nil && sampler.skipped > 0 {
		s.Warnf("%d of %d prompts were too long, and were skipped", sampler.skipped, sampler.prompted)
	}
	if sampler != nil && err == nil {
		sampler.warnOfEpisodes()
	}
	return err
}
