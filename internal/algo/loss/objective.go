package loss

import (
	"slices"

	"github.com/rlpipe/rlpipe/internal/base/gather"
)

// A Term changes the results of a loss, whichever loss that is.
type Term interface {
	Needs() Need
	Apply(row *Row)
}

// An Objective is a policy loss with the run's terms.
type Objective struct {
	Loss Loss
	// Correction, if there is one, weighs the policy loss alone.
	Correction Term
	// Regularizers are added afterwards, and give every row a gradient.
	Regularizers []Term
}

func (o *Objective) terms() []Term {
	if o.Correction == nil {
		return o.Regularizers
	}
	return append([]Term{o.Correction}, o.Regularizers...)
}

// Needs adds up those of the loss and the terms.
func (o *Objective) Needs() Need {
	needs := o.Loss.Traits().Needs
	for _, term := range o.terms() {
		needs |= term.Needs()
	}
	return needs
}

// ComparesGroups reports whether the loss is a [GroupLoss].
func (o *Objective) ComparesGroups() bool {
	_, compares := o.Loss.(GroupLoss)
	return compares
}

// An Assignment is a row's place in the loss of its step.
// It comes from the columns loss_kind, loss_part and loss_weight.
type Assignment struct {
	Objective *Objective
	Part      string  // the rows of a part are aggregated together, and the parts' losses add up
	Scale     float64 // multiplies the row's loss
}

// A Plan is the loss of one step, in which each row has its own [Assignment]. As a rule, all are to Main.
type Plan struct {
	Main   *Objective
	Others []*Objective // all that rows are assigned to besides
	// Aggregation is for the unnamed part, and for any whose first row is assigned to Main.
	// Another part is aggregated as its first row's loss would be by itself.
	Aggregation Aggregation
}

func (p *Plan) objectives() []*Objective { return append([]*Objective{p.Main}, p.Others...) }

// Needs adds up those of all the objectives.
func (p *Plan) Needs() Need {
	var needs Need
	for _, objective := range p.objectives() {
		needs |= objective.Needs()
	}
	return needs
}

// ComparesGroups reports whether any of the losses is a [GroupLoss].
func (p *Plan) ComparesGroups() bool {
	return slices.ContainsFunc(p.objectives(), (*Objective).ComparesGroups)
}

// ComparesOnlyRatios reports whether every [GroupLoss] among the losses has [Traits.ComparesRatios].
func (p *Plan) ComparesOnlyRatios() bool {
	return !slices.ContainsFunc(p.objectives(), func(o *Objective) bool {
		return o.ComparesGroups() && !o.Loss.Traits().ComparesRatios
	})
}

// Prepare weighs a mini-batch, and returns the rows that must go through the model.
func (p *Plan) Prepare(minibatch []*Row, onPolicy bool) ([]*Row, error) {
	for _, part := range gather.By(minibatch, func(r *Row) string { return r.Part }) {
		p.aggregationOf(part[0]).Weigh(part)
	}
	for _, row := range minibatch {
		row.Skip = false
	}
	for _, rows := range byObjective(minibatch) {
		if err := rows[0].Objective.Loss.Prepare(rows, onPolicy); err != nil {
			return nil, err
		}
	}
	var active []*Row
	for _, row := range minibatch {
		row.Weight *= row.Scale
		hasGradient := !row.Skip || len(row.Objective.Regularizers) > 0
		counts := row.Scale != 0 || row.Objective.ComparesGroups() // others are compared with it, whatever its weight
		if hasGradient && counts {
			active = append(active, row)
		}
	}
	return active, nil
}

func (p *Plan) aggregationOf(first *Row) Aggregation {
	if first.Part == "" || first.Objective == p.Main {
		return p.Aggregation
	}
	return Aggregations[first.Objective.Loss.Traits().Aggregation]
}

// CompareGroup shows each [GroupLoss] its rows of a group.
func (p *Plan) CompareGroup(group []*Row) {
	for _, rows := range byObjective(group) {
		if loss, compares := rows[0].Objective.Loss.(GroupLoss); compares {
			loss.CompareGroup(rows)
		}
	}
}

// Compute fills in the [Result] of each token of the rows.
func (p *Plan) Compute(rows []*Row) error {
	for token := range tokensOf(rows...) {
		token.Result = Result{}
	}
	for _, same := range byObjective(rows) {
		objective := same[0].Objective
		if err := objective.Loss.Compute(same); err != nil {
			return err
		}
		for _, term := range objective.terms() {
			for _, row := range same {
				term.Apply(row)
			}
		}
	}
	return nil
}

// Total is the loss of rows that have been computed.
func Total(rows []*Row) float64 {
	total := 0.0
	for _, row := range rows {
		for token := range tokensOf(row) {
			total += row.Weight * token.Loss
		}
	}
	return total
}

func byObjective(rows []*Row) [][]*Row {
	return gather.By(rows, func(r *Row) *Objective { return r.Objective })
}
