package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/fit"
)

func fitCommand() cli.Command { return fit.Command() }
