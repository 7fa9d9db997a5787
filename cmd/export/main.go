// Command export writes a run's policy as a Hugging Face model.
package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/export"
)

func main() {
	var c export.Config
	cli.Main(cli.Command{
		Name:    "export",
		Summary: "write a run's policy as a Hugging Face model",
		Description: `Merges the adapter into the base model, and adds the tokenizer and a model card.
The folder appears only on success. Given several runs, it writes the mean of their weights.
Call it as "rlpipe export", because the shell has an export of its own.`,
		Example: `rlpipe export runs/first -o my-model
rlpipe export runs/first --policy best --adapter -o my-adapter`,
		Args:     "RUN...",
		NoInput:  true,
		NoOutput: true,
		Flags: []*cli.Flag{
			cli.OutputFlag(&c.Output, "the new `DIR`"),
			cli.String(&c.Policy, "policy", "latest", "the run's `VERSION`: base, latest, best or a number"),
			cli.Choice(&c.DType, "dtype", "f32", "the `TYPE` of the weights", "f32", "bf16"),
			cli.Bool(&c.AdapterOnly, "adapter", "write the PEFT adapter alone"),
			cli.AllowChangesFlag(&c.AllowChanges),
		},
		Run: func(s *cli.Stage) error { return export.Run(s, c, s.Args()) },
	})
}
