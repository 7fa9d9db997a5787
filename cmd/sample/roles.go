package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// baseModel, as a role's model, is the one that the run began from.
const baseModel = "base"

func roleTable(name string) *method.Registry[method.Values] {
	return method.NewRegistry("role", method.Simple(name, "who plays it; by default the policy", []method.Setting{
		method.String("model", "", "a model that stays as it is, or base"),
		method.String("run", "", "a run of its own, at the version that the row asks for"),
		method.String("server", "", "a server's model"),
		method.Float("temperature", 1, "in place of --temperature").Min(0).Max(1e6),
		method.Int("max-tokens", 512, "in place of --max-tokens").Min(1).Max(1 << 24),
	}, func(v method.Values) method.Values { return v }))
}

func parseRoles(specs []string) (map[string]method.Values, error) {
	roles := map[string]method.Values{}
	for _, spec := range specs {
		name, _, hasSettings := strings.Cut(spec, ":")
		if _, twice := roles[name]; twice || !hasSettings || name == "" || strings.ContainsAny(name, "= ") {
			return nil, fmt.Errorf("--role takes NAME:key=value,... once for each role, as in judge:model=M, not %q", spec)
		}
		v, err := roleTable(name).New(spec)
		if err != nil {
			return nil, err
		} else if v.Given("run") && v.Given("server") {
			return nil, fmt.Errorf("role %s: give run or server, not both", name)
		}
		roles[name] = v
	}
	return roles, nil
}

// clientsOf makes a client for each role that names a server. That settles their keys before any is sent.
func clientsOf(roles map[string]method.Values, options server.Options) (map[string]*server.Client, error) {
	clients := map[string]*server.Client{}
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		if !roles[name].Given("server") {
			continue
		}
		client, err := server.New(roles[name].String("server"), options)
		if err != nil {
			return nil, fmt.Errorf("role %s: %w", name, err)
		}
		clients[name] = client
	}
	return clients, nil
}

// isFixed reports whether a role's model is other than one that is being trained.
func isFixed(v method.Values) bool { return !v.Given("run") && (v.Given("model") || v.Given("server")) }

// actor is the sampler of a role. A helper that names no model gets the base model.
func (p *sampler) actor(name string, helper bool, first *format.Batch) (_ *sampler, err error) {
	v, named := p.roles[name]
	switch {
	case !named && !helper:
		return p, nil
	case p.actors[name] != nil:
		return p.actors[name], nil
	case !named:
		v, _ = roleTable(name).New(name) // it has no settings to get wrong
	}
	o := *p.options
	if v.Given("temperature") {
		o.temperature = v.Float("temperature")
	}
	if v.Given("max-tokens") {
		o.maxTokens = v.Int("max-tokens")
	}
	if o.roles, o.lead = nil, p; helper || isFixed(v) {
		o.stop, o.stopWhen, o.derived = nil, nil, nil
	}
	choice := policy.Choice{Model: v.String("model"), Run: v.String("run"), ModelFromFlag: true, InSteps: first.Has(format.Step.Name())}
	switch base := choice.Model == baseModel || choice.Model == "" && helper; {
	case v.Given("server"):
		o.model, o.run, o.policy, o.serverBody, o.namesModel = choice.Model, "", "", nil, v.Given("model")
		o.client = p.roleClients[name]
	case v.Given("run"):
		choice.Model, choice.ModelFromFlag = cmp.Or(choice.Model, p.model), false
		o.client, o.run, o.policy = nil, choice.Run, p.policy
		o.given, err = policy.NewLoader(p.stage, choice, p.policy)
	case p.source == nil && (base || choice.Model == ""): // the server's model
	case base:
		o.given = p.source.OfBase()
	case choice.Model != "":
		o.client, o.run, o.policy = nil, "", ""
		if o.given, err = policy.NewLoader(p.stage, choice, "latest"); err == nil {
			o.given.Foreign = true
		}
	default:
		o.given = p.source
	}
	if err == nil {
		p.actors[name], err = newSampler(p.stage, &o, first)
	}
	if err != nil {
		return nil, fmt.Errorf("role %s: %w", name, err)
	}
	return p.actors[name], nil
}

// sampleByRole has each row answered by the model of its role.
func (p *sampler) sampleByRole(rows *format.Batch) (*format.Batch, error) {
	if len(p.roles) == 0 || p.environment != nil {
		return p.sample(rows)
	}
	names, _, err := format.Role.Nullable(rows)
	if err != nil {
		return nil, err
	} else if p.shard != "" {
		return nil, errors.New("--role does not go with --shard")
	}
	var parts []*format.Batch
	for from, to := 0, 0; from < len(names); from = to {
		if to = slices.IndexFunc(names[from:], func(name string) bool { return name != names[from] }) + from; to < from {
			to = len(names)
		}
		actor, err := p.actor(names[from], false, rows)
		if err != nil {
			return nil, err
		}
		part, err := actor.sample(rows.Slice(from, to))
		if err != nil {
			return nil, err
		} else if part != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, nil
	}
	all := format.Concat(parts...)
	return p.share.Deal(make([]string, all.Len()), cli.InSteps(rows)).Number(all), nil
}
