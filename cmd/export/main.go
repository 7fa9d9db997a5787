// Command export writes a run's policy as a Hugging Face model or adapter.
package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

type options struct {
	output, policy, dtype string
	adapter, allowChanges bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "export",
		Summary: "write a run's policy as a Hugging Face model",
		Description: `Merges the adapter into the base model, and adds the tokenizer and a model card. The folder appears only on success.
Of several runs it writes the mean. Call it as "rlpipe export": the shell has an export of its own.`,
		Example: "rlpipe export runs/first -o my-model\nrlpipe export runs/first --policy best --adapter -o my-adapter",
		Args:    "RUN...", NoInput: true, NoOutput: true,
		Flags: []*cli.Flag{
			cli.OutputFlag(&o.output, "the new `DIR`"),
			cli.String(&o.policy, "policy", "latest", "the run's `VERSION`: base, latest, best or a number"),
			cli.Choice(&o.dtype, "dtype", "f32", "the `TYPE` of the weights", "f32", "bf16"),
			cli.Bool(&o.adapter, "adapter", "write the PEFT adapter alone"),
			cli.AllowChangesFlag(&o.allowChanges),
		},
		Run: o.export,
	})
}

func (o *options) export(s *cli.Stage) error {
	if len(s.Args()) == 0 || o.output == "" {
		return cli.Usagef("give a run and -o DIR")
	} else if err := cli.RefuseFullFolder(o.output); err != nil {
		return err
	}
	var models []model.Stored
	var parts []part
	var names []string
	var dirs []run.Dir
	for _, argument := range s.Args() {
		dirs = append(dirs, run.Dir(argument).ResultRuns()...)
	}
	for _, dir := range dirs {
		p, stored, err := o.find(s, dir)
		if err != nil {
			return err
		}
		models, parts, names = append(models, stored), append(parts, p), append(names, fmt.Sprintf("policy %d of %s", p.version, dir))
	}
	switch {
	case o.adapter && s.Given("dtype"):
		s.Warnf("--dtype has no effect with --adapter")
	case o.dtype == "bf16" && parts[0].version > 0:
		s.Warnf("bf16 rounds away changes of under 0.2%% in a weight, which may be most of a short run's; evaluate the result")
	}
	card, err := modelCard(parts, o.adapter)
	if err != nil {
		return err
	}
	err = s.Publish(o.output, func(add folder.Writer) error {
		add = withoutLocalPaths(add)
		if o.adapter {
			return cmp.Or(add.Bytes("README.md", card), model.ExportAdapter(add, models...))
		}
		return cmp.Or(add.Bytes("README.md", card), model.Export(add, strings.ToUpper(o.dtype), models...))
	})
	base := parts[0].Base.Model
	if err == nil && o.adapter && base.Revision == "" {
		if err := model.LinkBase(o.output, base.Dir); err != nil {
			s.Warnf("the adapter will find its base model only at %s: %v", publicPath(base.Dir), err)
		}
	}
	if what := strings.Join(names, " and "); err == nil && len(parts) > 1 {
		s.Notef("wrote the mean of %s to %s", what, o.output)
	} else if err == nil {
		s.Notef("wrote %s to %s", what, o.output)
	}
	return err
}

// A part is one of the policies that are exported.
type part struct {
	policy.Source
	version int64
}

func (o *options) find(s *cli.Stage, dir run.Dir) (p part, _ model.Stored, err error) {
	if _, err := dir.Info(); err != nil {
		return p, model.Stored{}, err
	}
	if p.Source, err = policy.StageFinder(s).Find(policy.Choice{Run: string(dir)}); err != nil {
		return p, model.Stored{}, err
	}
	version, err := dir.Resolve(o.policy)
	if err != nil {
		return p, model.Stored{}, err
	}
	weights, err := p.Version(version)
	if err != nil {
		return p, model.Stored{}, err
	}
	p.version = version.Version
	if o.adapter && weights.Adapter == "" {
		return p, model.Stored{}, fmt.Errorf("policy %d of %s is a whole model, with no adapter; leave out --adapter", p.version, dir)
	}
	err = weights.CheckManifests()
	if err == nil && !o.allowChanges {
		err = p.CheckBase(weights)
	}
	return p, model.Stored{Dir: weights.Model.Dir, Adapter: weights.Adapter}, err
}
