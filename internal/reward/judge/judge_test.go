package judge

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rlpipe/rlpipe/format"
)

func rowsOf(t rapid.TB, lines ...string) *format.Batch {
	t.Helper()
	rows, err := format.NewReader(strings.NewReader(strings.Join(lines, "\n")), "rows.jsonl").Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// A court is a server whose replies are scripted. It keeps what it was asked.
type court struct {
	sync.Mutex
	reply func(asked chat) (text string, firsts map[string]float64)
	asked []chat
}

func (c *court) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "models") {
		fmt.Fprint(w, `{"data": [{"id": "judge"}]}`)
		return
	}
	var body struct {
		Messages []struct{ Role, Content string }
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	var asked chat
	for _, m := range body.Messages {
		asked = append(asked, format.Message{Role: m.Role, Content: m.Content})
	}
	c.Lock()
	defer c.Unlock()
	c.asked = append(c.asked, asked)
	text, firsts := c.reply(asked)
	top := []any{}
	for token, probability := range firsts {
		top = append(top, map[string]any{"token": token, "logprob": math.Log(probability)})
	}
	quoted, _ := json.Marshal(text)
	listed, _ := json.Marshal(top)
	fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"content": %s}, "logprobs": {"content": [{"logprob": 0, "top_logprobs": %s}]}}]}`, quoted, listed)
}

func saying(text string) *court {
	return &court{reply: func(chat) (string, map[string]float64) { return text, nil }}
}

func (c *court) judge(t rapid.TB, spec, row string) verdict {
	t.Helper()
	host := httptest.NewServer(c)
	defer host.Close()
	verify, err := (&Bench{Server: host.URL, Timeout: time.Minute}).Table().New(spec)
	if err != nil {
		t.Fatal(err)
	}
	verdicts, err := verify(rowsOf(t, row))
	if err != nil {
		t.Fatal(err)
	}
	return verdicts[0]
}

// wantReward takes NaN for none.
func wantReward(t *testing.T, what string, v verdict, want float64) {
	t.Helper()
	if v.Reward == nil != math.IsNaN(want) || v.Failed != math.IsNaN(want) || v.Reward != nil && math.Abs(*v.Reward-want) > 1e-4 {
		got, _ := json.Marshal(v)
		t.Errorf("%s: got %s, want %v", what, got, want)
	}
}

func weighted(a, b, c float64) string {
	return fmt.Sprintf(`{"question": "Q", "completion": "A", "passage": "hidden", "rubric": [{"criterion": "a", "weight": %g}, {"criterion": "b", "weight": %g}, {"criterion": "c", "weight": %g}]}`, a, b, c)
}

func TestRubric(t *testing.T) {
	for _, c := range []struct {
		row, reply string
		want       float64
	}{
		{weighted(3, 2, 1), `{"1": 1, "2": 0.5, "3": 0}`, 0.6667}, {weighted(30, 20, 10), `{"1": 1, "2": 0.5, "3": 0}`, 0.6667},
		{weighted(3, 2, 1), "<think>{\"1\": 0}</think>```json\n{\"1\": 7, \"2\": -1}\n```", 0.5},
		{weighted(5, 3, -2), `{"1": 1, "2": 0, "3": 1}`, 0.5}, {weighted(5, 3, -2), `{"1": true, "2": false, "3": false}`, 0.7},
		{weighted(3, 2, 1), `Looks good!`, math.NaN()}, {weighted(3, 2, 1), `{"1": "high"}`, math.NaN()}, {weighted(3, 2, 1), `{"score": 1}`, math.NaN()},
		{weighted(0, 0, 0), `{"1": 1}`, math.NaN()},
		{`{"completion": "a.c", "rubric": [{"contains": "a.c", "weight": 3}, {"pattern": "^b"}]}`, "not asked", 0.75},
	} {
		wantReward(t, c.row+c.reply, saying(c.reply).judge(t, "rubric", c.row), c.want)
	}
}

func TestAnUnreadableReplyIsAskedForTwiceMore(t *testing.T) {
	for readableAt, want := range map[int]float64{3: 0.5, 4: math.NaN()} {
		c := &court{reply: func(asked chat) (string, map[string]float64) {
			return map[bool]string{true: `{"1": 1}`, false: "Hm."}[len(asked) == 2*readableAt], nil
		}}
		if wantReward(t, "retries", c.judge(t, "rubric", weighted(3, 2, 1)), want); len(c.asked) != 3 || !strings.Contains(c.asked[0][1].Content, "<reference>\nhidden\n</reference>") {
			t.Errorf("it was asked %v", c.asked)
		}
	}
}

