package sample

// This file has --role, which gives a role a model or settings of its own.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A role holds the settings of one --role. The has... fields say which settings the user gave.
type role struct {
	model       string
	run         string
	server      string
	temperature float64
	maxTokens   int

	hasModel, hasRun, hasServer  bool
	hasTemperature, hasMaxTokens bool
}

// baseModel is the value of a role's setting "model" that selects the model that the run began from.
const baseModel = "base"

// roleTable returns a registry for parsing one --role. Users choose the roles' names, so there is no fixed list, and
// the registry's only entry is the given name.
func roleTable(name string) *method.Registry[*role] {
	return method.NewRegistry("role", method.Entry[*role]{
		Name:    name,
		Summary: "the model that plays the role NAME; by default the policy, or the base model for a helper",
		New:     func() *role { return &role{} },
	})
}

func (r *role) Settings() []method.Setting {
	return []method.Setting{
		method.String(&r.model, "model", "", "a model that is not trained, or base for the one that the run began from").
			NoteGiven(&r.hasModel),
		method.String(&r.run, "run", "", "another run, whose policy plays at the version that the row asks for").
			NoteGiven(&r.hasRun),
		method.String(&r.server, "server", "", "the URL of a server whose model plays").
			NoteGiven(&r.hasServer),
		method.Float(&r.temperature, "temperature", 1, "if given, replaces --temperature").
			Min(0).Max(MaxTemperature).NoteGiven(&r.hasTemperature),
		method.Int(&r.maxTokens, "max-tokens", 512, "if given, replaces --max-tokens").
			Min(1).Max(MaxTokensLimit).NoteGiven(&r.hasMaxTokens),
	}
}

func (r *role) Init() error {
	if r.hasRun && r.hasServer {
		return errors.New("give run or server, not both")
	}
	return nil
}

func parseRoles(specs []string) (map[string]role, error) {
	roles := map[string]role{}
	for _, spec := range specs {
		name, _, hasSettings := strings.Cut(spec, ":")
		_, repeated := roles[name]
		if repeated || !hasSettings || name == "" || strings.ContainsAny(name, "= ") {
			return nil, fmt.Errorf("--role takes NAME:key=value,... once for each role, as in judge:model=M, not %q", spec)
		}
		parsed, err := roleTable(name).New(spec)
		if err != nil {
			return nil, err
		}
		roles[name] = *parsed
	}
	return roles, nil
}

// isFrozen reports whether the role names a model that no run trains.
func (r role) isFrozen() bool { return !r.hasRun && (r.hasModel || r.hasServer) }

// actorSettings returns the policy's settings with the role's overrides applied.
func (r role) actorSettings(policySettings actorSettings, isHelper bool) actorSettings {
	settings := policySettings
	if r.hasTemperature {
		settings.Temperature = r.temperature
	}
	if r.hasMaxTokens {
		settings.MaxTokens = r.maxTokens
	}
	// --stop, --stop-when and --context are meant for the model that is trained, and would only hamper the others.
	if isHelper || r.isFrozen() {
		settings.Stop = nil
		settings.stopWhen = nil
		settings.context = nil
	}
	return settings
}

// actorFor returns the actor of a role, and opens its model on first use. A role that --role does not name is played by
// the policy. The exception is a helper, an untrained role that the environment declares, which the base model plays.
func (s *sampler) actorFor(name string, isHelper bool, rows *format.Batch) (*actor, error) {
	r, isNamed := s.plan.roles[name]
	if !isNamed && !isHelper {
		return s.policy, nil
	}
	opened, isOpen := s.actors[name]
	if isOpen {
		return opened, nil
	}
	settings := r.actorSettings(s.policy.actorSettings, isHelper)
	m, err := s.openRoleModel(r, isHelper, settings.Sampling, rows)
	if err != nil {
		return nil, fmt.Errorf("role %s: %w", name, err)
	}
	s.actors[name] = newActor(m, settings)
	return s.actors[name], nil
}

func (s *sampler) openRoleModel(r role, isHelper bool, sampling Sampling, rows *format.Batch) (languageModel, error) {
	c := s.plan.Config
	inSteps := rows.Has(format.Step.Name())
	switch {
	case r.hasServer:
		e := endpoint{client: s.plan.clients[r.server], concurrency: c.Server.Concurrency}
		return newTextModel(s.stage, c, sampling, e, modelName{name: r.model, required: r.hasModel})

	case r.hasRun:
		choice := policy.Choice{Model: cmp.Or(r.model, c.Model), Run: r.run, InSteps: inSteps}
		weights, err := policy.NewLoader(s.stage, choice, c.Policy)
		if err != nil {
			return nil, err
		}
		return newTokenModel(c, sampling, weights, s.local)

	case r.model == baseModel || r.model == "" && isHelper:
		return s.policy.model.base(sampling)

	case r.model != "":
		choice := policy.Choice{Model: r.model, ModelFromFlag: true, InSteps: inSteps}
		weights, err := policy.NewLoader(s.stage, choice, "latest")
		if err != nil {
			return nil, err
		}
		weights.OutsideRun = true
		return newTokenModel(c, sampling, weights, s.local)
	}
	return s.policy.model.withSampling(sampling)
}
