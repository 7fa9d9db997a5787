package stats

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/format"
)

// The columns that the opt-bench verifier adds.
var (
	feasibleColumn = format.NewColumn[bool]("feasible")
	qualityColumn  = format.NewColumn[float64]("quality")
)

// An Evaluation gathers verified rows. What it needs of them waits in a temporary file, so its memory hardly grows.
type Evaluation struct {
	// TargetRate, unless it is 0, asks for the KL coefficient at which training would reach this pass rate.
	TargetRate float64
	// Means are patterns, as in a shell, of further columns to report the mean of.
	Means []string
	// RankSum asks for a rank-sum test of the prompts' rewards against the baseline's.
	RankSum bool

	by          []string
	meanNames   []string        // the columns whose means are reported
	matchedMean bool            // Means has matched one
	seen        map[string]bool // the columns that any batch has had
	subsets     []*subset
	byKey       map[string]*subset
	records     spill
	last        record
	anonymous   int     // rows that name no prompt
	lowest      float64 // the lowest reward, or 0 if none is below that
}

// A subset is the rows that share their values of the by columns.
type subset struct {
	number int
	key    string // the values as JSON
	values format.Object
}

// NewEvaluation returns an Evaluation that reports on each combination of the by columns' values.
// A column may be a dotted path.
func NewEvaluation(by []string) *Evaluation {
	return &Evaluation{by: by, seen: map[string]bool{}, byKey: map[string]*subset{}}
}

// Add takes in more rows.
func (e *Evaluation) Add(rows *format.Batch) error {
	rows, err := episodeEnds(rows)
	if err != nil || rows.Len() == 0 {
		return err
	}
	samples, err := readSamples(rows)
	if err == nil {
		err = e.readMeans(rows, samples)
	}
	if err != nil {
		return err
	}
	ids, err := e.promptIDs(rows)
	if err != nil {
		return err
	}
	for _, name := range rows.Names() {
		e.seen[name] = true
	}
	for _, name := range e.by {
		var found bool
		if rows, found = rows.Copy(name, name); found {
			e.seen[name] = true
		}
	}
	for i, id := range ids {
		r := record{sample: samples[i], subset: e.subsetOf(rows, i).number, ordinal: e.last.ordinal + 1, id: id}
		if r.ordinal == 1 || r.id != e.last.id || r.subset != e.last.subset {
			r.where, r.verifier, r.task, r.category = rows.Where(i), text(rows, format.Verifier.Name(), i), text(rows, "task", i), text(rows, "category", i)
		}
		if r.reward < e.lowest {
			e.lowest = r.reward
		}
		e.last = r
		if err := e.records.add(&e.last); err != nil {
			return err
		}
	}
	return nil
}

// episodeEnds counts an episode once for each role, however many rows it made.
func episodeEnds(rows *format.Batch) (*format.Batch, error) {
	if !rows.Has(format.EndsEpisode.Name()) {
		return rows, nil
	}
	ends, absent, err := format.EndsEpisode.Optional(rows)
	var places []int
	for i := range ends {
		if ends[i] || absent[i] {
			places = append(places, i)
		}
	}
	return rows.Take(places), err
}

func (e *Evaluation) readMeans(rows *format.Batch, samples []sample) error {
	report := func(name string) {
		if !slices.Contains(e.meanNames, name) {
			e.meanNames = append(e.meanNames, name)
		}
	}
	for _, pattern := range e.Means {
		for _, name := range rows.Names() {
			if matched, _ := path.Match(pattern, name); matched || name == pattern {
				report(name)
				e.matchedMean = true
			}
		}
	}
	// A reader of the score must know how much of it a judge gave.
	for _, name := range rows.Names() {
		if strings.HasPrefix(name, format.DecidedPrefix) {
			report(name)
		}
	}
	for _, name := range e.meanNames {
		for i := range samples {
			value := math.NaN()
			if truth, isBool := rows.Value(name, i).(bool); isBool {
				value = indicator(truth)
			} else if numbers, none, err := format.NewColumn[float64](name).Optional(rows.Slice(i, i+1)); err != nil {
				return err
			} else if !none[0] && !math.IsInf(numbers[0], 0) {
				value = numbers[0]
			}
			samples[i].means = append(samples[i].means, named{name, value})
		}
	}
	return nil
}

