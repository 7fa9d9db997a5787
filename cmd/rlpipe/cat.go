package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/cat"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func catCommand() cli.Command { return cat.Command() }
