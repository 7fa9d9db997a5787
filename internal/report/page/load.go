package page

import (
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/hf/tokenizer"
	"github.com/rlpipe/rlpipe/internal/run"
)

// A Loader reads runs for the page.
type Loader struct {
	// Tokens is about how many tokens of each run's rollouts go on the page.
	Tokens int
	// Open returns the rows of a file, with rlpipe's names for the columns, and a function that closes it.
	Open func(path string) (rows format.Source, closeFile func(), err error)
	// Tokenizer returns the tokenizer of a run's base model, or nil and an error if it is not on this machine.
	Tokenizer func(run.Info) (*tokenizer.Tokenizer, error)
}

// The keys of Run.Curves are the names of the metrics in a run's metrics.jsonl.
const (
	rewardCurve     = "reward"
	accuracyCurve   = "accuracy"
	entropyCurve    = "entropy"
	flatGroupsCurve = "frac_reward_zero_std"
	unscoredCurve   = "frac_unscored"
	lengthCurve     = "completions/mean_length"
	truncatedCurve  = "completions/clipped_ratio"
	logprobGapCurve = "logprob_gap"

	// charactersCurve is not in metrics.jsonl. It replaces lengthCurve for rollouts that have no tokens.
	charactersCurve = "characters"
)

var plottedMetrics = []string{
	rewardCurve, accuracyCurve, entropyCurve, flatGroupsCurve, unscoredCurve, lengthCurve, truncatedCurve,
	logprobGapCurve, "kl", "tokens_per_second", "grad_norm",
}

// Load reads a run directory, or else a file or a folder of rollouts. Name is what the page calls it.
func (l Loader) Load(path, name string) (*Run, error) {
	load := l.loadRollouts
	if run.Dir(path).IsRun() {
		load = l.loadRunDir
	}
	r := newRun(name)
	if err := load(r, path); err != nil {
		return nil, err
	}
	r.Troubles = r.findTroubles()
	return r, nil
}

// forEachStep calls use with the rows of each step in files.
func (l Loader) forEachStep(use func(*format.Batch) error, files ...string) error {
	for _, path := range files {
		if err := l.readSteps(path, use); err != nil {
			return err
		}
	}
	return nil
}

func (l Loader) readSteps(path string, use func(*format.Batch) error) error {
	source, closeFile, err := l.Open(path)
	if err != nil {
		return err
	}
	defer closeFile()
	steps := format.NewStepReader(source)
	for {
		rows, err := steps.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := use(rows); err != nil {
			return err
		}
	}
}

// plot adds a point to a curve. It skips a value that JSON cannot hold.
func (r *Run) plot(curve string, step int64, value float64) {
	if isFinite(value) {
		r.Curves[curve] = append(r.Curves[curve], Point{float64(step), fourDigits(value)})
	}
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// fourDigits rounds to four significant digits, which is all that the page shows.
func fourDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
	return rounded
}
