package main

import (
	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/stage/completion"
)

func completionCommand() *urfave.Command { return completion.Command() }
