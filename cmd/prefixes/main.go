// Command prefixes writes an adapter of new soft prefixes.
package main

import (
	"fmt"

	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
	"github.com/rlpipe/rlpipe/internal/sys/folder"
)

func main() {
	var (
		name, output string
		soft         model.Soft
		seed         int64
	)
	cli.Main(cli.Command{
		Name:    "prefixes",
		Summary: "write new soft prefixes for a model",
		Description: "Each is a few vectors that stand before the prompt, and start as the embeddings of random tokens. " +
			"Give the folder as the model of a run, and update trains them alone.",
		Example: "rlpipe prefixes --model HuggingFaceTB/SmolLM2-135M-Instruct --count 4 --length 8 -o pool",
		NoInput: true, NoOutput: true,
		Flags: []*cli.Flag{
			cli.ModelFlag(&name), cli.OutputFlag(&output, "the new `DIR`"), cli.SeedFlag(&seed),
			cli.Int(&soft.Count, "count", 1, "`N` prefixes").Min(1).Max(256),
			cli.Int(&soft.Length, "length", 8, "of `N` vectors each").Min(1).Max(256),
		},
		Run: func(s *cli.Stage) error {
			if output == "" {
				return cli.Usagef("give -o DIR")
			} else if err := cli.RefuseFullFolder(output); err != nil {
				return err
			}
			source, err := policy.StageFinder(s).Find(policy.Choice{Model: name})
			if err != nil {
				return err
			} else if source.Base.Adapter != "" || source.Run != "" {
				return fmt.Errorf("%s is a run or an adapter, and prefixes go on a whole model; rlpipe export makes one", name)
			}
			base := source.Base.Model
			return s.Publish(output, func(add folder.Writer) error {
				return model.WriteSoft(add, base.Dir, base.Name, base.Revision, soft, seed)
			})
		},
	})
}
