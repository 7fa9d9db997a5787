package dataset

import "github.com/rlpipe/rlpipe/internal/random"

// An order lays the epochs end to end, each a fresh permutation of the rows.
// Which row comes at a position depends on nothing but the seed.
type order struct {
	rows    int
	seed    int64
	shuffle bool

	epoch       int64
	permutation []int // of epoch
}

func (o *order) at(position int64) int {
	epoch, place := position/int64(o.rows), position%int64(o.rows)
	if !o.shuffle {
		return int(place)
	}
	if o.permutation == nil || epoch != o.epoch {
		o.epoch, o.permutation = epoch, make([]int, o.rows)
		for i := range o.permutation {
			o.permutation[i] = i
		}
		random.Shuffle(random.New("order", o.seed, epoch), o.permutation)
	}
	return o.permutation[place]
}
