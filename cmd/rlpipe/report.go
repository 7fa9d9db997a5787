package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/hub"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
	"github.com/rlpipe/rlpipe/internal/report/page"
	"github.com/rlpipe/rlpipe/internal/report/tensorboard"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type reportOptions struct {
	output, tensorboard string
	watch               bool
	port, tokens        int
}

func reportCommand() cli.Command {
	var o reportOptions
	return cli.Command{
		Name:    "report",
		Summary: "make a web page of runs: curves, troubles and rollouts",
		Description: `The page is one file, and works offline. A RUN may also be a folder of runs, or a file or a folder of rollouts,
such as TRL and verl save.`,
		Example: "rlpipe report runs/first runs/second -o report.html\nrlpipe report runs/first --watch\nrlpipe report runs/* --tensorboard logs",
		Args:    "RUN...", NoOutput: true, TakesDumps: true,
		Flags: []*cli.Flag{
			cli.OutputFlag(&o.output, "write the page to `FILE` (default: report.html, unless --watch or --tensorboard is given)"),
			cli.Bool(&o.watch, "watch", "serve the page on this machine, and keep it and --tensorboard up to date"),
			cli.Int(&o.port, "port", 0, "the `PORT` for --watch (default: any that is free)").Min(1).Max(65535),
			cli.String(&o.tensorboard, "tensorboard", "", "write TensorBoard's event files under `DIR`"),
			cli.Int(&o.tokens, "max-tokens", 1_000_000, "put about `N` tokens of rollouts on the page, at some 12 bytes each").Min(0),
		},
		Run: o.report,
	}
}

func (o *reportOptions) report(s *cli.Stage) error {
	paths := runsAt(s.Args())
	if paths == nil {
		return cli.Usagef("name a run, as in: rlpipe report runs/first")
	}
	if o.output == "" && !o.watch && o.tensorboard == "" {
		o.output = "report.html"
	}
	if err := os.Setenv("HF_HUB_OFFLINE", "1"); err != nil { // a tokenizer is not worth a model's download
		return err
	}
	if o.output != "" {
		if err := o.writePage(s, paths); err != nil {
			return err
		}
	}
	if o.watch {
		return o.serve(s)
	}
	return o.writeEvents(paths)
}

// runsAt takes a folder of runs, such as a sweep or a recipe's phases, for each of them.
func runsAt(args []string) (paths []string) {
	for _, path := range args {
		var inside []string
		entries, _ := os.ReadDir(path) // it may be a file, or yet to come
		for _, entry := range entries {
			if dir := filepath.Join(path, entry.Name()); entry.IsDir() && run.Dir(dir).IsRun() {
				inside = append(inside, dir)
			}
		}
		if inside != nil && !run.Dir(path).IsRun() {
			paths = append(paths, inside...)
		} else if !strings.HasSuffix(path, ".log") { // a sweep's folder has one beside each run
			paths = append(paths, path)
		}
	}
	return paths
}

func (o *reportOptions) load(s *cli.Stage, paths []string) (runs []*page.Run, err error) {
	loader := page.Loader{
		Tokens: o.tokens / len(paths),
		Open: func(path string) (format.Source, func(), error) {
			file, err := s.Open(path)
			return file, func() { file.Close() }, err
		},
		Tokenizer: func(info run.Info) (*tokenizer.Tokenizer, error) {
			snapshot, err := hub.Resolve(s.Context(), info.Model, info.Revision, nil)
			if err != nil {
				return nil, err
			}
			return tokenizer.Load(snapshot.Dir)
		},
	}
	for _, path := range paths {
		r, err := loader.Load(path, page.ShortName(path, paths))
		if err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func (o *reportOptions) writePage(s *cli.Stage, paths []string) error {
	runs, err := o.load(s, paths)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Write(&html, runs, ""); err != nil {
		return err
	}
	for _, r := range runs {
		for _, trouble := range r.Troubles {
			s.Notef("%s: %s %s", r.Name, trouble.Sign, trouble.Advice)
		}
	}
	if o.output == "-" {
		_, err = html.WriteTo(os.Stdout)
	} else if err = os.WriteFile(o.output, html.Bytes(), 0o666); err == nil {
		s.Notef("wrote %s", o.output)
	}
	return err
}

// writeEvents gives each run a folder named as it is, less what all their paths share.
func (o *reportOptions) writeEvents(given []string) error {
	if o.tensorboard == "" {
		return nil
	}
	var paths []string
	for _, path := range given {
		if _, err := run.Dir(path).Info(); err != nil {
			return err
		}
		absolute, err := filepath.Abs(path)
		if paths = append(paths, absolute); err != nil {
			return err
		}
	}
	for _, path := range paths {
		shared := filepath.Dir(path)
		for shared != "/" && slices.ContainsFunc(paths, func(other string) bool { return !strings.HasPrefix(other, shared+"/") }) {
			shared = filepath.Dir(shared)
		}
		if err := tensorboard.Write(run.Dir(path), filepath.Join(o.tensorboard, path[len(shared):])); err != nil {
			return err
		}
	}
	return nil
}

func (o *reportOptions) serve(s *cli.Stage) error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", o.port))
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/\n", listener.Addr())
	go func() {
		for written := ""; o.tensorboard != ""; time.Sleep(3 * time.Second) {
			paths := runsAt(s.Args())
			version := page.Version(paths)
			if version != written {
				written = version
				if err := o.writeEvents(paths); err != nil {
					s.Warnf("%v", err)
				}
			}
		}
	}()
	handler := &page.Server{
		Paths: func() []string { return runsAt(s.Args()) },
		Load:  func(paths []string) ([]*page.Run, error) { return o.load(s, paths) },
	}
	return (&http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