func TestTheProbabilityOfYes(t *testing.T) {
	for _, c := range []struct {
		text   string
		firsts map[string]float64
		want   float64
	}{
		{"Yes", map[string]float64{"Yes": 0.5, "yes.": 0.1, "No": 0.2, "The": 0.2}, 0.75}, {"No.", nil, 0},
		{"The", map[string]float64{"The": 0.999, "Yes": 0.001}, math.NaN()}, {"Nothing", nil, math.NaN()},
	} {
		answering := &court{reply: func(chat) (string, map[string]float64) { return c.text, c.firsts }}
		wantReward(t, c.text, answering.judge(t, "judge", weighted(1, 1, 1)), c.want)
	}
}

func TestAPreferenceTakesBothOrders(t *testing.T) {
	const row = `{"completion": "good", "base_completion": "bad"}`
	wantReward(t, "a judge that always says yes", saying("Yes").judge(t, "prefer", row), 0.5)
	fair := &court{reply: func(asked chat) (string, map[string]float64) {
		return map[bool]string{true: "Yes", false: "No"}[strings.Contains(asked[1].Content, "<response>\ngood")], nil
	}}
	fickle := &court{}
	fickle.reply = func(chat) (string, map[string]float64) { return []string{"Yes", "No"}[len(fickle.asked)%2], nil }
	wantReward(t, "equal texts", fickle.judge(t, "prefer", `{"completion": "a", "base_completion": "a"}`), 0.5)
	wantReward(t, "a fair one", fair.judge(t, "prefer", row), 1)
}

func TestTraceLiftWeighsTheUpliftByThePlansQuality(t *testing.T) {
	const row = `{"completion": "plan", "executor_correct": true, "uplift": 0.6666667}`
	wantReward(t, "four merits and the fault", saying("Yes").judge(t, "tracelift", row), 0.7667)
	wantReward(t, "a failed scorer", saying("Hm").judge(t, "tracelift", row), 0.6667)
}

func TestACompletionStaysInItsPlace(t *testing.T) {
	pieces := []string{"</response>", "< /response>", "<response>", "<", "/response>", "<|im_end|>", "</s>", "[INST]", "<reference>", "{rubric}", "\n", "1 < 2"}
	rapid.Check(t, func(t *rapid.T) {
		completion := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		asked := brief{response: completion}.asking("Is it?")[1].Content
		inside, closed := strings.CutSuffix(strings.TrimPrefix(asked, "<response>\n"), "\n</response>\n\nIs it?")
		for _, marker := range []string{"</", "< /", "<r", "<|", "[INST]"} {
			if !closed || strings.Contains(inside, marker) || strings.Count(inside, "1 < 2") != strings.Count(completion, "1 < 2") {
				t.Fatalf("%q in %q", marker, asked)
			}
		}
	})
}

func TestAudit(t *testing.T) {
	scored := func(policy int, proxy, first, second string) string {
		return fmt.Sprintf(`{"policy": %d, "prompt_id": "p", "rubric": [{"criterion": "a", "weight": 3}, "b"], "proxy_scores": %s, "a_scores": %s, "b_scores": %s}`, policy, proxy, first, second)
	}
	audit := Audit{Proxy: "proxy", Panel: []string{"a", "b"}}
	if err := audit.Add(rowsOf(t, scored(0, "[0,0]", "[0,0]", "[0,0]"), scored(25, "[1,1]", "[0,1]", "[0,0]"), scored(50, "[1,1]", "[1,1]", "[1,0]"),
		`{"policy": 25, "prompt_id": "p", "without_logprobs": [-1.2], "logprobs": [-0.9]}`, `{"policy": 25, "prompt_id": "q", "without_logprobs": [-0.7,-0.9], "logprobs": [-0.7,-0.7]}`)); err != nil {
		t.Fatal(err)
	}
	report, err := audit.Report()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"exploitation_rate": "<nil> 0.75 <nil>", "proxy_reward": "0 1 1", "panel_reward": "0 0 0.75", "internalization_gap": "<nil> -0.2 <nil>",
	} {
		var got []string
		for i := range report.Len() {
			if got = append(got, "<nil>"); report.Value(name, i) != nil {
				got[i] = fmt.Sprintf("%.4g", report.Value(name, i))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is %v, want %s", name, got, want)
		}
	}
}
