// Command eval reports metrics of verified rows, with confidence intervals.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/report/stats"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type options struct {
	ks, by, means []string
	baseline      string
	targetRate    float64
	log, rankSum  bool
	dir, best     string
}

func main() {
	var o options
	cli.Main(cli.Command{
		Name:    "eval",
		Summary: "report metrics with confidence intervals",
		Description: `Reads correct or reward, and prompt_id. Reports pass@k, the majority vote, the mean reward and length,
and whatever else the columns allow, each with a 95% interval over prompts (low, high).
Call it as "rlpipe eval": the shell has an eval of its own.`,
		Example: "prompts test.jsonl | sample -n 8 | verify | rlpipe eval --k 1,4 --by level\nrlpipe eval after.parquet --baseline before.parquet",
		Table:   true, TakesDumps: true,
		Flags: []*cli.Flag{
			cli.Strings(&o.ks, "k", "the `K` of pass@k, such as 1,4 (default: 1, and the samples that each prompt has)"),
			cli.Strings(&o.by, "by", "report on each value of `COLUMN`; may be repeated"),
			cli.String(&o.baseline, "baseline", "", "also report each metric's difference from the verified rows in `FILE`, paired by prompt").
				Once("to compare with two baselines, save the rows and run eval once for each"),
			cli.Bool(&o.rankSum, "rank-sum", "also test the rewards against the baseline's by their ranks"),
			cli.Strings(&o.means, "mean", "also report the mean of `COLUMN`, in which * stands for any text; may be repeated"),
			cli.Float(&o.targetRate, "target-rate", 0, "also report the KL coefficient whose best policy has this pass `RATE`").Min(1e-6).Max(0.999999),
			cli.Bool(&o.log, "log", "also store the metrics in the run, in the series of these prompts and settings, and keep its best policy"),
			cli.String(&o.best, "best", "", "the `METRIC` that is highest for the best policy (default: the first)"),
			cli.RunFlag(&o.dir),
		},
		Run: o.run,
	})
}

func (o *options) run(s *cli.Stage) error {
	ks, err := parseKs(o.ks)
	if err != nil {
		return err
	}
	for i, name := range o.by {
		if slices.Contains(stats.ReportColumns, name) || slices.Contains(o.by[:i], name) {
			return cli.Usagef("--by %s would give the report two columns of that name; use --column OTHER=%s --by OTHER", name, name)
		}
	}
	var baseline *stats.Evaluation
	if s.Given("baseline") { // first, so that a wrong name does not wait for the sampling
		if baseline, err = o.readBaseline(s); err != nil {
			return err
		}
	}
	evaluation := stats.NewEvaluation(o.by)
	evaluation.TargetRate, evaluation.Means, evaluation.RankSum = o.targetRate, o.means, o.rankSum
	if o.rankSum && baseline == nil {
		s.Warnf("--rank-sum has no effect without --baseline")
	}
	log, err := o.newLog(s)
	if err != nil {
		return err
	}
	overlap := newOverlap(s, o.dir)
	err = drain(s, func(rows *format.Batch) error {
		return cmp.Or(evaluation.Add(rows), log.add(rows), overlap.add(rows))
	})
	if err != nil {
		return err
	}
	if err := checkSampledRun(s); err != nil {
		return err
	}
	report, err := evaluation.Report(ks, baseline)
	if err != nil {
		return err
	}
	s.Notef("%d samples of %d prompts; low and high bound a 95%% interval", report.Samples, report.Prompts)
	for _, warning := range report.Warnings {
		s.Warnf("%s", warning)
	}
	metrics := overlap.report(report.Metrics)
	if err := log.store(s, ks, metrics); err != nil {
		return err
	}
	return s.Write(metrics)
}

// checkSampledRun keeps a mistyped run from passing the base model's results off as the trained one's.
func checkSampledRun(s *cli.Stage) (err error) {
	for _, stage := range s.Stages() {
		if stage.Name == "update" { // the rows began that run, and are its stored rollouts
			return nil
		}
		if stage.Settings[cli.RunAbsentKey] == true {
			err = fmt.Errorf("sample found no run at %s, so these are the base model's completions; "+
				"correct the name, or give sample --policy base", stage.Settings["run"])
		}
	}
	return err
}

func (o *options) readBaseline(s *cli.Stage) (*stats.Evaluation, error) {
	if o.baseline == "" || o.baseline == "-" {
		return nil, cli.Usagef("--baseline takes the name of a file")
	}
	file, err := s.Open(o.baseline)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	baseline := stats.NewEvaluation(o.by)
	baseline.Means = o.means
	return baseline, drain(file, baseline.Add)
}

func drain(source format.Source, add func(*format.Batch) error) error {
	for {
		rows, err := source.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = add(rows)
		}
		if err != nil {
			return err
		}
	}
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
