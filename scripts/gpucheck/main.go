// Command gpucheck is the program behind gpu-check.sh, which tells in a few minutes how rlpipe does on a GPU.
//
// The check is made of parts, and each part of steps. A step is a process of its own with a time limit, so that
// a crash or a hang costs only that step. Most steps are jobs of this same program.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/rlpipe/rlpipe/scripts/internal/shapes"
)

func main() { os.Exit(run(os.Args[1:])) }

// run returns the exit status: 1 if the check failed, and 2 if it could not start.
func run(args []string) int {
	if len(args) > 0 && args[0] == jobFlag {
		return runJob(args[1:])
	}
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		fmt.Print(usage())
		return 0
	}
	chosen, err := parseChoice(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "gpu-check.sh: %v\n\n%s", err, usage())
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	c, err := newCheck(chosen)
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpu-check.sh:", err)
		return 2
	}
	defer c.close()
	if !c.runParts(ctx) {
		return 1
	}
	return 0
}

func usage() string {
	var text strings.Builder
	text.WriteString(`Usage: gpu-check.sh [DEVICE [PART...] [MODEL...] [small]]

DEVICE is cuda, which is the default, cuda:N or cpu. With no PART, all of these run, each for at most 8 minutes:

`)
	for _, p := range parts {
		fmt.Fprintf(&text, "  %-12s %s\n", p.name, p.summary)
	}
	text.WriteString(`
A MODEL, such as 7B, leaves out the workloads of the others. The word small, or the CPU, selects a tiny model.
Results are added to the files in $OUT, or else in ./gpu-check-results.
`)
	return text.String()
}

// A choice is what the command line asks for.
type choice struct {
	device string
	parts  []part
	models []string // empty for all
	small  bool
}

func (c choice) wants(m shapes.Model) bool {
	return len(c.models) == 0 || slices.Contains(c.models, m.Name)
}

var deviceName = regexp.MustCompile(`^(cpu|cuda|cuda:\d+)$`)

func parseChoice(args []string) (choice, error) {
	if len(args) == 0 {
		args = []string{"cuda"}
	}
	if !deviceName.MatchString(args[0]) {
		return choice{}, fmt.Errorf("%q is not a device", args[0])
	}
	chosen := choice{device: args[0], small: args[0] == "cpu"}
	for _, word := range args[1:] {
		index := slices.IndexFunc(parts, func(p part) bool { return p.name == word })
		_, notAModel := shapes.Named(word)
		switch {
		case index >= 0:
			chosen.parts = append(chosen.parts, parts[index])
		case word == "small":
			chosen.small = true
		case notAModel == nil:
			chosen.models = append(chosen.models, word)
		default:
			return choice{}, errors.Join(fmt.Errorf("there is no part %q", word), notAModel)
		}
	}
	if len(chosen.parts) == 0 {
		chosen.parts = parts
	}
	return chosen, nil
}
