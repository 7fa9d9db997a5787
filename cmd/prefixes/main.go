// Command prefixes writes an adapter of new soft prefixes.
package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/prefixes"
)

func main() {
	var c prefixes.Config
	cli.Main(cli.Command{
		Name:    "prefixes",
		Summary: "write new soft prefixes for a model",
		Description: "A soft prefix is a few vectors that stand before the prompt. They start as the embeddings of random " +
			"tokens. Give the folder as the model of a run, and update trains the prefixes and nothing else.",
		Example:  "rlpipe prefixes --model HuggingFaceTB/SmolLM2-135M-Instruct --count 4 --length 8 -o pool",
		NoInput:  true,
		NoOutput: true,
		Flags: []*cli.Flag{
			cli.ModelFlag(&c.Model),
			cli.OutputFlag(&c.Output, "the new `DIR`"),
			cli.SeedFlag(&c.Seed),
			cli.Int(&c.Count, "count", 1, "make `N` prefixes").Min(1).Max(256),
			cli.Int(&c.Length, "length", 8, "give each prefix `N` vectors").Min(1).Max(256),
		},
		Run: func(s *cli.Stage) error { return prefixes.Run(s, c) },
	})
}
