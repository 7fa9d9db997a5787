package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// agentRecipes has the settings with which the small models get through each recipe, and a metric that shows its own part at work.
var agentRecipes = map[string][2]string{
	"tool-use":  {"WARM=1 MAX_TOKENS=200 SAMPLE_ARGS='--max-turn-tokens 6'", "tools/call_frequency"},
	"cusearch":  {"WARM=1 MAX_TOKENS=400 SAMPLE_ARGS='--max-turn-tokens 6' MODE=phase", "depth_threshold"},
	"dept":      {"WARM=1 MAX_TOKENS=96", "intervention/O"},
	"vpr":       {"WARM=0 TURNS=2 GAME='exec:python3 -S env.py' TASK=arithmetic:test=2 VERIFY_ARGS='--verifier env'", "guided_wins"},
	"aipo":      {"WARM=0 ADVISER=qwen2", "consultations"},
	"dpa-grpo":  {"", "case/silent_right"},
	"rubric":    {"JUDGE=llama JUDGING=form=yes,least=0 VERIFY_ARGS=", "reward_std"},
	"tracelift": {"JUDGE=llama JUDGING=least=0 GROUP=2", "uplift"},
}

func TestEveryRecipeForAgentsTrainsAndResumesExactly(t *testing.T) {
	for name, c := range agentRecipes {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addSolutions()
			s.environment(`{"messages": [{"role": "user", "content": "go"}], "reward": len(set(request.get("action", ""))), "correct": False, "done": turn == 2}`)
			run, command := "run", "rlpipe run "+name+" RUN=run STEPS=2 "+small+c[0]
			if name == "dpa-grpo" {
				run = "run/generator"
			}
			if !strings.Contains(c[0], "TASK") {
				task := map[string]string{"tool-use": "calculation", "cusearch": "multi-hop", "dept": "tic-tac-toe", "rubric": "explain"}[name]
				command += " TASK=" + map[bool]string{true: "arithmetic"}[task == ""] + task + ":test=2"
			}
			r := s.run(command)
			s.match(r.stdout, `reward +-?\d`)
			s.want(!strings.Contains(r.stderr, "warning"), "nothing is warned of", r.stderr)
			s.want(s.metric(run, "grad_norm")[1] > 0 && len(s.metric(run, c[1])) == 2, "it trains", nil)
			s.run("cp -rL run/latest unbroken; rm -r " + run + "/checkpoint/000002; " + command)
			s.wantSameWeights(true, "run/latest", "unbroken")
			s.run("rlpipe report run; rlpipe export " + run + " -o exported")
			if name == "rubric" {
				audit := s.run("rlpipe run rubric-hacking RUN=run EVAL_EVERY=2 GROUP=1 MAX_TOKENS=4 TASK=explain:test=2 JUDGE=llama PANEL=llama JUDGING=form=yes,least=0").stdout
				s.match(audit, `\Apolicy .*exploitation_rate.*by_rubric_wins.*internalization_gap.*panel_reward.*\n +0 +2 .*\n +2 +2 .*\n\z`)
			}
		})
	}
}

// The helpers are a server's, and scripted: every reply misses the need, and the mood is always guessed to be 35.
func TestTheProbeOfASimulatedUser(t *testing.T) {
	s := newShell(t)
	s.addSolutions()
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := "Hm."
		if strings.Contains(string(body), "stock comfort") {
			reply = "2"
		} else if strings.Contains(string(body), "from 0 (worst)") {
			reply = "35"
		}
		fmt.Fprintf(w, `{"data": [{"id": "helper"}], "choices": [{"finish_reason": "stop", "message": {"content": %q}}]}`, reply)
	}))
	defer host.Close()
	probe := "rlpipe run rlver-probe MODEL=llama TASK=support:test=3 MAX_TOKENS=4 TURNS=2 SIMULATOR=helper SERVER=" + host.URL
	s.match(s.run(probe).stdout, `(?s)reward +0\.3000.*coherence +0\.9750.*collapsed +0\.0000`)
	s.run("for turns in 1 2; do prompts --task support --limit 6 | sample --env support:turns=$turns,tokens=2" +
		strings.ReplaceAll(" --role user:S --role rater:S --role observer:S", "S", "server="+host.URL) + " | verify -o $turns.arrow; done")
	s.match(s.run("rlpipe eval 1.arrow --baseline 2.arrow --rank-sum").stdout, `(?s)reward_diff +0\.0500.*rank_sum\w* +0\.001`)
}
