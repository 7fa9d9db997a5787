package loss

import "github.com/rlpipe/rlpipe/internal/base/gather"

// Own is how a row differs from the others of its step.
type Own struct {
	Loss *Loss
	// Part names the rows that are aggregated together. The parts' losses add up.
	Part   string
	Weight float64 // multiplies the row's loss
}

// Mixed gives each row its own loss, which is main or one of others. A named part is aggregated as its first
// row's loss would be by itself; the unnamed part, and one that starts with main, by aggregation.
func Mixed(main *Loss, others []*Loss, aggregation Aggregation) Loss {
	kindOf := func(r *Row) *Loss { return r.Own.Loss }
	mixed, compares := *main, false
	mixed.ByRatio = true
	for _, l := range append([]*Loss{main}, others...) {
		if mixed.Needs |= l.Needs; l.Compare != nil {
			compares, mixed.ByRatio = true, mixed.ByRatio && l.ByRatio
		}
	}
	mixed.Prepare = func(rows []*Row, onPolicy bool) {
		for _, part := range gather.By(rows, func(r *Row) string { return r.Own.Part }) {
			if first := part[0].Own; first.Part != "" && first.Loss != main {
				Aggregations[first.Loss.Aggregate].Weigh(part)
			} else {
				aggregation.Weigh(part)
			}
		}
		for _, same := range gather.By(rows, kindOf) {
			kindOf(same[0]).Prepare(same, onPolicy)
		}
		for _, row := range rows {
			// A loss that compares must still see the row.
			row.Weight, row.Idle = row.Weight*row.Own.Weight, row.Idle || row.Own.Weight == 0 && kindOf(row).Compare == nil
		}
	}
	if compares {
		mixed.Compare = func(group []*Row) {
			for _, same := range gather.By(group, kindOf) {
				if compare := kindOf(same[0]).Compare; compare != nil {
					compare(same)
				}
			}
		}
	}
	mixed.Apply = func(row *Row) { kindOf(row).Apply(row) }
	return mixed
}
