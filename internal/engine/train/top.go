package train

import (
	"gonum.org/v1/gonum/floats"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/engine/xla"
)

// othersName is the head's input of ids to score beside each trained token.
const othersName = "others"

// topWidth is the most ids that any token of examples has in its Top.
func topWidth(examples []*Example) (k int) {
	for _, e := range examples {
		if top := e.Tokens[0].Top; top != nil {
			k = max(k, len(top.IDs))
		}
	}
	return k
}

// placeOthers gives the head each token's ids.
func (b *microBatch) placeOthers(device *xla.Device, k int) {
	ids := make([]int32, b.Size*k)
	for i, t := range b.scored {
		if t.Top != nil {
			copy(ids[i*k:], t.Top.IDs)
		}
	}
	b.Values[othersName] = device.Ints(ids, b.Size, k)
}

// recordTop fills in each token's Top from the head's results.
func (p *pass) recordTop(head xla.Values, logProbs []float32) error {
	k := p.mode.top
	beside, err := head["beside"].Floats()
	var chosen []int32
	if err == nil && p.mode.choose {
		chosen, err = head["likeliest"].Ints()
	}
	if err != nil {
		return err
	}
	for i, t := range p.batch.scored {
		if p.mode.choose {
			t.Top = &loss.Top{IDs: chosen[i*k:][:k]}
		} else if t.Top == nil {
			continue
		}
		t.Top.LogProbs = make([]float64, len(t.Top.IDs))
		for j := range t.Top.IDs {
			t.Top.LogProbs[j] = min(0, float64(logProbs[i])+float64(beside[i*k+j]))
		}
	}
	return nil
}

// pushTop is the gradient in the head's "beside". It adds to that in logProbs, as the others' were found from the target's.
func (p *pass) pushTop(logProbs []float32) *xla.Buffer {
	k, at := p.mode.top, 0
	beside := make([]float32, p.batch.Size*k)
	for _, e := range p.batch.examples {
		for _, t := range e.Tokens {
			if t.Top != nil {
				logProbs[at] -= float32(e.Weight * floats.Sum(t.Top.G))
				for j, push := range t.Top.G {
					beside[at*k+j] = float32(-e.Weight * push)
				}
			}
			at++
		}
	}
	return p.model.Device.Floats(beside, p.batch.Size, k)
}
