package dataset

import "github.com/rlpipe/rlpipe/internal/base/random"

// An epochOrder is the endless sequence in which a range of rows is drawn: one epoch after another, each a fresh
// permutation. The row at a position depends on nothing but the seed, so any step can be made on its own.
type epochOrder struct {
	firstRow int
	rowCount int
	seed     int64
	shuffle  bool
	weight   float64 // this order's relative share of a mix

	// The permutation of the most recent epoch is cached.
	epoch       int64
	permutation []int32
}

func (o *epochOrder) rowAt(position int64) int {
	epoch := position / int64(o.rowCount)
	offset := position % int64(o.rowCount)
	if !o.shuffle {
		return o.firstRow + int(offset)
	}
	if o.permutation == nil || epoch != o.epoch {
		o.shuffleFor(epoch)
	}
	return o.firstRow + int(o.permutation[offset])
}

func (o *epochOrder) shuffleFor(epoch int64) {
	o.epoch = epoch
	o.permutation = make([]int32, o.rowCount)
	for i := range o.permutation {
		o.permutation[i] = int32(i)
	}
	seed := o.seed + int64(o.firstRow)<<32 // so that each file of a mix is shuffled differently
	random.Shuffle(random.New("order", seed, epoch), o.permutation)
}

// A mix interleaves several orders, as evenly as their weights allow.
type mix []*epochOrder

// rowAt gives the first order its share of the positions, and divides the rest among the others in the same way.
func (m mix) rowAt(position int64) int {
	if len(m) == 1 {
		return m[0].rowAt(position)
	}
	totalWeight := 0.0
	for _, order := range m {
		totalWeight += order.weight
	}
	share := m[0].weight / totalWeight
	takenBefore := roundedShare(position, share)
	if roundedShare(position+1, share) > takenBefore {
		return m[0].rowAt(takenBefore)
	}
	return m[1:].rowAt(position - takenBefore)
}

func roundedShare(count int64, share float64) int64 {
	// The conversion forbids a fused multiply-add, which would round differently on some machines.
	exact := float64(float64(count) * share)
	return int64(exact + 0.5)
}
