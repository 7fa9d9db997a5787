// Package export writes a run's policy as a Hugging Face model or a PEFT adapter, with a model card.
package export

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/engine/adapter"
	"github.com/rlpipe/rlpipe/internal/engine/modeldir"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

// Config holds the flags of export.
type Config struct {
	Output, Policy, DType     string
	AdapterOnly, AllowChanges bool
}

// A part is one policy to export. Usually there is only one. If there are several, their weights are averaged.
type part struct {
	policy.Source
	version int64
	weights policy.Weights
}

// Run exports the policy of a run, or the mean of the policies of several runs.
func Run(s *cli.Stage, c Config, runs []string) error {
	if len(runs) == 0 || c.Output == "" {
		return cli.Usagef("give a run and -o DIR")
	}
	if err := cli.RefuseFullFolder(c.Output); err != nil {
		return err
	}
	var parts []part
	for _, name := range runs {
		for _, dir := range run.Dir(name).ResultRuns() { // a recipe of several phases has runs inside
			p, err := findPart(policy.StageFinder(s), c, dir)
			if err != nil {
				return err
			}
			parts = append(parts, p)
		}
	}
	switch {
	case c.AdapterOnly && s.Given("dtype"):
		s.Warnf("--dtype has no effect with --adapter")
	case c.DType == "bf16" && parts[0].version > 0:
		s.Warnf("bf16 rounds away changes of under 0.2%% in a weight, which may be most of a short run's; " +
			"evaluate the result")
	}
	if err := s.Publish(c.Output, func(add folder.Writer) error { return write(add, c, parts) }); err != nil {
		return err
	}
	base := parts[0].Base.Model
	if c.AdapterOnly && base.Revision == "" {
		if err := adapter.LinkBase(c.Output, base.Dir); err != nil {
			s.Warnf("the adapter will find its base model only at %s: %v", publicPath(base.Dir), err)
		}
	}
	s.Notef("wrote %s to %s", nameParts(parts), c.Output)
	return nil
}

// findPart finds one run's policy, and refuses weights that have changed since they were trained.
func findPart(finder policy.Finder, c Config, dir run.Dir) (part, error) {
	if _, err := dir.Info(); err != nil {
		return part{}, err
	}
	source, err := finder.Find(policy.Choice{Run: string(dir)})
	if err != nil {
		return part{}, err
	}
	version, err := dir.Resolve(c.Policy)
	if err != nil {
		return part{}, err
	}
	weights, err := source.Version(version)
	if err != nil {
		return part{}, err
	}
	if head := source.Info.Fixed[policy.HeadKey]; head != "" && version.Version == 0 {
		return part{}, fmt.Errorf("policy 0 of %s is the model that the %s began from; export a later one", dir, head)
	}
	if c.AdapterOnly && weights.Adapter == "" {
		return part{}, fmt.Errorf("policy %d of %s is a whole model, with no adapter; leave out --adapter",
			version.Version, dir)
	}
	err = weights.CheckManifests()
	if err == nil && !c.AllowChanges {
		err = source.CheckBase(weights)
	}
	return part{Source: source, version: version.Version, weights: weights}, err
}

func write(add folder.Writer, c Config, parts []part) error {
	card, err := modelCard(parts, c.AdapterOnly)
	if err != nil {
		return err
	}
	if err := add.Bytes("README.md", card); err != nil {
		return err
	}
	var models []modeldir.Stored
	for _, p := range parts {
		models = append(models, p.weights.Stored())
	}
	if c.AdapterOnly {
		return modeldir.ExportAdapter(withoutLocalPaths(add), models...)
	}
	return modeldir.Export(withoutLocalPaths(add), strings.ToUpper(c.DType), models...)
}

func nameParts(parts []part) string {
	var names []string
	for _, p := range parts {
		names = append(names, fmt.Sprintf("policy %d of %s", p.version, p.Run))
	}
	if len(names) == 1 {
		return names[0]
	}
	return "the mean of " + strings.Join(names, " and ")
}
