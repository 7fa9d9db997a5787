package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/spread"
)

func spreadCommand() cli.Command { return spread.Command() }
