package score

import (
	"cmp"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A scorer adds a model's log-probabilities, and the requested features, to rows.
type scorer struct {
	config   Config
	stage    *cli.Stage
	features []Feature
	where    []query.Condition
	context  *template.Context // the template of --context; nil leaves the prompts unchanged

	// openModel sets these when the first rows arrive.
	loader    *policy.Loader
	tokenizer func() (*policy.Text, error) // loads the tokenizer and the chat template on first use
	options   train.Scoring                // what train.Score computes, and its micro-batch size

	warnedOfLength bool
}

// openModel finds the model and opens the device. It needs the first rows, which show whether this is a training run.
func (sc *scorer) openModel(first *format.Batch) error {
	c := sc.config
	loader, err := sc.newLoader(first)
	if err != nil {
		return err
	}
	if err := loader.Open(c.Device, c.DType); err != nil {
		return err
	}
	usesRun := loader.Run != "" && !loader.OutsideRun
	if c.EMA && !usesRun {
		return cli.Usagef("--ema needs the run that keeps the average; give --run")
	}
	if c.Critic && !usesRun {
		return cli.Usagef("--critic needs the run that trains the critic; give --run")
	}
	if c.Critic {
		if err := loader.UseCritic(sc.stage, c.CriticModel); err != nil {
			return err
		}
	}
	loader.UseEMA = c.EMA
	sc.loader = loader
	sc.tokenizer = sync.OnceValues(func() (*policy.Text, error) {
		if c.RewardModel != "" {
			return loader.RewardText(c.TemplateArgs, run.Dir(c.Run))
		}
		return loader.Text(c.TemplateArgs)
	})
	sc.options.BatchTokens = cmp.Or(c.BatchTokens, train.DefaultBatchTokens(loader.Runtime, loader.Config))
	// The stream's metadata records the size that was chosen, and not the flag's default of 0.
	sc.stage.Resolve("max-batch-tokens", sc.options.BatchTokens)
	for _, feature := range sc.features {
		if err := feature.request(&sc.options, loader.Config); err != nil {
			return cli.Usagef("%w", err)
		}
	}
	return nil
}

func (sc *scorer) newLoader(first *format.Batch) (*policy.Loader, error) {
	c := sc.config
	if name := c.outsideClassifier(); name != "" {
		return policy.ClassifierLoader(sc.stage, name, c.Policy, c.AllowChanges, first)
	}
	return policy.StageLoader(sc.stage, c.Model, c.Run, c.Policy, c.AllowChanges, first)
}

// score returns rows with the log-probabilities and the features' columns added.
func (sc *scorer) score(rows *format.Batch) (*format.Batch, error) {
	if sc.loader == nil {
		if err := sc.openModel(rows); err != nil {
			return nil, err
		}
	}
	if sc.config.RewardModel != "" {
		return sc.reward(rows)
	}
	input, err := sc.readInput(rows)
	if err != nil {
		return nil, err
	}
	outputs := []output{sc.mainOutput()}
	for _, feature := range sc.features {
		outputs = append(outputs, feature.outputs(sc.config.As)...)
	}
	if err := sc.runModel(rows, input, outputs); err != nil {
		return nil, err
	}
	rows = format.Tokens.Set(rows, input.tokens, nil)
	for _, output := range outputs {
		rows = output.store(rows, input.unscored)
	}
	return rows, nil
}

func (sc *scorer) mainOutput() output {
	if sc.config.wantsValues() {
		return newOutput(format.Values, func(s train.Scores) []float32 { return train.ToFloat32(s.Values) })
	}
	logProbs := func(s train.Scores) []float32 { return train.ToFloat32(s.LogProbs) }
	return newOutput(format.LogprobsUnder(sc.config.As), logProbs)
}

// runModel scores each example under the version that its row asks for, and fills in the outputs.
func (sc *scorer) runModel(rows *format.Batch, input *input, outputs []output) error {
	scan := format.NewScanner(rows)
	versions := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	versionOf := func(e *train.Example) int64 {
		row := input.rowOf[e]
		return sc.loader.VersionFor(versions, row)
	}
	keep := func(e *train.Example, scores train.Scores) {
		for _, output := range outputs {
			output.put(input.rowOf[e], scores)
		}
	}
	runOn := sc.run
	if sc.config.wantsValues() {
		runOn = sc.runCritic
	}
	for _, examples := range gather.By(input.examples, versionOf) {
		m, err := sc.loader.Load(versionOf(examples[0]))
		if err != nil {
			return err
		}
		if err := runOn(m, examples, keep); err != nil {
			return err
		}
	}
	return nil
}

// run takes examples through m, and shows its progress.
func (sc *scorer) run(m *model.Model, examples []*train.Example, use func(*train.Example, train.Scores)) error {
	total := int64(len(examples))
	progress := sc.stage.Progress("scoring", "rows", total)
	defer progress.Done()
	var done int64
	return train.Score(sc.stage.Context(), m, examples, sc.options, func(e *train.Example, scores train.Scores) {
		use(e, scores)
		done++
		progress.Set(done, total)
	})
}

// warnOfLength warns of the first row that is too long.
func (sc *scorer) warnOfLength(err error) {
	if !sc.warnedOfLength {
		sc.stage.Warnf("%v; such rows are not scored", err)
	}
	sc.warnedOfLength = true
}
