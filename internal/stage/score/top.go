package score

import (
	"errors"
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/engine/model"
	"github.com/rlpipe/rlpipe/internal/engine/train"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

var topFeature = method.Entry[Feature]{
	Name:    "top",
	Summary: "adds NAME_top_ids and NAME_top_logprobs: the likeliest tokens at each position, one position after another",
	New:     func() Feature { return &top{} },
}

// top scores k candidate tokens at each position, for distillation. The candidates are the model's own likeliest
// tokens, or the tokens that an earlier score stage stored.
type top struct {
	k  int
	of string // the --as of the earlier score stage; empty for the model's own likeliest tokens
}

func (t *top) Settings() []method.Setting {
	return []method.Setting{
		method.Int(&t.k, "k", 100, "how many tokens").Min(1).Max(4096),
		method.String(&t.of, "of", "", "take the ids that score --as OF found, in place of the likeliest"),
	}
}

func (t *top) request(options *train.Scoring, config *model.Config) error {
	if t.of == "" {
		options.Likeliest = min(t.k, config.VocabSize)
	} else {
		options.Top = true
	}
	return nil
}

func (t *top) outputs(as string) []output {
	return []output{
		newOutput(format.TopIDs(as), func(s train.Scores) []int32 { return s.TopIDs }),
		newOutput(format.TopLogprobs(as), func(s train.Scores) []float32 { return train.ToFloat32(s.TopLogProbs) }),
	}
}

// storedIDs returns the candidate ids that the earlier score stage stored in row. It returns nil if t.of is empty.
func (t *top) storedIDs(row *format.Batch, tokens, vocabSize int) ([]int32, error) {
	if t.of == "" {
		return nil, nil
	}
	column := format.TopIDs(t.of)
	scan := format.NewScanner(row)
	cells := column.Lookup(scan)
	if err := scan.Err(); err != nil {
		return nil, err
	}
	ids := cells.Values[0]
	if !cells.Has(0) {
		return nil, fmt.Errorf("%s: no %s; score --as %s --feature top adds it", row.Where(0), column.Name(), t.of)
	}
	if len(ids) == 0 || len(ids)%tokens != 0 {
		return nil, fmt.Errorf("%s: %s has %d values for %d tokens", row.Where(0), column.Name(), len(ids), tokens)
	}
	if err := policy.CheckTokens(ids, vocabSize); err != nil {
		return nil, fmt.Errorf("%s: %w", row.Where(0), err)
	}
	return ids, nil
}

func topsAmong(features []Feature) []*top {
	var tops []*top
	for _, feature := range features {
		if t, isTop := feature.(*top); isTop {
			tops = append(tops, t)
		}
	}
	return tops
}

func checkOneTop(features []Feature) error {
	if len(topsAmong(features)) > 1 {
		return errors.New("give --feature top once")
	}
	return nil
}
