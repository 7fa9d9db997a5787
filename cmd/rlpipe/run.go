package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/stage/runrecipe"
)

func runCommand() *urfave.Command { return runrecipe.Command(binDir) }
