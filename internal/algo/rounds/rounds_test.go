package rounds

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/advantage"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
)

func must[T any](value T, err error) func(rapid.TB) T {
	return func(t rapid.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func expect(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-4) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A world has a prompt for each of rights: so many of its first eight rollouts are correct, and two of any later 24.
type world struct {
	rights []int
	state  json.RawMessage
	number int64
}

func (w *world) step(t rapid.TB, spec string) *format.Batch {
	t.Helper()
	var prompts []format.Object
	for i, right := range w.rights {
		prompts = append(prompts, format.Object{
			{Name: "step", Value: w.number}, {Name: "policy", Value: w.number}, {Name: "seed", Value: 100*w.number + int64(i)}, {Name: "prompt", Value: fmt.Sprint("Q", i)},
			{Name: "right", Value: right}, {Name: "answer", Value: "12"}, {Name: "solution", Value: "120 / 10 = 12."},
		})
	}
	s := &Step{Prompts: format.FromRows(prompts), Number: w.number, State: w.state, Child: func(requests *format.Batch) (*format.Batch, error) {
		var rows []*format.Batch
		for i, first := range must(format.Index.Get(requests))(t) {
			for index := first; index < first+must(format.Samples.Get(requests))(t)[i]; index++ {
				correct := int64(index) < requests.Value("right", i).(int64) || index == 10 || index == 20
				row := format.Correct.Fill(format.Index.Fill(requests.Slice(i, i+1), index), correct)
				row = format.Reward.Fill(format.Tokens.Fill(row, []int32{1, 2, 3, 4, index}), map[bool]float64{true: 1}[correct])
				row = format.Logprobs.Fill(format.Completion.Fill(row, fmt.Sprint("attempt ", index)), []float32{-1, 0, 0, 0, 0})
				rows = append(rows, format.StopSurvival.Fill(format.Finish.Fill(row, "stop"), 1))
			}
		}
		return format.Concat(rows...), nil
	}}
	rows := must(s.Run(must(Rules.New(spec))(t)))(t)
	w.state, w.number = s.State, w.number+1
	return rows
}

// tally counts the rows by their values in some columns.
func tally(rows *format.Batch, names ...string) string {
	counts := map[string]int{}
	for i := range rows.Len() {
		var key []any
		for _, name := range names {
			key = append(key, rows.Value(name, i))
		}
		counts[fmt.Sprint(key)]++
	}
	return strings.ReplaceAll(strings.TrimPrefix(fmt.Sprint(counts), "map"), "<nil>", "-")
}

func wantTally(t *testing.T, rows *format.Batch, names, want string) {
	t.Helper()
	if got := tally(rows, strings.Fields(names)...); got != want {
		t.Errorf("by %s the rows are %s, want %s", names, got, want)
	}
}

func TestNoRolloutRepeatsAnothersRandomNumbersOrPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]string{"hora", "duet", "lope", "prefix-sampling", "sgac:burst=2", "cipo", "imax", "sort"}).Draw(t, "rule")
		w, seen := world{rights: rapid.SliceOfN(rapid.IntRange(0, 8), 1, 4).Draw(t, "rights")}, map[string]bool{}
		for step := range int64(3) {
			rows := w.step(t, spec)
			for i := range rows.Len() {
				index := rows.Value("index", i)
				for _, key := range []string{fmt.Sprint(rows.Value("seed", i), " ", index), fmt.Sprint(step, rows.Value("group", i), " ", index)} {
					if seen[key] || rows.Value("policy", i) != step || rows.Value("row", i) != int64(i) {
						t.Fatalf("%s in row %v", key, rows.Row(i))
					}
					seen[key] = true
				}
			}
		}
	})
}

func utility(beliefs []belief, counts []int) (sum float64) {
	for i, b := range beliefs {
		miss := 1.0
		for j := range counts[i] {
			miss *= (b.wrong + float64(j)) / (b.right + b.wrong + float64(j))
		}
		sum += 1 - miss
	}
	return sum
}

func TestHORA(t *testing.T) {
	beliefs, best := []belief{{1, 5}, {2, 4}, {5, 1}}, 0.0
	for a := range 13 {
		for b := range 13 - a {
			best = max(best, utility(beliefs, []int{a, b, 12 - a - b}))
		}
	}
	expect(t, "utilities", []float64{utility(beliefs, byHitUtility(beliefs, 12)), best, utility(beliefs, []int{4, 4, 4})}, 2.2302, 2.2302, 2.1587)
	wantTally(t, (&world{rights: []int{0, 1, 4}}).step(t, "hora"), "prompt", "[[Q0]:9 [Q1]:9 [Q2]:6]")
}

func TestDUET(t *testing.T) {
	counts := byNeyman([]history{{Spread: 1, Length: 100}, {Spread: 2, Length: 100}, {Spread: 1, Length: 400}}, 2000)
	if !slices.Equal(counts, []int32{4, 8, 2}) {
		t.Error(counts)
	}
	expect(t, "weights", countWeights(counts), 1.1667, 1, 2.3333)

	w := world{rights: []int{0, 1}}
	wantTally(t, w.step(t, "duet:max-tokens=100"), "prompt loss_weight stop_when", `[[Q0 1 budget:tokens=75,spare=0.05,pattern=""]:4 [Q1 1 budget:tokens=75,spare=0.05,pattern=""]:4]`)
	wantTally(t, w.step(t, "duet:max-tokens=100"), "prompt loss_weight", "[[Q0 4]:1 [Q1 1]:7]")
	for w.number < 10 {
		w.step(t, "duet:max-tokens=100")
	}
	wantTally(t, w.step(t, "duet:max-tokens=100,confident=true").Slice(0, 2), "stop_when",
		"[[budget:tokens=10,spare=0.05,pattern=\"\"\nconfident:margin=0.5,after=6,pattern=\"\"]:1 [budget:tokens=10,spare=0.05,pattern=\"\"\nconfident:margin=0.99,after=6,pattern=\"\"]:1]")
}

