package advantage

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/algo/probe"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

func estimate(t rapid.TB, spec string, state map[string][]float32, rows ...format.Object) *format.Batch {
	t.Helper()
	chosen, err := Table.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	step, err := NewStep(format.FromRows(rows), chosen.Needs)
	if err != nil {
		t.Fatal(err)
	}
	if step.State = state; state == nil {
		step.State = map[string][]float32{}
	}
	if err := chosen.Apply(step); err != nil {
		t.Fatal(err)
	}
	out, err := step.Result()
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func column[T format.Type](t rapid.TB, c format.Column[T], rows *format.Batch) []T {
	t.Helper()
	values, _, err := c.Optional(rows)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// table makes rows of columns, each a JSON list. Unless they are given, there is one group, a row is
// correct if its reward is 1, and it has as many tokens as its lists, or as length says.
func table(t rapid.TB, text string) []format.Object {
	t.Helper()
	var columns map[string][]any
	if err := json.Unmarshal([]byte("{"+text+"}"), &columns); err != nil {
		t.Fatal(err)
	}
	var rows []format.Object
	for i, reward := range columns["reward"] {
		row, length := map[string]any{"group": "a", "correct": reward == 1.0}, 1
		for name, values := range columns {
			if row[name] = values[i%len(values)]; name == "length" {
				length = int(row[name].(float64))
			} else if list, ok := row[name].([]any); ok && slices.Contains([]string{"logprobs", "entropy", "polarity"}, name) {
				length = len(list)
			}
		}
		if row["tokens"] == nil {
			row["tokens"] = slices.Repeat([]any{1.0}, length)
		}
		rows = append(rows, nil)
		for name, value := range row {
			rows[i] = append(rows[i], format.Field{Name: name, Value: value})
		}
	}
	return rows
}

// flatten gives each row's token advantages if it has some, and else its advantage.
func flatten(t rapid.TB, rows *format.Batch) (all []float64) {
	advantages := column(t, format.Advantage, rows)
	for i, list := range column(t, format.TokenAdvantages, rows) {
		if list == nil {
			all = append(all, advantages[i])
		}
		for _, value := range list {
			all = append(all, float64(value))
		}
	}
	return all
}

func expect(t rapid.TB, what string, got []float64, want ...float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, 1e-5) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestExamplesOfEveryMethod(t *testing.T) {
	const (
		half   = 0.707106 // GRPO's advantage for the rewards 1 and 0
		drifts = `"entropy": [[1,3]], "logprobs": [[0.1,0.4], [0.2,-0.1]], "ref_logprobs": [[0,0]]`
		errors = `"reward": [1,0,0,0], "logprobs": [[-1], [-0.1,-0.3], [-2], [-4]]`
	)
	for _, c := range []struct {
		spec, columns string
		want          []float64
	}{
		{"grpo:std=step", `"reward": [1,0,1,1], "group": ["a","a","b","b"]`, []float64{0.999998, -0.999998, 0, 0}},
		{"rloo:kl=0.5", `"reward": [1,0], "logprobs": [[-1,-1], [-1]], "ref_logprobs": [[-1.5,-1.1], [-1]]`, []float64{0.7, -0.7}},
		{"reinforce-pp", `"reward": [1,0], "length": [2,1]`, []float64{0.57735, 0.57735, -1.154701}},
		{"reinforce-pp", `"reward": [1,0], "length": [3,1], "mask": [[true,false,true], null]`, []float64{0.57735, 0, 0.57735, -1.154701}},
		{"reinforce-pp:kl=0.1", `"reward": [1,0], "logprobs": [[0.5,0.2], [-0.1]], "ref_logprobs": [[0,0], [0]]`, []float64{0.530972, 0.622519, -1.15349}},
		{"reinforce-pp:baseline=true", `"reward": [1,0,1,1], "length": [2,1,1,1], "group": ["a","a","b","b"]`, []float64{0.956183, 0.956183, -1.434274, -0.239046, -0.239046}},
		{"reinforce-pp:baseline=true", `"reward": [0.7,0.7,0.7]`, []float64{0, 0, 0}},
		{"w-reinforce", `"reward": [1,0,0,1]`, []float64{0.1, -1, -1, 0.1}},
		{"w-reinforce:lambda=1", `"reward": [1,0,null]`, []float64{1, -1, 0}},
		{"sign", `"reward": [0,0,0,0]`, []float64{-1, -1, -1, -1}},
		{"agpo", `"reward": [1,0,0,0]`, []float64{0.688247, -1.229416, -1.229416, -1.229416}},
		{"agpo", `"reward": [1,1,1,0]`, []float64{0.229416, 0.229416, 0.229416, -1.688247}},
		{"agpo", `"reward": [1,1,0,0], "group": ["a","a","b","b"]`, []float64{0, 0, -1, -1}},
		{"a-nsr", `"reward": [1,0], "step": [0], "steps": [100]`, []float64{0.05, -1.5}},
		{"a-nsr", `"reward": [1,0], "step": [50], "steps": [100]`, []float64{0.125, -0.72313}},
		{"a-nsr", `"reward": [1,0], "step": [100], "steps": [100]`, []float64{0.2, -0.549787}},
		{"a-nsr:schedule=cosine", `"reward": [1,0], "step": [50], "steps": [100]`, []float64{0.125, -1}},
		{"a-nsr:schedule=accuracy", `"reward": [1,0,0,0], "step": [0], "steps": [100]`, []float64{0.05, -1.25, -1.25, -1.25}},
		{"cw-nsr", errors, []float64{0.1, -0.818731, -0.135335, -0.1}},
		{"cw-nsr:alpha=0", errors, []float64{0.1, -1, -1, -1}},
		{"cw-nsr:schedule=exponential", errors + `, "step": [0], "steps": [9]`, []float64{0.05, -1.228096, -0.203003, -0.15}},
		{"icr", `"reward": [1,1,0,0], "length": [10,20,30,40]`, []float64{1.366024, 0.866024, -0.866024, -0.866024}},
		{"icr", `"reward": [1,1,0,0], "length": [10,10,1,40]`, []float64{1.116024, 1.116024, -0.866024, -0.866024}},
		{"icr", `"reward": [0,0], "length": [1,2]`, []float64{0, 0}},
		{"ucpo", `"reward": [1,1,0,0], "logprobs": [[-0.5], [-1,-2]]`, []float64{0.785984, 0.946066, -0.866025, -0.866025}},
		{"ucpo", `"reward": [1,1], "logprobs": [[-0.5], [-1,-2]]`, []float64{0, 0}},
		{"bolt", `"reward": [1,0,0,0]`, []float64{2.844938, 0.385021, 0.385021, 0.385021}},
		{"bolt", `"reward": [0,0]`, []float64{1, 1}},
		{"popo", `"reward": [1,1,0], "logprobs": [[-0.5,-0.5], [-1.5,-1.5]]`, []float64{0.731059, 0.268941, 0}},
		{"opefo", `"reward": [1,0], "polarity": [[-0.3,-0.3], [-0.2]]`, []float64{0.5 * half, 0.5 * half, -1.5 * half}},
		{"opefo", `"reward": [1,0], "polarity": [[0.3], [0]]`, []float64{half, -half}},
		// The approximate polarities are -0.09348 and 0.129219, or 0.135069.
		{"opefo:polarity=approximate", `"reward": [1,0], "logprobs": [[-0.356675,-1.609438], [-2.302585]], "entropy": [[0.801819,0.801819], [0.801819]]`,
			[]float64{0.722360 * half, 1.277640 * half, -0.722360 * half}},
		{"ep-grpo", `"reward": [1,0], ` + drifts, []float64{0.204731, 0.902372, -0.204731, -0.902372}},
		{"ep-grpo", `"reward": [0,0], ` + drifts, []float64{0.199996, -0.199999, -0.199996, 0.199999}},
		{"ep-grpo", `"reward": [0,0], "entropy": [[0,0]], "logprobs": [[-1,-2]], "ref_logprobs": [[-1,-2]]`, []float64{0, 0, 0, 0}},
		{"resrl:rank=1", `"reward": [1,0], "length": [4,3], "hidden": [[1,-1,0,0, -1,1,0,0, 1,-1,0,0, -1,1,0,0], [1,-1,0,0, 1,-1,1,-1, 0,0,1,-1]]`,
			[]float64{0.1 * half, -0.1 * half, -0.550004 * half, -half}},
		{"resrl", `"reward": [1,0], "length": [4,2], "hidden": [[1,0,0, 0,1,0, 1,0,0, 0,1,0], [0,0,1, 0,0,1]]`, []float64{0.1 * half, -0.55 * half, -0.55 * half}},
		{"resrl", `"reward": [1,0], "hidden": [[1,0], [0,1]]`, []float64{0.1 * half, -half}},
		{"gcpo:embedding=column", `"reward": [1,1,1,0], "embedding": [[2,0], [1,0], [0,1]]`, []float64{0.331015, 0.331015, 0.800733, -1.462762}},
		{"gcpo:std=false", `"reward": [1,1,1,0], "tokens": [[5,6], [5,6], [7,8]]`, []float64{0.169721, 0.169721, 0.410558, -0.75}},
		{"gcpo", `"reward": [1,1,0,0], "tokens": [[5], [6]]`, []float64{0.866024, 0.866024, -0.866024, -0.866024}},
		{"gcpo", `"reward": [1,1,1,1,1,1,1], "tokens": [[5,6,7]]`, make([]float64, 7)},
		{"gcpo", `"reward": [1,1,1,1,1,1,1,1,1,1,1,1,1,1], "tokens": [[5,6,7]]`, make([]float64, 14)},
		{"grpo", `"reward": [0.75,0.5,0.25,0]`, []float64{1.161891, 0.387297, -0.387297, -1.161891}},
	} {
		expect(t, c.spec+" of "+c.columns, flatten(t, estimate(t, c.spec, nil, table(t, c.columns)...)), c.want...)
	}
}

func metric(t rapid.TB, name string, rows *format.Batch) float64 {
	return column(t, format.NewColumn[float64]("metric_"+name), rows)[0]
}

func TestPSRAndNSRLeaveTheOthersOut(t *testing.T) {
	for spec, want := range map[string][]bool{"psr": {true, false, false, false}, "nsr": {false, true, true, false}} {
		out := estimate(t, spec, nil, table(t, `"reward": [1,0,0,1], "keep": [null,true,true,false]`)...)
		if got := column(t, format.Keep, out); !slices.Equal(got, want) || math.Abs(floats.Sum(flatten(t, out))) != 2 {
			t.Errorf("%s keeps %v, with the advantages %v", spec, got, flatten(t, out))
		}
	}
}

func TestBOLTsEffectiveSampleSize(t *testing.T) {
	expect(t, "bolt", []float64{metric(t, "effective_sample_size", estimate(t, "bolt", nil, table(t, `"reward": [1,0,0,0]`)...))}, 1.873888)
}

func TestPAPOFollowsTheEntropyFromStepToStep(t *testing.T) {
	state := map[string][]float32{}
	for _, c := range [][2]float64{{1, 0}, {1, 0}, {0.95, 0.1}, {0.95, 0.09}, {9, -0.2}} {
		rows := table(t, fmt.Sprintf(`"reward": [1,0], "polarity": [[0.3,-0.1,0]], "entropy": [[%g,%[1]g,%[1]g]]`, c[0]))
		got := flatten(t, estimate(t, "papo", state, rows...))
		floats.Scale(1/got[2], got)
		expect(t, "papo's factors", got, 1+c[1], 1-c[1], 1, c[1]-1, -1-c[1], -1)
	}
}

func TestShapleyCreditAddsUpToTheWhole(t *testing.T) {
	expect(t, "credit", shapley([][]float64{{1, 0}, {1, 0}, {0, 1}}), 0.549306, 0.549306, 0.693147)
	many := append(slices.Repeat([][]float64{{1, 0}}, 13), []float64{0, 1})
	if credit := shapley(many); slices.Min(credit) < 0 || math.Abs(floats.Sum(credit)-math.Log(14*2)) > 1e-9 || math.Abs(credit[13]-math.Ln2) > 1e-9 {
		t.Errorf("the credit of 14 is %v", credit)
	}
}

func TestIteratedPCAFindsThePlantedDirections(t *testing.T) {
	stream, vectors := random.New("test"), make([][]float64, 200)
	for i := range vectors {
		for j := range 80 {
			vectors[i] = append(vectors[i], 5+stream.Normal()*map[bool]float64{true: 10, false: 0.1}[j == 3 || j == 70])
		}
	}
	directions := fitPCA(vectors, 2).directions
	if got := mat.Norm(directions.RowView(3), 2) * mat.Norm(directions.RowView(70), 2); got < 0.999 {
		t.Errorf("the overlap is %g", got)
	}
}

func TestPOISE(t *testing.T) {
	g := Group{{Reward: 1}, {Reward: 0}}
	g.againstPeers([]float64{0.7, 0.4})
	expect(t, "advantages", g.values(func(r *Rollout) float64 { return r.Advantage }), 0.6, -0.7)
	// With one standardised feature the weight is Σxy / (n + penalty).
	expect(t, "ridge", []float64{probe.Apply(probe.Ridge([][]float64{{1}, {3}}, []float64{0, 1}, 2), []float64{3})}, 0.75)

	const step = `"step": [%d], "reward": [1,0,1,1], "group": ["a","a","b","b"], "entropy": [[1]], "prompt_hidden": [[0,1],[0,1],[1,0],[1,0]], "completion_hidden": [[%g,0],[1,2]]`
	second := func(own float64) []float64 {
		state := map[string][]float32{}
		expect(t, "rloo at first", flatten(t, estimate(t, "poise:bootstrap=1", state, table(t, fmt.Sprintf(step, 0, 0.0))...)), 1, -1, 0, 0)
		if examples := state["examples"]; examples[0] != 0 || examples[len(examples)/4] != 1 {
			t.Errorf("the targets are not the peers' rewards: %v", examples)
		}
		return flatten(t, estimate(t, "poise:bootstrap=1,ridge=1", state, table(t, fmt.Sprintf(step, 1, own))...))
	}
	if a, b := second(0), second(0.5); a[0] != b[0] || a[1] == b[1] {
		t.Errorf("a row's features must change its peer's advantage and not its own: %v, then %v", a, b)
	}
}

func TestInvariantsOfEveryMethod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(2, 6).Draw(t, "rows")
		list := func(name string, width int, from, to int) string {
			lists := make([][]float64, n)
			for i := range lists {
				for range width {
					lists[i] = append(lists[i], float64(rapid.IntRange(from, to).Draw(t, name))/8)
				}
			}
			text, _ := json.Marshal(lists)
			return fmt.Sprintf(`, %q: %s`, name, text)
		}
		rewards := rapid.SliceOfN(rapid.IntRange(0, 1), n, n).Draw(t, "rewards")
		rows := table(t, `"reward": `+strings.ReplaceAll(fmt.Sprint(rewards), " ", ",")+
			list("logprobs", 4, -24, 0)+list("ref_logprobs", 4, -24, 0)+list("entropy", 4, 0, 16)+list("polarity", 4, -4, 4)+list("hidden", 16, -8, 8))
		of := func(spec string) []float64 { return flatten(t, estimate(t, spec, nil, rows...)) }
		grpo, mixed := of("grpo"), slices.Min(rewards) != slices.Max(rewards)

		expect(t, "ucpo without tau", of("ucpo:tau=0"), grpo...)
		expect(t, "sums", []float64{floats.Sum(of("ucpo")), floats.Sum(of("bolt")), floats.Sum(of("popo"))}, 0, float64(n), float64(slices.Max(rewards)))
		if whitened := of("reinforce-pp:baseline=true"); mixed {
			expect(t, "whitening", []float64{stat.Mean(whitened, nil), stat.Variance(whitened, nil)}, 0, 1)
		}
		expect(t, "ep-grpo's drift adds up to 0", []float64{floats.Sum(of("ep-grpo"))}, floats.Sum(of("ep-grpo:eta=0")))

		out, flow := estimate(t, "opefo", nil, rows...), 0.0
		for i, polarities := range column(t, format.NewColumn[[]float32]("polarity"), out) {
			flow += floats.Dot(flatten(t, out)[4*i:][:4], []float64{float64(polarities[0]), float64(polarities[1]), float64(polarities[2]), float64(polarities[3])})
		}
		if tilt := metric(t, "polarity_tilt", out); math.Abs(tilt) >= 1 || tilt != 0 && math.Abs(flow) > 1e-5 {
			t.Errorf("opefo: a tilt of %g leaves a flow of %g", tilt, flow)
		}
		for i, advantages := range column(t, format.TokenAdvantages, estimate(t, "resrl", nil, rows...)) {
			for _, a := range advantages {
				if weight := float64(a) / grpo[i]; mixed && (weight < 0.0999 || weight > 1.0001) {
					t.Errorf("resrl has the weight %g", weight)
				}
			}
		}
	})
}
