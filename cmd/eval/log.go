package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/report/stats"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// A runLog stores an evaluation in the run. A nil one does nothing.
type runLog struct {
	*options
	overall *stats.Evaluation // which ranks the policy, if the report is split
	version int64             // -1 before the first row
	prompts promptSet
}

func (o *options) newLog(s *cli.Stage) (*runLog, error) {
	switch {
	case !o.log && s.Given("best"):
		s.Warnf("--best has no effect without --log")
	case o.log && o.dir == "":
		return nil, cli.Usagef("--log needs a run: give --run or set RLPIPE_RUN")
	case o.log:
		_, err := run.Dir(o.dir).Info()
		return &runLog{o, stats.NewEvaluation(nil), -1, promptSet{}}, err
	}
	return nil, nil
}

func (l *runLog) add(rows *format.Batch) error {
	if l == nil {
		return nil
	}
	versions, absent, err := format.Policy.Optional(rows)
	for i, version := range versions {
		switch {
		case absent[i]:
			return fmt.Errorf("%s: no policy, so --log cannot tell whose rows these are; give sample the run", rows.Where(i))
		case rows.Value(format.Step.Name(), i) != nil:
			return fmt.Errorf("%s: the row has a step, and --log is for held-out rows", rows.Where(i))
		case l.version >= 0 && version != l.version:
			return fmt.Errorf("%s: rows of policies %d and %d; --log takes one at a time", rows.Where(i), l.version, version)
		}
		l.version = version
	}
	if err != nil {
		return err
	}
	l.prompts.add(rows)
	if l.by == nil {
		return nil
	}
	return l.overall.Add(rows)
}

// store puts first the metric that ranks the policy.
func (l *runLog) store(s *cli.Stage, ks []int, metrics *format.Batch) error {
	if l == nil {
		return nil
	}
	if source := string(sampledFrom(s)); source != "" && !sameFolder(source, l.dir) {
		return fmt.Errorf("the rows were sampled from the run %s, so --log will not store them in %s; give both the same --run",
			source, l.dir)
	}
	if l.by != nil {
		overall, err := l.overall.Report(ks, nil)
		if err != nil {
			return err
		}
		metrics = format.Concat(overall.Metrics, metrics)
	}
	var names []string
	for i := range metrics.Len() {
		names = append(names, fmt.Sprint(metrics.Value("metric", i)))
	}
	first := slices.Index(names, cmp.Or(l.best, names[0]))
	if first < 0 {
		return fmt.Errorf("--best %s is not among the metrics, which are %v", l.best, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	if metrics.Value("value", first) == nil {
		return fmt.Errorf("%s has no value to rank policy %d by, as it leaves out every prompt", names[first], l.version)
	}
	var rows []format.Object
	for i := range names {
		rows = append(rows, append(format.Object{{Name: format.Policy.Name(), Value: l.version}}, metrics.Row(i)...))
	}
	var lines bytes.Buffer
	file := format.NewWriter(&lines, format.Options{Format: format.JSONL, File: true})
	rows = slices.Concat(rows[first:first+1], rows[:first], rows[first+1:])
	if err := cmp.Or(file.Write(format.FromRows(rows)), file.Close()); err != nil {
		return err
	}
	benchmark := describeBenchmark(s.Stages(), l.prompts, names[first])
	dir := run.Dir(l.dir)
	series, err := dir.LogEvaluation(l.version, benchmark, os.Getenv(run.EvalVariable), lines.Bytes())
	if err != nil {
		return err
	}
	s.Notef("policy %d of %s has %s %.4g on %s", l.version, l.dir, names[first], metrics.Value("value", first), series.Name)
	switch best := dir.Best(series); {
	case best == 0:
	case !series.Leads:
		s.Notef("this benchmark has a series of its own in %s, where policy %d is best; the link best follows another",
			series.Folder, best)
	case dir.UserOwnsBest():
		s.Notef("policy %d is best so far; the link best is your own, and stays as it is", best)
	}
	return nil
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
