// Package report is the subcommand "rlpipe report", which shows runs as a web page or in TensorBoard.
package report

import (
	"bytes"
	"math"
	"os"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
	"github.com/rlpipe/rlpipe/internal/report/page"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// Config holds the flags.
type Config struct {
	Output      string // the page's file, or "-" for stdout
	TensorBoard string // the folder for event files
	Watch       bool
	Port        int // 0 lets the system choose
	MaxTokens   int // the limit on the rollouts' tokens on the page, for all runs together
}

// Command returns the subcommand.
func Command() cli.Command {
	var config Config
	return cli.Command{
		Name:    "report",
		Summary: "make a web page of runs, with their curves, warnings and rollouts",
		Description: `The page is one file, and works offline. A RUN is a run directory or a folder of them.
It may also be a file or a folder of rollouts, such as those that TRL and verl save.`,
		Example: `rlpipe report runs/first runs/second -o report.html
rlpipe report runs/first --watch
rlpipe report runs/* --tensorboard logs`,
		Args:       "RUN...",
		NoOutput:   true,
		TakesDumps: true,
		Flags: []*cli.Flag{
			cli.OutputFlag(&config.Output,
				"write the page to `FILE` (default: report.html, unless --watch or --tensorboard is given)"),
			cli.Bool(&config.Watch, "watch", "serve the page on this machine, and keep it and --tensorboard up to date"),
			cli.Int(&config.Port, "port", 0,
				"the `PORT` for --watch (default: any that is free)").Min(1).Max(math.MaxUint16),
			cli.String(&config.TensorBoard, "tensorboard", "", "write TensorBoard's event files under `DIR`"),
			cli.Int(&config.MaxTokens, "max-tokens", 1_000_000,
				"put about `N` tokens of rollouts on the page; each takes some 12 bytes").Min(0),
		},
		Run: func(s *cli.Stage) error { return reporter{stage: s, config: config}.run() },
	}
}

// pagePath returns where to write the page, or "" if --watch or --tensorboard is given without -o.
func (c Config) pagePath() string {
	if c.Output == "" && !c.Watch && c.TensorBoard == "" {
		return "report.html"
	}
	return c.Output
}

type reporter struct {
	stage  *cli.Stage
	config Config
}

func (r reporter) run() error {
	paths := r.paths()
	if len(paths) == 0 {
		return cli.Usagef("name a run, as in: rlpipe report runs/first")
	}
	// The page uses a model only for its tokenizer, which is not worth a download.
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil {
		return err
	}
	if r.config.pagePath() != "" {
		if err := r.writePage(paths, r.config.pagePath()); err != nil {
			return err
		}
	}
	switch {
	case r.config.Watch:
		return r.watch()
	case r.config.TensorBoard != "":
		return writeEvents(paths, r.config.TensorBoard)
	}
	return nil
}

// paths returns the runs that the arguments stand for at this moment.
func (r reporter) paths() []string { return expandFolders(r.stage.Args()) }

// writePage writes the page, and prints its warnings for a user who will not open it.
func (r reporter) writePage(paths []string, output string) error {
	runs, err := r.load(paths)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Write(&html, runs, ""); err != nil {
		return err
	}
	for _, shown := range runs {
		for _, trouble := range shown.Troubles {
			r.stage.Notef("%s: %s %s", shown.Name, trouble.Sign, trouble.Advice)
		}
	}

	if output == "-" {
		_, err := html.WriteTo(os.Stdout)
		return err
	}
	if err := os.WriteFile(output, html.Bytes(), 0o666); err != nil {
		return err
	}
	r.stage.Notef("wrote %s", output)
	return nil
}

func (r reporter) load(paths []string) ([]*page.Run, error) {
	loader := page.Loader{Tokens: r.config.MaxTokens / len(paths), Open: r.open, Tokenizer: r.tokenizer}
	var runs []*page.Run
	for _, path := range paths {
		loaded, err := loader.Load(path, page.ShortName(path, paths))
		if err != nil {
			return nil, err
		}
		runs = append(runs, loaded)
	}
	return runs, nil
}

// open goes through the stage, which applies --column and translates the rollouts of other trainers.
func (r reporter) open(path string) (format.Source, func(), error) {
	file, err := r.stage.Open(path)
	if err != nil {
		return nil, nil, err
	}
	return file, file.Close, nil
}

func (r reporter) tokenizer(info run.Info) (*tokenizer.Tokenizer, error) {
	snapshot, err := hub.Resolve(r.stage.Context(), info.Model, info.Revision, nil)
	if err != nil {
		return nil, err
	}
	return tokenizer.Load(snapshot.Dir)
}
