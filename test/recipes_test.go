//go:build recipes

package test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/pipelines"
)

// diagnostics has a metric that shows a recipe's own mechanism at work, and settings that reach it in few steps.
var diagnostics = map[string][2]string{
	"dapo": {"rewards/overlong/mean"}, "a-nsr": {"negative_weight"}, "bolt": {"effective_sample_size"}, "papo": {"polarity_tilt"},
	"opefo": {"polarity_tilt"}, "conspo": {"margin"}, "popo": {"similarity", "UPDATE_ARGS='--loss popo:width=16,momentum=0.5'"}, "expo": {"kl_coefficient"},
	"poise": {"probe_squared_error", "ADVANTAGE_ARGS='--estimator poise:bootstrap=1'"},
	"rank1": {"rank1_share", "UPDATE_ARGS='--procedure rank1:every=3 --save-every 1'"},
	"hora":  {"largest_group"}, "duet": {"frac_cut_off", "RULE=duet:group=12,max-tokens=6,spare=0.7"}, "lope": {"swapped_rows", "RULE=lope:group=4,more=4,words=2"}, "prefix-sampling": {"contrast_pairs"},
	"sgac": {"chosen_disagreement", "RULE=sgac:burst=2"}, "cipo": {"share_shown_correct"}, "imax": {"prefix_information"}, "fest": {"demonstration_weight"},
	"sort": {"repaired_groups"}, "rlrt": {"teacher_share"}, "opsd": {"loss", "GRPO=no"},
}

// The run is cut back to its second step, as a kill would leave it, and must end where it did before.
func TestEveryRecipeTrainsAndResumesExactly(t *testing.T) {
	for _, recipe := range pipelines.All() {
		if _, elsewhere := agentRecipes[recipe.Name]; elsewhere || slices.Contains([]string{"eval", "pass-rate", "opt-bench", "copd", "rlver-probe", "rubric-hacking"}, recipe.Name) {
			continue
		}
		t.Run(recipe.Name, func(t *testing.T) {
			s := newShell(t)
			s.addSolutions()
			run := cmp.Or(map[string]string{"opsd": "run/distill"}[recipe.Name], "run")
			command := "rlpipe run " + recipe.Name + " DATA=data.jsonl RUN=run STEPS=3 " + small + diagnostics[recipe.Name][1]
			if log := s.run(command).stderr; strings.Contains(log, "warning") {
				t.Error(log)
			}
			s.wantSameWeights(false, run+"/policy/000002", run+"/policy/000003")
			if name := diagnostics[recipe.Name][0]; name != "" {
				s.match(s.read("run/metrics.jsonl"), regexp.QuoteMeta(`"`+name+`":`)+`-?\d[^\n]*\n\z`)
			}
			s.run("cp -rL run/latest unbroken; rm -r " + run + "/checkpoint/000003; " + command)
			s.wantSameWeights(true, "run/latest", "unbroken")
		})
	}
}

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