func TestLoPE(t *testing.T) {
	rows := (&world{rights: []int{0, 3}}).step(t, "lope")
	wantTally(t, rows, "prompt keep correct loss_kind",
		"[[Q0 false false -]:2 [Q0 false false shaped:gamma=0.1]:22 [Q0 true false -]:6 [Q0 true true shaped:gamma=0.1]:2 [Q1 - false -]:5 [Q1 - true -]:3]")
	if words := strings.Fields(rows.Value("sample_context", 16).(string)); len(words) < 101 || len(words) > 301 || words[len(words)-1] != "Q0" {
		t.Error(words)
	}
	grpo := must(advantage.Table.New("grpo"))(t)
	step := must(advantage.NewStep(rows, grpo.Needs))(t)
	must(0, grpo.Apply(step))(t)
	advantages := must(format.Advantage.Get(must(step.Result())(t)))(t)
	expect(t, "advantages", []float64{advantages[18], advantages[7]}, 3.8120, -0.2541)
}

func TestPrefixSampling(t *testing.T) {
	one, four := signal(1, 7), signal(4, 4)
	expect(t, "signal", slices.Concat(one[:], four[:]), 0.5436, 0.6564, 0.1429, 7, 1, 0.9922, 0.3265, 16)
	var got []float64
	easy, hard := controller{Rate: 0.5, Share: 0.5}, controller{Rate: 0.6, Share: 0.5}
	for range 8 {
		easy.observe(1, true)
		got = append(got, easy.Rate, easy.Share)
	}
	hard.observe(1, false)
	expect(t, "controller", append(got[:4:4], got[13], got[15], hard.Share), 0.525, 0.5, 0.54875, 0.45, 0.45, 0.4, 0.55)
	wantTally(t, (&world{rights: []int{0, 2, 3, 6, 8}}).step(t, "prefix-sampling"), "prompt keep parent_correct prefix_tokens",
		"[[Q0 false - -]:8 [Q1 true - -]:8 [Q1 true true [1 2]]:8 [Q2 true - -]:8 [Q3 true - -]:8 [Q3 true false [1 2]]:8 [Q4 false - -]:8]")
}

func TestSGAC(t *testing.T) {
	rows := must(parseRows([]byte(`[{"completion":"\\boxed{1}","extracted":"1"},{"completion":"\\boxed{2}","extracted":"2"},{"completion":"\\boxed{3}","extracted":"3"},{"completion":"no"}]`), ""))(t)
	features := (&group{request: must(parseRows([]byte(`{"level":"Level 3"}`), ""))(t), rows: rows, right: []int{0}}).features()
	expect(t, "features and scores", append(features, probe.Apply(must(selectorWeights("corrected"))(t), features), probe.Apply(must(selectorWeights("published"))(t), features)),
		0.25, 0.296875, 1, 3, 0.5365, 0.6369)
	w := world{rights: []int{0, 3, 1}}
	wantTally(t, w.step(t, "sgac:burst=2"), "prompt keep", "[[Q0 false]:4 [Q1 -]:8 [Q1 false]:4 [Q2 false]:4]")
	w.rights = []int{4, 0}
	wantTally(t, w.step(t, "sgac:burst=2"), "prompt right step", "[[Q1 3 1]:8]")
	wantTally(t, w.step(t, "sgac:burst=2"), "prompt keep", "[[Q0 -]:8 [Q0 false]:4 [Q1 false]:4]")
}

func TestCIPO(t *testing.T) {
	w := world{rights: []int{0, 4, 8}}
	reviews := w.step(t, "cipo").Slice(24, 48)
	wantTally(t, reviews, "right parent_correct parent_index loss_part", "[[4 false 4 review]:8 [4 false 5 review]:8 [4 true 0 review]:8]")
	if prompt := reviews.Value("prompt", 0).(string); !strings.HasPrefix(prompt, "Q1\n") || !strings.Contains(prompt, "\nattempt 0\n") {
		t.Error(prompt)
	}
	w.rights = []int{8, 8}
	rows := w.step(t, "cipo")
	wantTally(t, rows, "parent_correct", "[[-]:16 [true]:16]")
	expect(t, "shares", []float64{nextShare(0.3, 0.6), rows.Value("metric_share_shown_correct", 0).(float64)}, 0.36, 0.39)
}

func TestDemonstrations(t *testing.T) {
	rows := (&world{rights: []int{0, 1}}).step(t, "sort")
	wantTally(t, rows, "prompt is_demonstration plan loss_kind loss_weight", "[[Q0 - - - -]:8 [Q0 true 120 / 10 = ?. sort 0.05]:1 [Q1 - - - -]:8]")

	path := filepath.Join(t.TempDir(), "few.jsonl")
	must(0, os.WriteFile(path, []byte(`{"prompt":"few","right":0,"solution":"so"}`+"\n"), 0o666))(t)
	rows = (&world{rights: []int{0, 1}}).step(t, "fest:group=2,from="+path)
	wantTally(t, rows, "prompt is_demonstration reward loss_kind", "[[Q0 - 0 -]:2 [Q1 - 0 -]:1 [Q1 - 1 -]:1 [few - 0 fest]:2 [few true - fest]:1]")
	if got := outline(`so \frac12 is it`, `\frac12`); got != "so ? is it" {
		t.Error(got)
	}
}
