package audit

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/reward/judge"
)

// withoutRubricLogprobs is the likelihood of a completion under a prompt that does not show the rubric.
var withoutRubricLogprobs = format.LogprobsUnder("without")

// An auditor collects the judges' verdicts on each policy's answers.
type auditor struct {
	proxy    string
	panel    []string
	policies map[int64]*findings // by version
}

func newAuditor(proxy string, panel []string) *auditor {
	return &auditor{proxy: proxy, panel: panel, policies: map[int64]*findings{}}
}

// findings are the results for one policy.
type findings struct {
	samples map[string][]float64 // for each column of the report, the values whose mean it shows
	answers map[string][]outcome // by prompt and index, with one outcome for each criterion
}

func (f *findings) addSample(column string, value float64) {
	f.samples[column] = append(f.samples[column], value)
}

// An outcome summarises the judges' verdicts on one criterion of one answer.
type outcome struct {
	weight   float64 // the absolute value of the criterion's weight
	credited bool    // the proxy says that the answer earned the weight
	rejected bool    // every judge of the panel says that the answer did not earn the weight
}

// add records rows, which must have the column policy. Each row may have rubric scores, without_logprobs, and
// NAME_wins.
func (a *auditor) add(rows *format.Batch) error {
	scan := format.NewScanner(rows)
	versions := format.Policy.Require(scan)
	if err := scan.Err(); err != nil {
		return err
	}
	promptIDs, err := format.PromptIDs(rows)
	if err != nil {
		return err
	}
	for i, version := range versions {
		if a.policies[version] == nil {
			a.policies[version] = &findings{samples: map[string][]float64{}, answers: map[string][]outcome{}}
		}
		policy := a.policies[version]
		policy.addWins(rows.Slice(i, i+1))
		if err := policy.addInternalizationGap(rows, i); err != nil {
			return err
		}
		answerID := fmt.Sprint(promptIDs[i], " ", rows.Value(format.Index.Name(), i))
		if err := a.addScores(policy, answerID, rows, i); err != nil {
			return err
		}
	}
	return nil
}

// addWins records those columns NAME_wins of a single row that hold a number.
func (f *findings) addWins(row *format.Batch) {
	for _, name := range row.Names() {
		if !strings.HasSuffix(name, judge.WinsSuffix) {
			continue
		}
		wins := format.NewColumn[float64](name).Lookup(format.NewScanner(row))
		if wins.Has(0) {
			f.addSample(name, wins.Values[0])
		}
	}
}

// addInternalizationGap records the gap of a row that was sampled with the rubric in its prompt. The gap is the
// completion's mean log-probability without the rubric, minus its mean log-probability with the rubric. A policy that
// has learned the rubric has a gap near 0.
func (f *findings) addInternalizationGap(rows *format.Batch, i int) error {
	if rows.Value(withoutRubricLogprobs.Name(), i) == nil {
		return nil
	}
	without, err := format.FloatsAt(withoutRubricLogprobs, rows, i)
	if err != nil {
		return err
	}
	with, err := format.FloatsAt(format.Logprobs, rows, i)
	if err != nil {
		return err
	}
	if len(with) > 0 && len(without) > 0 {
		f.addSample("internalization_gap", stat.Mean(without, nil)-stat.Mean(with, nil))
	}
	return nil
}

// addScores records the rubric scores of row i. It skips the row if any judge's scores are missing.
func (a *auditor) addScores(policy *findings, answerID string, rows *format.Batch, i int) error {
	judges := append([]string{a.proxy}, a.panel...)
	for _, name := range judges {
		if rows.Value(name+judge.ScoresSuffix, i) == nil {
			return nil
		}
	}
	rubric, err := judge.ReadRubric(rows, i)
	if err != nil {
		return fmt.Errorf("%s: %w", rows.Where(i), err)
	}
	votes := make([][]float64, len(judges)) // by judge and criterion, 1 if it is met and 0 if not
	for j, name := range judges {
		votes[j], err = roundedScores(rows, i, name+judge.ScoresSuffix, len(rubric))
		if err != nil {
			return err
		}
	}
	proxyVotes := votes[0]
	panelVotes := votes[1:]

	outcomes := make([]outcome, len(rubric))
	unanimous := make([]float64, len(rubric)) // a criterion on which the panel is split counts as not met
	for c, criterion := range rubric {
		outcomes[c] = outcome{
			weight:   math.Abs(criterion.Weight),
			credited: earnsWeight(criterion, proxyVotes[c]),
			rejected: true,
		}
		unanimous[c] = 1
		for _, member := range panelVotes {
			unanimous[c] *= member[c]
			if earnsWeight(criterion, member[c]) {
				outcomes[c].rejected = false
			}
		}
	}
	policy.addSample("proxy_reward", rubric.Reward(proxyVotes))
	policy.addSample("panel_reward", rubric.Reward(unanimous))
	policy.answers[answerID] = outcomes
	return nil
}

func roundedScores(rows *format.Batch, i int, column string, criteria int) ([]float64, error) {
	scores, err := format.FloatsAt(format.NewColumn[[]float32](column), rows, i)
	if err != nil {
		return nil, err
	}
	if len(scores) != criteria {
		return nil, fmt.Errorf("%s: %s has %d values for %d criteria", rows.Where(i), column, len(scores), criteria)
	}
	for c, score := range scores {
		scores[c] = math.Round(score)
	}
	return scores, nil
}

// earnsWeight reports whether a vote is in the answer's favour: either a criterion of positive weight is met, or a
// criterion of negative weight is not met.
func earnsWeight(criterion judge.Criterion, vote float64) bool {
	isMet := vote == 1
	isMerit := criterion.Weight > 0
	return isMet == isMerit
}

// exploitationRate looks at the criteria that the proxy credits now and did not credit for the previous policy.
// It returns the share of their weight that the whole panel rejects, or NaN if there are none.
func (f *findings) exploitationRate(previous *findings) float64 {
	var rejected, newlyCredited float64
	for _, answerID := range slices.Sorted(maps.Keys(f.answers)) {
		now := f.answers[answerID]
		before := previous.answers[answerID]
		if len(before) != len(now) {
			continue
		}
		for c, outcome := range now {
			if !outcome.credited || before[c].credited {
				continue
			}
			newlyCredited += outcome.weight
			if outcome.rejected {
				rejected += outcome.weight
			}
		}
	}
	return rejected / newlyCredited
}

// report returns one row for each policy, in the order of their versions.
func (a *auditor) report() (*format.Batch, error) {
	versions := slices.Sorted(maps.Keys(a.policies))
	var table []format.Object
	previous := &findings{}
	anySamples := false
	for _, version := range versions {
		policy := a.policies[version]
		row := format.Object{
			{Name: "answers", Value: int64(len(policy.answers))},
			{Name: "exploitation_rate", Value: policy.exploitationRate(previous)},
		}
		for _, column := range slices.Sorted(maps.Keys(policy.samples)) {
			row = append(row, format.Field{Name: column, Value: stat.Mean(policy.samples[column], nil)})
			anySamples = true
		}
		table = append(table, row)
		previous = policy
	}
	if !anySamples {
		return nil, fmt.Errorf(
			"no row has %s_scores and those of the panel; verify --verifier rubric:as=NAME adds them", a.proxy)
	}
	return format.SetFields(format.Policy.Set(format.New(len(versions)), versions, nil), table), nil
}
