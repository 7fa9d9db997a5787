package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	urfave "github.com/urfave/cli/v2"
)

func versionCommand() *urfave.Command {
	return &urfave.Command{
		Name:        "version",
		Usage:       "print the version",
		Description: "Example:\n  rlpipe version",
		Action: func(c *urfave.Context) error {
			// The go command stamps a binary with the tag or commit that it was built from.
			version := "(unknown)"
			if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
				version = build.Main.Version
			}
			_, err := fmt.Fprintf(c.App.Writer, "rlpipe %s, %s, %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
