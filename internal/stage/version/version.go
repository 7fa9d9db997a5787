// Package version is the subcommand "rlpipe version".
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Command returns the subcommand.
func Command() cli.Command {
	return cli.Command{
		Name:     "version",
		Summary:  "print the version",
		Example:  "rlpipe version",
		NoInput:  true,
		NoOutput: true,
		Run:      printVersion,
	}
}

func printVersion(*cli.Stage) error {
	// The go command stamps a binary with the tag or commit that it was built from.
	version := "(unknown)"
	build, ok := debug.ReadBuildInfo()
	if ok && build.Main.Version != "" {
		version = build.Main.Version
	}
	_, err := fmt.Printf("rlpipe %s, %s, %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
