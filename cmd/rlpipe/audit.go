package main

import (
	"github.com/rlpipe/rlpipe/internal/stage/audit"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

func auditCommand() cli.Command { return audit.Command() }