func readSamples(rows *format.Batch) ([]sample, error) {
	if !rows.Has(format.Reward.Name()) && !rows.Has(format.Correct.Name()) {
		_, err := format.Correct.Get(rows)
		return nil, err
	}
	if !rows.Has(feasibleColumn.Name()) { // then quality is a data set's own, and may hold anything
		rows = rows.Without(qualityColumn.Name())
	}
	rewards, noReward, rewardErr := format.Reward.Optional(rows)
	correct, noCorrect, correctErr := format.Correct.Optional(rows)
	tokens, noTokens, tokensErr := format.Tokens.Optional(rows)
	finish, noFinish, finishErr := format.Finish.Optional(rows)
	quality, noQuality, qualityErr := qualityColumn.Optional(rows)
	checkFailed, _, checkFailedErr := format.CheckFailed.Optional(rows)
	lengths := make([]float64, rows.Len())
	for i := range tokens {
		count, counted := rows.Value(format.CompletionTokens.Name(), i).(int64)
		if lengths[i] = float64(len(tokens[i])); noTokens[i] {
			lengths[i] = unless(!counted, float64(count))
		}
	}
	if err := cmp.Or(rewardErr, correctErr, tokensErr, finishErr, qualityErr, checkFailedErr); err != nil {
		return nil, err
	}
	samples := make([]sample, rows.Len())
	for i := range samples {
		if math.IsInf(rewards[i], 0) || math.IsInf(quality[i], 0) {
			return nil, fmt.Errorf("%s: the reward is infinite; give a finite one, or null for a row that cannot be scored", rows.Where(i))
		}
		samples[i] = sample{
			reward:      unless(noReward[i], rewards[i]),
			correct:     unless(noCorrect[i], indicator(correct[i])),
			length:      lengths[i],
			truncated:   unless(noFinish[i], indicator(finish[i] == "length")),
			quality:     unless(noQuality[i], quality[i]),
			checkFailed: indicator(checkFailed[i] || format.LacksCompletion(rows, i)),
			group:       text(rows, format.Step.Name(), i) + " " + text(rows, format.Group.Name(), i),
			extracted:   text(rows, format.Extracted.Name(), i),
			completion:  digest(text(rows, format.Completion.Name(), i)),
		}
	}
	return samples, nil
}

// digest is short, and empty only for an empty text.
func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return string(sum[:16])
}

func unless(absent bool, value float64) float64 {
	if absent {
		return math.NaN()
	}
	return value
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// text reads a column that only tells rows apart, so any type will do. Null is empty.
func text(rows *format.Batch, name string, i int) string {
	switch value := rows.Value(name, i).(type) {
	case nil:
		return ""
	case string:
		return value
	default:
		return string(format.AppendJSON(nil, value))
	}
}

// promptIDs prefers the prompt to the group, as a prompt that is drawn twice is still one problem.
func (e *Evaluation) promptIDs(rows *format.Batch) ([]string, error) {
	identities := []string{format.PromptID.Name(), format.Messages.Name(), format.Prompt.Name(), format.PromptTokens.Name()}
	switch {
	case slices.ContainsFunc(identities, rows.Has):
		return format.PromptIDs(rows)
	case rows.Has(format.Group.Name()):
		return format.Groups(rows)
	}
	ids := make([]string, rows.Len())
	for i := range ids {
		e.anonymous++
		ids[i] = "\x00" + strconv.Itoa(e.anonymous)
	}
	return ids, nil
}

func (e *Evaluation) subsetOf(rows *format.Batch, i int) *subset {
	values := make(format.Object, len(e.by))
	for j, name := range e.by {
		values[j] = format.Field{Name: name, Value: rows.Value(name, i)}
	}
	key := string(format.AppendJSON(nil, values))
	if e.byKey[key] == nil {
		e.byKey[key] = &subset{len(e.subsets), key, values}
		e.subsets = append(e.subsets, e.byKey[key])
	}
	return e.byKey[key]
}

type promptKey struct {
	subset int
	id     string
}

// prompts sums up those of one part, in order of first appearance. Whole pays no heed to subsets.
func (e *Evaluation) prompts(part int, whole bool) (list []*prompt, byKey map[promptKey]*prompt, err error) {
	byKey = map[promptKey]*prompt{}
	err = e.records.each(part, func(r *record) {
		key := promptKey{r.subset, r.id}
		if whole {
			key.subset = 0
		}
		p := byKey[key]
		if p == nil {
			p = &prompt{promptKey: key, ordinal: r.ordinal, where: r.where, verifier: r.verifier, task: r.task, category: r.category}
			byKey[key], list = p, append(list, p)
		}
		p.add(r.sample)
	})
	return list, byKey, err
}

// sortedSubsets orders numbers by value and everything else as text.
func (e *Evaluation) sortedSubsets() []*subset {
	return slices.SortedStableFunc(slices.Values(e.subsets), func(a, b *subset) int {
		return slices.CompareFunc(a.values, b.values, func(x, y format.Field) int {
			textX, textY := string(format.AppendJSON(nil, x.Value)), string(format.AppendJSON(nil, y.Value))
			return cmp.Or(cmp.Compare(numberOrInf(textX), numberOrInf(textY)), cmp.Compare(textX, textY))
		})
	})
}

func numberOrInf(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.Inf(1)
	}
	return number
}
