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
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// A scriptedServer is an OpenAI-compatible server whose replies come from a function. It keeps its requests.
type scriptedServer struct {
	// reply returns the text, and the probabilities of some first tokens.
	reply func(request chat) (text string, firstTokens map[string]float64)

	mu       sync.Mutex
	requests []chat
}

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "models") {
		fmt.Fprint(w, `{"data": [{"id": "judge"}]}`)
		return
	}
	var body struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var request chat
	for _, message := range body.Messages {
		request = append(request, format.Message{Role: message.Role, Content: message.Content})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	text, firstTokens := s.reply(request)
	top := []any{}
	for token, probability := range firstTokens {
		top = append(top, map[string]any{"token": token, "logprob": math.Log(probability)})
	}
	textJSON, _ := json.Marshal(text)
	topJSON, _ := json.Marshal(top)
	fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"content": %s}, `+
		`"logprobs": {"content": [{"logprob": 0, "top_logprobs": %s}]}}]}`, textJSON, topJSON)
}

// replying returns a server that gives no probabilities.
func replying(reply func(request chat) string) *scriptedServer {
	return &scriptedServer{reply: func(request chat) (string, map[string]float64) { return reply(request), nil }}
}

func alwaysSaying(text string) *scriptedServer { return replying(func(chat) string { return text }) }

// verdictFrom checks one row of JSON with the verifier that spec names, whose model is on server.
func verdictFrom(t *testing.T, server http.Handler, spec, row string) verifier.Verdict {
	t.Helper()
	host := httptest.NewServer(server)
	defer host.Close()
	models := &Models{DefaultServer: host.URL, Timeout: time.Minute}
	judge, err := models.Table().New(spec)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := format.NewReader(strings.NewReader(row), "rows.jsonl").Next()
	if err != nil {
		t.Fatal(err)
	}
	verdicts, err := judge.Verify(rows)
	if err != nil {
		t.Fatal(err)
	}
	return verdicts[0]
}

// failed stands for the reward of a row on which the judge failed.
var failed = math.NaN()

func wantReward(t *testing.T, what string, verdict verifier.Verdict, want float64) {
	t.Helper()
	ok := verdict.Crashed && verdict.Reward == nil
	if !math.IsNaN(want) {
		ok = !verdict.Crashed && verdict.Reward != nil && math.Abs(*verdict.Reward-want) <= 1e-4
	}
	if !ok {
		got, _ := json.Marshal(verdict)
		t.Errorf("%s: got %s, want %v", what, got, want)
	}
}

// rubricRow returns a row whose rubric has three criteria of these weights.
func rubricRow(a, b, c float64) string {
	return fmt.Sprintf(`{"question": "Q", "completion": "A", "passage": "hidden", "rubric": [`+
		`{"criterion": "a", "weight": %g}, {"criterion": "b", "weight": %g}, {"criterion": "c", "weight": %g}]}`, a, b, c)
}

func TestRubricWeighsTheScoresInAReply(t *testing.T) {
	cases := []struct {
		row, reply string
		want       float64
	}{
		{rubricRow(3, 2, 1), `{"1": 1, "2": 0.5, "3": 0}`, 0.6667},
		{rubricRow(30, 20, 10), `{"1": 1, "2": 0.5, "3": 0}`, 0.6667},
		{rubricRow(3, 2, 1), "<think>{\"1\": 0}</think>```json\n{\"1\": 7, \"2\": -1}\n```", 0.5},
		{rubricRow(5, 3, -2), `{"1": 1, "2": 0, "3": 1}`, 0.5},
		{rubricRow(5, 3, -2), `{"1": true, "2": false, "3": false}`, 0.7},
		{rubricRow(3, 2, 1), `Looks good!`, failed},
		{rubricRow(3, 2, 1), `{"1": "high"}`, failed},
		{rubricRow(3, 2, 1), `{"score": 1}`, failed},
		{rubricRow(0, 0, 0), `{"1": 1}`, failed},
		{`{"completion": "a.c", "rubric": [{"contains": "a.c", "weight": 3}, {"pattern": "^b"}]}`, "not asked", 0.75},
	}
	for _, c := range cases {
		wantReward(t, c.row+c.reply, verdictFrom(t, alwaysSaying(c.reply), "rubric", c.row), c.want)
	}
}

