// Command eval reports metrics of verified rows, with confidence intervals.
package main

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/cli"
	"github.com/rlpipe/rlpipe/internal/stats"
)

func main() {
	var ks, by []string
	cli.Main(cli.Command{
		Name:    "eval",
		Summary: "report metrics with confidence intervals",
		Description: `Reads correct or reward, and prompt_id. Reports pass@k, the mean reward and length, and the shares
of truncated and unscorable rows, each with a 95% interval over prompts (low, high).
Call it as "rlpipe eval": the shell has an eval of its own.`,
		Example: "prompts test.jsonl | sample -n 8 | verify | rlpipe eval --k 1,4 --by level",
		Table:   true,
		Flags: []*cli.Flag{
			cli.Strings(&ks, "k", "the `K` of pass@k, such as 1,4 (default: 1, and the samples that each prompt has)"),
			cli.Strings(&by, "by", "report on each value of `COLUMN`; may be repeated"),
		},
		Run: func(s *cli.Stage) error { return run(s, ks, by) },
	})
}

func run(s *cli.Stage, kLists, by []string) error {
	ks, err := parseKs(kLists)
	if err != nil {
		return err
	}
	for i, name := range by {
		if slices.Contains(stats.ReportColumns, name) || slices.Contains(by[:i], name) {
			return cli.Usagef("--by %s would give the report two columns of that name; use --column OTHER=%s --by OTHER", name, name)
		}
	}
	evaluation := stats.NewEvaluation(by)
	for {
		rows, err := s.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = evaluation.Add(rows)
		}
		if err != nil {
			return err
		}
	}
	report, err := evaluation.Report(ks)
	if err != nil {
		return err
	}
	s.Notef("%d samples of %d prompts; low and high bound a 95%% interval", report.Samples, report.Prompts)
	for _, warning := range report.Warnings {
		s.Warnf("%s", warning)
	}
	return s.Write(report.Metrics)
}

func parseKs(lists []string) ([]int, error) {
	var ks []int
	for _, list := range lists {
		for text := range strings.SplitSeq(list, ",") {
			k, err := strconv.Atoi(strings.TrimSpace(text))
			if err != nil || k < 1 {
				return nil, cli.Usagef("--k takes whole numbers above 0, such as 1,4, not %q", list)
			}
			ks = append(ks, k)
		}
	}
	slices.Sort(ks)
	return slices.Compact(ks), nil
}
