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
	dir   run.Dir // initially --run; findRun replaces it by the run that sampled the rows
	// history is read at the first rows that name a policy.
	history   *history
	trainedOn map[digest]bool // has an entry for every evaluated prompt
}

func newOverlap(s *cli.Stage, dir run.Dir) *overlap {
	return &overlap{stage: s, dir: dir, trainedOn: map[digest]bool{}}
}

func (o *overlap) add(rows *format.Batch) error {
	// The final model of a recipe with several phases is not a version of one run, so its rows have no column policy.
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

// promptIdentity returns a hash that is the same for all the samples of one prompt. For episodes it uses only
// prompt_id, because their text differs between samples.
func promptIdentity(rows *format.Batch, i int) digest {
	id := rows.Value(format.PromptID.Name(), i)
	if rows.Has(format.Turns.Name()) {
		return digestOf(id)
	}
	return digestOf(id, promptText(rows, i))
}

// findRun sets o.dir to the run that the rows were sampled from, if that is known. Otherwise --run stays in effect.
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

// addTo appends the number of trained-on prompts to the metrics, and warns of them. If that number is 0, it adds no
// row.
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
