package sample

// This file opens the policy: the model that --model, --run, --policy and --server name.

import (
	"errors"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// openPolicy sets s.policy. It needs the stage's first rows, which show whether this is a training run.
func (s *sampler) openPolicy(first *format.Batch) error {
	var m languageModel
	var err error
	if s.plan.usesServer() && !s.serverSamplesRun(first) {
		m, err = s.openServersOwnModel()
	} else {
		m, err = s.openWeights(first)
	}
	if err != nil {
		return err
	}
	s.setPolicy(m)
	return nil
}

func (s *sampler) setPolicy(m languageModel) {
	s.policy = newActor(m, actorSettings{Sampling: s.plan.Sampling, stopWhen: s.plan.StopWhen, context: s.plan.context})
}

// serverSamplesRun reports whether the server is to sample the run's policies, and not its own model. As with local
// weights, the run is ignored if --model names a model other than the run's base.
func (s *sampler) serverSamplesRun(first *format.Batch) bool {
	c := s.plan.Config
	if c.Run == "" {
		return false
	}
	if c.Policy == "" && policy.ModelOverridesRun(s.stage, c.Model, c.Run, first) {
		return false
	}
	info, err := run.Dir(c.Run).Info()
	if errors.Is(err, run.ErrNoRun) {
		// In a training pipeline, update is about to create the run.
		return first.Has(format.Step.Name()) || c.Policy != ""
	}
	namesRunsModel := policy.SameFile(c.Model, info.Model) || policy.SameFile(c.Model, c.Run)
	return !s.stage.Given("model") || s.stage.Given("allow-changes") || namesRunsModel
}

func (s *sampler) policyEndpoint() endpoint {
	c := s.plan.Server
	return endpoint{client: s.plan.clients[c.URL], extraArgs: parseObject(c.Args), concurrency: c.Concurrency}
}

func (s *sampler) openServersOwnModel() (languageModel, error) {
	c := s.plan.Config
	if s.stage.Given("run") && c.Run != "" && !run.Dir(c.Run).IsRun() {
		s.noteAbsentRun()
	}
	// Otherwise the results of the server's own model would be mistaken for those of the version that --policy names.
	if s.stage.Given("policy") && c.Policy != "base" {
		return nil, cli.Usagef("--policy %s needs --run, and no --model but the run's base; "+
			"leave it out to sample from the server's own model", c.Policy)
	}
	wanted := modelName{name: c.Model, required: s.stage.Given("model")}
	m, err := newTextModel(s.stage, c, c.Sampling, s.policyEndpoint(), wanted)
	if err != nil {
		return nil, err
	}
	s.stage.Fix("weights", "from outside the run")
	if s.stage.Given("overlong") || s.stage.Given("max-prompt-tokens") || c.Policy != "" {
		s.stage.Warnf("--overlong, --max-prompt-tokens and --policy have no effect on a server's own model")
	}
	return m, nil
}

// openWeights opens a model whose files are on this machine. It runs on the local device, or on the server of --server.
func (s *sampler) openWeights(first *format.Batch) (languageModel, error) {
	c := s.plan.Config
	weights, err := policy.StageLoader(s.stage, c.Model, c.Run, c.Policy, c.AllowChanges, first)
	if err != nil {
		return nil, err
	}
	asksForRun := c.Run != "" && (s.stage.Given("run") || c.Policy != "")
	asksForBase := c.Policy == "base" || c.Policy == "0"
	isTraining := first.Has(format.Step.Name())
	if asksForRun && !asksForBase && !isTraining && !weights.OutsideRun && !weights.Run.IsRun() {
		s.noteAbsentRun()
	}
	if c.usesServer() {
		return newTokenModel(c, c.Sampling, weights, serverLauncher{stage: s.stage, endpoint: s.policyEndpoint()})
	}
	return newTokenModel(c, c.Sampling, weights, s.local)
}

// noteAbsentRun warns that the run does not exist, and records that in the stream. Otherwise a mistyped --run would
// pass the base model's results off as the trained model's. It is eval that refuses such rows. Sample cannot, because
// in the first round of a user's own training loop the run does not exist yet either.
func (s *sampler) noteAbsentRun() {
	s.stage.Warnf("there is no run at %s yet, so the completions are the base model's", s.plan.Run)
	s.stage.Record(cli.RunAbsentKey, true)
}
