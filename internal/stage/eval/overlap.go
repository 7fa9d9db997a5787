package eval

import (
	"cmp"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/redact"
	"github.com/rlpipe/rlpipe/internal/report/stats"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// An overlap counts the evaluated prompts that their policy was trained on.
type overlap struct {
	stage *cli.Stage
	dir   run.Dir // from --run, until the first rows say which run they were sampled from
	// history is read at the first rows that name a policy.
	history   *history
	trainedOn map[digest]bool // for every evaluated prompt
}

func newOverlap(s *cli.Stage, dir run.Dir) *overlap {
	return &overlap{stage: s, dir: dir, trainedOn: map[digest]bool{}}
}

func (o *overlap) add(rows *format.Batch) error {
	// The result of a recipe with several phases is a model of its own, so its rows name no policy.
	hasPhases := o.dir != "" && o.dir.ResultRuns()[0] != o.dir
	areTrainingRollouts := rows.Has(format.Step.Name())
	if areTrainingRollouts || !hasPhases && !rows.Has(format.Policy.Name()) {
		return nil
	}
	if o.history == nil {
		o.findRun()
		o.history = readHistory(o.dir)
	}
	if !hasPhases && !o.dir.IsRun() {
		return nil
	}
	scan := format.NewScanner(rows)
	policies := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	for i, version := range policies.Values {
		if hasPhases {
			version = 0
		} else if !policies.Has(i) {
			continue
		}
		prompt := promptIdentity(rows, i)
		wasTrainedOn := o.history.wasTrainedOn(version, questionKeys(rows, i))
		o.trainedOn[prompt] = o.trainedOn[prompt] || wasTrainedOn
	}
	return nil
}

// promptIdentity is equal for the samples of one prompt. The text of an episode differs between its samples.
func promptIdentity(rows *format.Batch, i int) digest {
	id := rows.Value(format.PromptID.Name(), i)
	if rows.Has(format.Turns.Name()) {
		return digestOf(id)
	}
	return digestOf(id, promptText(rows, i))
}

// findRun prefers the run that the rows were sampled from to that of --run.
func (o *overlap) findRun() {
	stages := o.stage.Records()
	o.dir = cmp.Or(sampledFrom(stages), o.dir)
	if o.dir != "" {
		return
	}
	for _, stage := range stages {
		recorded, _ := stage.Settings["run"].(string)
		if stage.Name == "sample" && strings.HasPrefix(recorded, redact.Hidden) {
			o.stage.Warnf("the rows do not say where the run %s is; give --run, to count the prompts that it trained on",
				recorded)
		}
	}
}

// addTo returns the metrics with the count as one more row, unless it is 0. It also warns the user.
func (o *overlap) addTo(metrics *format.Batch) *format.Batch {
	if o.history != nil && o.history.unreadableSteps > 0 {
		o.stage.Warnf("the rollouts of %d steps cannot be read, so prompts that were trained on in those are not counted",
			o.history.unreadableSteps)
	}
	count := 0
	for _, trainedOn := range o.trainedOn {
		if trainedOn {
			count++
		}
	}
	if count == 0 {
		return metrics
	}
	o.stage.Warnf("the policy was trained on %d of these %d prompts, so the result overstates how it does on new ones",
		count, len(o.trainedOn))
	row := format.Object{
		{Name: stats.MetricColumn, Value: run.TrainedOnMetric},
		{Name: stats.ValueColumn, Value: float64(count)},
	}
	return format.Concat(metrics, format.FromRows([]format.Object{row}))
}
