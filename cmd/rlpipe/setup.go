package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	urfave "github.com/urfave/cli/v2"

	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

func setupCommand() *urfave.Command {
	return &urfave.Command{
		Name:      "setup",
		Usage:     "install the XLA plugin, and fetch a model",
		UsageText: "rlpipe setup [--cuda] [--model NAME]",
		Description: "Downloads a pinned, checksummed plugin with pip into ~/.cache/rlpipe, or RLPIPE_CACHE.\n" +
			"What is there already is not fetched again.\n\nExample:\n  rlpipe setup --model HuggingFaceTB/SmolLM2-135M-Instruct",
		Flags: []urfave.Flag{
			&urfave.BoolFlag{Name: "cuda", Usage: "also install the plugin for NVIDIA GPUs, with its CUDA 13 libraries (a few GB)"},
			&urfave.StringFlag{Name: "model", Usage: "also fetch the model `NAME`[@REVISION], and print its folder", EnvVars: []string{"RLPIPE_MODEL"}},
			&urfave.BoolFlag{Name: "quiet", Usage: "say nothing but errors"},
		},
		Action: setup,
	}
}

func setup(c *urfave.Context) error {
	if c.Args().Present() {
		return wrongUsage("setup takes no arguments; to fetch a model, write --model %s", c.Args().First())
	}
	// A signal ends the work through the context, so that half an install is cleared away.
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	say := func(line string) {
		if !c.Bool("quiet") {
			fmt.Fprintln(c.App.ErrWriter, "setup:", line)
		}
	}
	failed := func(err error) error {
		if ctx.Err() != nil {
			return errors.New("setup was interrupted: run it again")
		}
		return err
	}

	var kinds []plugin.Kind
	if os.Getenv("RLPIPE_PLUGIN") == "" {
		kinds = append(kinds, plugin.CPU)
	} else if own, err := plugin.Find("auto"); err != nil {
		return err
	} else {
		say("RLPIPE_PLUGIN is set, so the stages use " + own.Path)
	}
	if c.Bool("cuda") {
		kinds = append(kinds, plugin.CUDA)
		if !plugin.HasDriver() {
			say("this machine has no NVIDIA driver, so the CUDA plugin is only of use on others that share the cache")
		}
	}
	for _, kind := range kinds {
		path, err := kind.Install(ctx, say)
		if err != nil {
			return failed(err)
		}
		say("the plugin is ready: " + path)
	}

	if c.String("model") == "" {
		return nil
	}
	snapshot, err := hub.Resolve(ctx, c.String("model"), "", say)
	if err != nil {
		return failed(err)
	}
	_, err = fmt.Fprintln(c.App.Writer, snapshot.Dir)
	return err
}