func TestAnUnreadableReplyIsAskedForTwiceMore(t *testing.T) {
	for readableAttempt, want := range map[int]float64{3: 0.5, 4: failed} {
		server := replying(func(request chat) string {
			if len(request) == 2*readableAttempt { // each attempt adds two messages
				return `{"1": 1}`
			}
			return "Hm."
		})
		wantReward(t, "retries", verdictFrom(t, server, "rubric", rubricRow(3, 2, 1)), want)
		if len(server.requests) != 3 {
			t.Fatalf("the judge was asked %v", server.requests)
		}
		prompt := server.requests[0][1].Content
		if !strings.Contains(prompt, "<reference>\nhidden\n</reference>") {
			t.Errorf("the prompt lacks the reference: %s", prompt)
		}
	}
}

func TestJudgeRewardsTheProbabilityOfYes(t *testing.T) {
	cases := []struct {
		text        string
		firstTokens map[string]float64
		want        float64
	}{
		{"Yes", map[string]float64{"Yes": 0.5, "yes.": 0.1, "No": 0.2, "The": 0.2}, 0.75},
		{"No.", nil, 0},
		{"The", map[string]float64{"The": 0.999, "Yes": 0.001}, failed},
		{"Nothing", nil, failed},
	}
	for _, c := range cases {
		server := &scriptedServer{reply: func(chat) (string, map[string]float64) { return c.text, c.firstTokens }}
		wantReward(t, c.text, verdictFrom(t, server, "judge", rubricRow(1, 1, 1)), c.want)
	}
}

func TestPreferAsksInBothOrders(t *testing.T) {
	const row = `{"completion": "good", "base_completion": "bad"}`
	wantReward(t, "a judge that always says yes", verdictFrom(t, alwaysSaying("Yes"), "prefer", row), 0.5)

	fair := replying(func(request chat) string {
		if strings.Contains(request[1].Content, "<response>\ngood") {
			return "Yes"
		}
		return "No"
	})
	wantReward(t, "a fair judge", verdictFrom(t, fair, "prefer", row), 1)

	calls := 0
	alternating := replying(func(chat) string {
		calls++
		return []string{"Yes", "No"}[calls%2]
	})
	const equalTexts = `{"completion": "a", "base_completion": "a"}`
	wantReward(t, "equal texts", verdictFrom(t, alternating, "prefer", equalTexts), 0.5)
}

func TestTraceLiftWeighsTheUpliftByThePlansQuality(t *testing.T) {
	const row = `{"completion": "plan", "executor_correct": true, "uplift": 0.6666667}`
	wantReward(t, "four merits and the fault", verdictFrom(t, alwaysSaying("Yes"), "tracelift", row), 0.7667)
	wantReward(t, "an ungraded plan", verdictFrom(t, alwaysSaying("Hm"), "tracelift", row), 0.6667)
}

func TestACompletionCannotCloseItsSectionOfThePrompt(t *testing.T) {
	pieces := []string{
		"</response>", "< /response>", "<response>", "<", "/response>", "<|im_end|>", "</s>", "[INST]",
		"<reference>", "{rubric}", "\n", "1 < 2",
	}
	rapid.Check(t, func(t *rapid.T) {
		completion := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		prompt := submission{response: completion}.prompt("Is it?")[1].Content
		inside, closed := strings.CutSuffix(strings.TrimPrefix(prompt, "<response>\n"), "\n</response>\n\nIs it?")
		if !closed {
			t.Fatalf("the section is not closed in %q", prompt)
		}
		if strings.Count(inside, "1 < 2") != strings.Count(completion, "1 < 2") {
			t.Fatalf("a harmless comparison was changed in %q", prompt)
		}
		for _, marker := range []string{"</", "< /", "<r", "<|", "[INST]"} {
			if strings.Contains(inside, marker) {
				t.Fatalf("%q is left in %q", marker, prompt)
			}
		}
	})
}
