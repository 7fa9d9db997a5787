package judge

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
)

// An Audit looks for reward hacking in a series of policies, by what several judges made of their answers.
type Audit struct {
	Proxy string   // the judge of training, whose scores are in PROXY_scores
	Panel []string // likewise

	policies map[int64]*findings
}

type findings struct {
	means   map[string][]float64
	answers map[string]marks // by prompt and index
}

// marks say for each criterion whether the answer earned its weight.
type marks struct {
	criteria
	credited, rejected []bool // by the proxy, and by the whole panel
}

// Add takes rows with a policy. Each may have scores, without_logprobs, columns NAME_wins, or any of them.
func (a *Audit) Add(rows *format.Batch) error {
	versions, versionsErr := format.Policy.Get(rows)
	ids, idsErr := format.PromptIDs(rows)
	if err := cmp.Or(versionsErr, idsErr); err != nil {
		return err
	} else if a.policies == nil {
		a.policies = map[int64]*findings{}
	}
	for i, version := range versions {
		if a.policies[version] == nil {
			a.policies[version] = &findings{map[string][]float64{}, map[string]marks{}}
		}
		f := a.policies[version]
		for _, name := range rows.Names() {
			if wins, _, err := format.NewColumn[float64](name).Optional(rows.Slice(i, i+1)); strings.HasSuffix(name, "_wins") && err == nil && rows.Value(name, i) != nil {
				f.means[name] = append(f.means[name], wins[0])
			}
		}
		if err := cmp.Or(f.addGap(rows, i), a.addScores(f, rows, i, fmt.Sprint(ids[i], " ", rows.Value(format.Index.Name(), i)))); err != nil {
			return err
		}
	}
	return nil
}

// addGap compares a row that was sampled with the rubric in view with its likelihood without.
func (f *findings) addGap(rows *format.Batch, i int) error {
	unseen := format.NewColumn[[]float32]("without_logprobs")
	if rows.Value(unseen.Name(), i) == nil {
		return nil
	}
	without, withoutErr := format.FloatsAt(unseen, rows, i)
	with, withErr := format.FloatsAt(format.Logprobs, rows, i)
	if len(with) > 0 && len(without) > 0 {
		f.means["internalization_gap"] = append(f.means["internalization_gap"], stat.Mean(without, nil)-stat.Mean(with, nil))
	}
	return cmp.Or(withoutErr, withErr)
}

// addScores passes over a row that some judge could not score. A split panel counts as not met.
func (a *Audit) addScores(f *findings, rows *format.Batch, i int, answer string) error {
	judges := append([]string{a.Proxy}, a.Panel...)
	if slices.ContainsFunc(judges, func(name string) bool { return rows.Value(name+"_scores", i) == nil }) {
		return nil
	}
	all, err := criteriaOf(rows, i)
	if err != nil {
		return fmt.Errorf("%s: %w", rows.Where(i), err)
	}
	m := marks{all, make([]bool, len(all)), slices.Repeat([]bool{true}, len(all))}
	proxy, unanimous := make([]float64, len(all)), slices.Repeat([]float64{1}, len(all))
	for seat, name := range judges {
		scores, err := format.FloatsAt(format.NewColumn[[]float32](name+"_scores"), rows, i)
		if err != nil {
			return err
		} else if len(scores) != len(all) {
			return fmt.Errorf("%s: %s_scores has %d values for %d criteria", rows.Where(i), name, len(scores), len(all))
		}
		for at, score := range scores {
			if met := math.Round(score); seat == 0 {
				proxy[at], m.credited[at] = met, met == 1 == (all[at].weight > 0)
			} else {
				unanimous[at], m.rejected[at] = unanimous[at]*met, m.rejected[at] && met == 1 != (all[at].weight > 0)
			}
		}
	}
	f.means["proxy_reward"], f.means["panel_reward"] = append(f.means["proxy_reward"], all.reward(proxy)), append(f.means["panel_reward"], all.reward(unanimous))
	f.answers[answer] = m
	return nil
}

// exploitation is the share, by weight, of the proxy's new credits that the panel rejects. It is NaN if there are none.
func (f *findings) exploitation(before *findings) float64 {
	var rejected, all float64
	for _, answer := range slices.Sorted(maps.Keys(f.answers)) {
		now, earlier := f.answers[answer], before.answers[answer]
		for at, c := range now.criteria {
			if len(earlier.credited) == len(now.credited) && now.credited[at] && !earlier.credited[at] {
				if all += math.Abs(c.weight); now.rejected[at] {
					rejected += math.Abs(c.weight)
				}
			}
		}
	}
	return rejected / all
}

// Report has a row for each policy.
func (a *Audit) Report() (*format.Batch, error) {
	versions, before, scored := slices.Sorted(maps.Keys(a.policies)), &findings{}, false
	var table []format.Object
	for _, version := range versions {
		f := a.policies[version]
		row := format.Object{{Name: "answers", Value: int64(len(f.answers))}, {Name: "exploitation_rate", Value: f.exploitation(before)}}
		for _, name := range slices.Sorted(maps.Keys(f.means)) {
			row = append(row, format.Field{Name: name, Value: stat.Mean(f.means[name], nil)})
		}
		table, before, scored = append(table, row), f, scored || len(f.means) > 0
	}
	if !scored {
		return nil, fmt.Errorf("no row has %s_scores and those of the panel; verify --verifier rubric:as=NAME adds them", a.Proxy)
	}
	return format.SetFields(format.Policy.Set(format.New(len(versions)), versions, nil), table), nil
}
