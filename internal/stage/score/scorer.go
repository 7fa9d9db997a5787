package score

import (
	"cmp"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// A scorer is the stage's state.
type scorer struct {
	config   Config
	stage    *cli.Stage
	features []Feature
	where    []query.Condition
	context  *template.Context // nil leaves the prompts as they are

	// These are set at the first row.
	weights *policy.Loader
	text    func() (*policy.Text, error)
	how     train.Scoring

	warnedOfLength bool
}

func (p *scorer) begin(first *format.Batch) error {
	c := p.config
	weights, err := policy.StageLoader(p.stage, c.Model, c.Run, c.Policy, c.AllowChanges, first)
	if err != nil {
		return err
	}
	if err := weights.Open(c.Device, c.DType); err != nil {
		return err
	}
	if c.EMA && (weights.Run == "" || weights.Foreign) {
		return cli.Usagef("--ema needs the run that keeps the average; give --run")
	}
	weights.Average = c.EMA
	p.weights = weights
	p.text = sync.OnceValues(func() (*policy.Text, error) { return weights.Text(c.TemplateArgs) })
	p.how.BatchTokens = cmp.Or(c.BatchTokens, train.DefaultBatchTokens(weights.Runtime, weights.Config))
	p.stage.Resolve("max-batch-tokens", p.how.BatchTokens)
	for _, feature := range p.features {
		if err := feature.request(&p.how, weights.Config); err != nil {
			return cli.Usagef("%w", err)
		}
	}
	return nil
}

// score adds the columns to some rows.
func (p *scorer) score(rows *format.Batch) (*format.Batch, error) {
	if p.weights == nil {
		if err := p.begin(rows); err != nil {
			return nil, err
		}
	}
	input, err := p.readInput(rows)
	if err != nil {
		return nil, err
	}
	logProbs := func(s train.Scores) []float32 { return train.Narrow(s.LogProbs) }
	outputs := []output{newOutput(format.LogprobsUnder(p.config.As), logProbs)}
	for _, feature := range p.features {
		outputs = append(outputs, feature.outputs(p.config.As)...)
	}
	if err := p.runModel(rows, input, outputs); err != nil {
		return nil, err
	}
	rows = format.Tokens.Set(rows, input.tokens, nil)
	for _, output := range outputs {
		rows = output.store(rows, input.unscored)
	}
	return rows, nil
}

// runModel scores each example under the version that its row asks for, and fills in the outputs.
func (p *scorer) runModel(rows *format.Batch, input *input, outputs []output) error {
	scan := format.NewScanner(rows)
	versions := format.Policy.Lookup(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	versionOf := func(e *train.Example) int64 {
		row := input.rowOf[e]
		return p.weights.VersionFor(versions.Values[row], !versions.Has(row))
	}
	total := int64(len(input.examples))
	progress := p.stage.Progress("scoring", "rows", total)
	defer progress.Done()
	var done int64
	keep := func(e *train.Example, scores train.Scores) {
		for _, output := range outputs {
			output.put(input.rowOf[e], scores)
		}
		done++
		progress.Set(done, total)
	}
	for _, examples := range gather.By(input.examples, versionOf) {
		m, err := p.weights.Load(versionOf(examples[0]))
		if err != nil {
			return err
		}
		if err := train.Score(p.stage.Context(), m, examples, p.how, keep); err != nil {
			return err
		}
	}
	return nil
}
