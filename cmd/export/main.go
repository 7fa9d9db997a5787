// Command export writes a run's policy as a Hugging Face model or adapter.
package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/folder"
	"github.com/rlpipe/rlpipe/internal/model"
	"github.com/rlpipe/rlpipe/internal/policy"
	"github.com/rlpipe/rlpipe/internal/run"
)

type options struct {
	output, policy, dtype string
	adapter               bool
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "export",
		Summary: "write a run's policy as a Hugging Face model",
		Description: `Merges the adapter into the base model, and adds the tokenizer and a model card. The folder appears only on success.
Call it as "rlpipe export": the shell has an export of its own.`,
		Example: "rlpipe export runs/first -o my-model\nrlpipe export runs/first --policy best --adapter -o my-adapter",
		Args:    "RUN", NoInput: true, NoOutput: true,
		Flags: []*cli.Flag{
			cli.OutputFlag(&o.output, "the new `DIR`"),
			cli.String(&o.policy, "policy", "latest", "the run's `VERSION`: base, latest, best or a number"),
			cli.Choice(&o.dtype, "dtype", "f32", "the `TYPE` of the weights", "f32", "bf16"),
			cli.Bool(&o.adapter, "adapter", "write the PEFT adapter alone"),
		},
		Run: o.export,
	})
}

func (o *options) export(s *cli.Stage) error {
	if len(s.Args()) != 1 || o.output == "" {
		return cli.Usagef("give one run and -o DIR")
	} else if entries, _ := os.ReadDir(o.output); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or give another -o", o.output)
	}
	dir := run.Dir(s.Args()[0])
	if _, err := dir.Info(); err != nil {
		return err
	}
	source, err := policy.Finder{Context: s.Context(), Progress: func(line string) { s.Notef("%s", line) }}.Find(policy.Choice{Run: string(dir)})
	if err != nil {
		return err
	}
	version, err := dir.Resolve(o.policy)
	if err != nil {
		return err
	}
	weights, err := source.Version(version)
	switch {
	case err != nil:
		return err
	case o.adapter && weights.Adapter == "":
		return fmt.Errorf("policy %d of %s is a whole model, with no adapter; leave out --adapter", version.Version, dir)
	case o.adapter && s.Given("dtype"):
		s.Warnf("--dtype has no effect with --adapter")
	case o.dtype == "bf16" && version.Version > 0:
		s.Warnf("bf16 rounds away changes of under 0.2%% in a weight, which may be most of a short run's; evaluate the result")
	}
	card, err := modelCard(source, version.Version, o.adapter)
	if err != nil {
		return err
	}
	err = publish(s, o.output, func(add folder.Writer) error {
		if o.adapter {
			return cmp.Or(add.Bytes("README.md", card), model.ExportAdapter(add, weights.Model.Dir, weights.Adapter))
		}
		return cmp.Or(add.Bytes("README.md", card), model.Export(add, weights.Model.Dir, weights.Adapter, strings.ToUpper(o.dtype)))
	})
	if err == nil {
		s.Notef("wrote policy %d of %s to %s", version.Version, dir, o.output)
	}
	return err
}

func publish(s *cli.Stage, path string, fill func(folder.Writer) error) error {
	path = filepath.Clean(path)
	temporary := filepath.Join(filepath.Dir(path), ".rlpipe-"+rand.Text()+".tmp")
	s.OnExit(func() { os.RemoveAll(temporary) })
	err := os.MkdirAll(temporary, 0o777)
	if err == nil {
		err = fill(folder.At(temporary))
	}
	if err == nil {
		err = syscall.Rename(temporary, path) // unlike os.Rename, it replaces an empty folder
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
