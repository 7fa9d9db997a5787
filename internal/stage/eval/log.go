package eval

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

// A runLog implements --log, which stores an evaluation of one policy in its run.
type runLog struct {
	dir        run.Dir
	bestMetric string // the metric that ranks policies; empty for the report's first metric
	// overall evaluates all the rows together, because a report that is split by --by has no single value to rank the
	// policy by. It is nil without --by.
	overall *stats.Evaluation

	policy  int64 // the version that the rows were sampled from, or noPolicy before the first row
	prompts promptSet
}

const noPolicy = -1

func newRunLog(config Config) (*runLog, error) {
	if config.Run == "" {
		return nil, cli.Usagef("--log needs a run: give --run or set RLPIPE_RUN")
	}
	log := &runLog{dir: run.Dir(config.Run), bestMetric: config.Best, policy: noPolicy, prompts: promptSet{}}
	if _, err := log.dir.Info(); err != nil {
		return nil, err
	}
	if config.By != nil {
		log.overall = stats.NewEvaluation(stats.Config{})
	}
	return log, nil
}

// add checks that the rows are held-out rows of one policy, and notes their prompts.
func (l *runLog) add(rows *format.Batch) error {
	scan := format.NewScanner(rows)
	policies := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	for i, policy := range policies.Values {
		switch {
		case !policies.Has(i):
			return fmt.Errorf("%s: no policy, so --log cannot tell whose rows these are; give sample the run", rows.Where(i))
		case rows.Value(format.Step.Name(), i) != nil:
			return fmt.Errorf("%s: the row has a step, and --log is for held-out rows", rows.Where(i))
		case l.policy != noPolicy && policy != l.policy:
			return fmt.Errorf("%s: rows of policies %d and %d; --log takes one at a time", rows.Where(i), l.policy, policy)
		}
		l.policy = policy
	}
	l.prompts.add(rows)
	if l.overall == nil {
		return nil
	}
	return l.overall.Add(rows)
}

// store writes the metrics to the run, which then updates its best policy.
func (l *runLog) store(s *cli.Stage, ks []int, metrics *format.Batch) error {
	source := sampledFrom(s.Records())
	if source != "" && !isSameFolder(source, l.dir) {
		return fmt.Errorf("the rows were sampled from the run %s, so --log will not store them in %s; "+
			"give both the same --run", source, l.dir)
	}
	if l.overall != nil {
		overall, err := l.overall.Report(ks, nil)
		if err != nil {
			return err
		}
		metrics = format.Concat(overall.Metrics, metrics)
	}
	ranking, err := l.rankingRow(metrics)
	if err != nil {
		return err
	}
	content, err := l.encode(metrics, ranking)
	if err != nil {
		return err
	}
	name := metricName(metrics, ranking)
	benchmark := describeBenchmark(s.Records(), l.prompts, name)
	series, err := l.dir.LogEvaluation(l.policy, benchmark, os.Getenv(run.EvalVariable), content)
	if err != nil {
		return err
	}

	value := metrics.Value(stats.ValueColumn, ranking)
	s.Notef("policy %d of %s has %s %.4g on %s", l.policy, l.dir, name, value, series.Name)
	best := l.dir.Best(series)
	switch {
	case best == 0:
	case !series.Leads:
		s.Notef("this benchmark has a series of its own in %s, where policy %d is best; the link best follows another",
			series.Folder, best)
	case l.dir.UserOwnsBest():
		s.Notef("policy %d is best so far; the link best is your own, and stays as it is", best)
	}
	return nil
}

// rankingRow returns the index of the metric that ranks the policy.
func (l *runLog) rankingRow(metrics *format.Batch) (int, error) {
	names := make([]string, metrics.Len())
	for i := range names {
		names[i] = metricName(metrics, i)
	}
	wanted := cmp.Or(l.bestMetric, names[0])
	index := slices.Index(names, wanted)
	if index < 0 {
		slices.Sort(names)
		return 0, fmt.Errorf("--best %s is not among the metrics, which are %v", wanted, slices.Compact(names))
	}
	if metrics.Value(stats.ValueColumn, index) == nil {
		return 0, fmt.Errorf("%s has no value to rank policy %d by, as it leaves out every prompt", wanted, l.policy)
	}
	return index, nil
}

func metricName(metrics *format.Batch, i int) string {
	return fmt.Sprint(metrics.Value(stats.MetricColumn, i))
}

// encode returns the metrics as JSON Lines. The ranking row comes first, because a run ranks by the first line.
func (l *runLog) encode(metrics *format.Batch, ranking int) ([]byte, error) {
	withPolicy := func(i int) format.Object {
		return append(format.Object{{Name: format.Policy.Name(), Value: l.policy}}, metrics.Row(i)...)
	}
	rows := []format.Object{withPolicy(ranking)}
	for i := range metrics.Len() {
		if i != ranking {
			rows = append(rows, withPolicy(i))
		}
	}
	var content bytes.Buffer
	writer := format.NewWriter(&content, format.Options{Format: format.JSONL, File: true})
	err := cmp.Or(writer.Write(format.FromRows(rows)), writer.Close())
	return content.Bytes(), err
}

func isSameFolder(a, b run.Dir) bool {
	infoA, errA := os.Stat(string(a))
	infoB, errB := os.Stat(string(b))
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
