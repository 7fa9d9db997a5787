package dataset

import "github.com/rlpipe/rlpipe/internal/base/random"

// An order lays the epochs of some rows end to end, each a fresh permutation.
// Which row comes at a position depends on nothing but the seed.
type order struct {
	first, rows int
	seed        int64
	shuffle     bool
	weight      float64 // in a mix

	epoch       int64
	permutation []int32 // of epoch
}

func (o *order) at(position int64) int {
	epoch, place := position/int64(o.rows), position%int64(o.rows)
	if !o.shuffle {
		return o.first + int(place)
	}
	if o.permutation == nil || epoch != o.epoch {
		o.epoch, o.permutation = epoch, make([]int32, o.rows)
		for i := range o.permutation {
			o.permutation[i] = int32(i)
		}
		random.Shuffle(random.New("order", o.seed+int64(o.first)<<32, epoch), o.permutation)
	}
	return o.first + int(o.permutation[place])
}

// A mix deals positions to several orders, as evenly as their weights allow.
type mix []*order

// at gives the first order its share of the positions, and the others what is left.
func (m mix) at(position int64) int {
	if len(m) == 1 {
		return m[0].at(position)
	}
	total := 0.0
	for _, o := range m {
		total += o.weight
	}
	taken := func(position int64) int64 { return int64(float64(float64(position)*(m[0].weight/total)) + 0.5) }
	if taken(position+1) > taken(position) {
		return m[0].at(taken(position))
	}
	return m[1:].at(position - taken(position))
}
