package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/loss"
)

// A kind is a loss with the run's terms: for a step from the newest policy, and for one from an older.
type kind struct{ onPolicy, lagged loss.Loss }

func (k *kind) at(lag int64) *loss.Loss {
	if lag > 0 {
		return &k.lagged
	}
	return &k.onPolicy
}

// kind builds each loss once, as some hold weights of their own.
func (o *options) kind(spec string) (_ *kind, err error) {
	if o.kinds[spec] != nil {
		return o.kinds[spec], nil
	}
	written := spec
	l, kl := choose(loss.Losses, &spec, &err), choose(loss.KLs, new(o.klTerm), &err)
	corrections := [2]string{o.importance, o.importance}
	if o.importance == "auto" {
		corrections = [2]string{"none", "truncate"}
	}
	if l.AnyPolicy && (o.importance == "auto" || spec != o.loss) {
		corrections = [2]string{"none", "none"}
	}
	complete := func(correction string) loss.Loss {
		l := l
		if correct := choose(loss.Corrections, &correction, &err); err == nil {
			l = correct(l) // it weighs the policy's loss alone
		}
		if o.kl > 0 {
			l = l.WithKL(o.kl, kl)
		}
		if o.entropyBonus != 0 {
			l = l.WithEntropyBonus(o.entropyBonus)
		}
		return l
	}
	switch {
	case err != nil:
		return nil, err
	case l.Compare != nil && o.batching != "groups":
		return nil, fmt.Errorf("the loss %s compares whole groups by their rewards, so it takes only --batching groups", spec)
	case l.Has(loss.Hidden) && spec != o.loss:
		return nil, fmt.Errorf("the loss %s keeps weights of its own, so only --loss can name it", spec)
	case o.kinds == nil:
		o.kinds = map[string]*kind{}
	}
	if o.kinds[spec] == nil {
		o.kinds[spec] = &kind{complete(corrections[0]), complete(corrections[1])}
	}
	o.kinds[written] = o.kinds[spec]
	return o.kinds[spec], err
}

// chooseLosses sets the step's loss, and gives each row's part in it.
func (u *updater) chooseLosses(rows *format.Batch, at place) (own []loss.Own, err error) {
	specs, parts, weights := read(format.LossKind, rows, &err), read(format.LossPart, rows, &err), read(format.LossWeight, rows, &err)
	if err != nil {
		return nil, err
	}
	main, mixed := u.kinds[u.loss].at(at.lag), false
	var others []*loss.Loss
	for i := range rows.Len() {
		k, err := u.kind(cmp.Or(specs.values[i], u.loss))
		if err != nil {
			return nil, fmt.Errorf("%s: loss_kind: %w", rows.Where(i), err)
		}
		row := loss.Own{Loss: k.at(at.lag), Part: parts.values[i], Weight: weights.values[i]}
		if weights.absent[i] {
			row.Weight = 1
		} else if !(row.Weight >= 0 && row.Weight <= 1e30) {
			return nil, fmt.Errorf("%s: loss_weight is %g; it must be from 0 to 1e30", rows.Where(i), row.Weight)
		}
		if !slices.Contains(others, row.Loss) {
			others = append(others, row.Loss)
		}
		own, mixed = append(own, row), mixed || row != loss.Own{Loss: main, Weight: 1}
	}
	if u.train.Loss = *main; mixed {
		u.train.Loss = loss.Mixed(main, others, u.train.Aggregation)
	}
	return own, nil
}
