//go:build recipes

package test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/recipe"
)

// A recipeCase says how to test one recipe on the small model. Every field may be empty.
type recipeCase struct {
	metric   string // shows the recipe's own mechanism at work
	settings string // reach that mechanism in few steps
	run      string // holds the last checkpoint, if that is not RUN itself
}

// singleTurnRecipes has an entry only for those that need one.
var singleTurnRecipes = map[string]recipeCase{
	"a-nsr":           {metric: "negative_weight"},
	"bolt":            {metric: "effective_sample_size"},
	"cipo":            {metric: "share_shown_correct"},
	"conspo":          {metric: "margin"},
	"dapo":            {metric: "rewards/overlong/mean"},
	"duet":            {metric: "frac_cut_off", settings: "RULE=duet:group=12,max-tokens=6,spare=0.7"},
	"expo":            {metric: "kl_coefficient"},
	"fest":            {metric: "demonstration_weight"},
	"hora":            {metric: "largest_group"},
	"imax":            {metric: "prefix_information"},
	"lope":            {metric: "swapped_rows", settings: "RULE=lope:group=4,more=4,words=2"},
	"opefo":           {metric: "polarity_tilt"},
	"opsd":            {metric: "loss", settings: "GRPO=no", run: "run/distill"},
	"papo":            {metric: "polarity_tilt"},
	"poise":           {metric: "probe_squared_error", settings: "ADVANTAGE_ARGS='--estimator poise:bootstrap=1'"},
	"popo":            {metric: "similarity", settings: "UPDATE_ARGS='--loss popo:width=16,momentum=0.5'"},
	"ppo":             {metric: "critic/grad_norm"},
	"prefix-sampling": {metric: "contrast_pairs"},
	"rank1":           {metric: "rank1_share", settings: "UPDATE_ARGS='--procedure rank1:every=3 --save-every 1'"},
	"rlrt":            {metric: "teacher_share"},
	"sgac":            {metric: "chosen_disagreement", settings: "RULE=sgac:burst=2"},
	"sort":            {metric: "repaired_groups"},
}

var agentRecipes = map[string]recipeCase{
	"aipo":     {metric: "consultations", settings: "TASK=arithmetic:test=2 WARM=0 ADVISER=qwen2"},
	"dept":     {metric: "intervention/O", settings: "TASK=tic-tac-toe:test=2 WARM=1 MAX_TOKENS=96"},
	"dpa-grpo": {metric: "case/silent_right", settings: "TASK=arithmetic:test=2", run: "run/generator"},
	"cusearch": {
		metric:   "depth_threshold",
		settings: "TASK=multi-hop:test=2 WARM=1 MAX_TOKENS=400 SAMPLE_ARGS='--max-turn-tokens 6' MODE=phase",
	},
	"rubric": {
		metric:   "reward_std",
		settings: "TASK=explain:test=2 JUDGE=llama JUDGING=form=yes,least=0 VERIFY_ARGS=",
	},
	"tool-use": {
		metric:   "tools/call_frequency",
		settings: "TASK=calculation:test=2 WARM=1 MAX_TOKENS=200 SAMPLE_ARGS='--max-turn-tokens 6'",
	},
	"tracelift": {
		metric:   "uplift",
		settings: "TASK=arithmetic:test=2 JUDGE=llama JUDGING=least=0 GROUP=2",
	},
	"vpr": {
		metric:   "guided_wins",
		settings: "TASK=arithmetic:test=2 WARM=0 TURNS=2 GAME='exec:python3 -S env.py' VERIFY_ARGS='--verifier env'",
	},
}

// recipesWithOwnTests train nothing, or cannot train on the tests' data.
var recipesWithOwnTests = []string{"eval", "pass-rate", "opt-bench", "copd", "rlver-probe", "rubric-hacking"}

// wantExactResume removes the last checkpoint, as if the run had been killed before it, and runs the command again.
// The run must end with the weights that it had.
func (s shell) wantExactResume(command, run string, steps int) {
	s.Helper()
	s.run(fmt.Sprintf("cp -rL run/latest unbroken; rm -r %s/checkpoint/%06d", run, steps))
	s.run(command)
	s.wantSameWeights(true, "run/latest", "unbroken")
}

func TestEveryRecipeTrainsAndResumesExactly(t *testing.T) {
	for _, name := range recipe.Names() {
		_, isForAgents := agentRecipes[name]
		if isForAgents || slices.Contains(recipesWithOwnTests, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addSolutions()
			c := singleTurnRecipes[name]
			run := cmp.Or(c.run, "run")
			command := "rlpipe run " + name + " DATA=data.jsonl RUN=run STEPS=3 " + small + c.settings

			log := s.run(command).stderr
			s.want(!strings.Contains(log, "warning"), "nothing is warned of", log)
			s.wantSameWeights(false, run+"/policy/000002", run+"/policy/000003")
			if c.metric != "" {
				inLastLine := regexp.QuoteMeta(`"`+c.metric+`":`) + `-?\d[^\n]*\n\z`
				s.match(s.read("run/metrics.jsonl"), inLastLine)
			}
			s.wantExactResume(command, run, 3)
		})
	}
}

func TestEveryRecipeForAgentsTrainsAndResumesExactly(t *testing.T) {
	for name, c := range agentRecipes {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.addSolutions()
			s.environment(`{"messages": [{"role": "user", "content": "go"}], ` +
				`"reward": len(set(request.get("action", ""))), "correct": False, "done": turn == 2}`)
			run := cmp.Or(c.run, "run")
			command := "rlpipe run " + name + " RUN=run STEPS=2 " + small + c.settings

			r := s.run(command)
			s.match(r.stdout, `reward +-?\d`)
			s.want(!strings.Contains(r.stderr, "warning"), "nothing is warned of", r.stderr)
			s.want(s.metric(run, "grad_norm")[1] > 0, "it trains", nil)
			s.want(len(s.metric(run, c.metric)) == 2, "each step has the recipe's own metric", nil)
			s.wantExactResume(command, run, 2)
			s.run("rlpipe report run; rlpipe export " + run + " -o exported")
			if name == "rubric" {
				s.wantAuditOfRubricRun()
			}
		})
	}
}

// wantAuditOfRubricRun checks that rubric-hacking reports on the base model and on policy 2.
func (s shell) wantAuditOfRubricRun() {
	s.Helper()
	const command = "rlpipe run rubric-hacking RUN=run EVAL_EVERY=2 GROUP=1 MAX_TOKENS=4 TASK=explain:test=2 " +
		"JUDGE=llama PANEL=llama JUDGING=form=yes,least=0"
	const header = `\Apolicy .*exploitation_rate.*by_rubric_wins.*internalization_gap.*panel_reward.*\n`
	s.match(s.run(command).stdout, header+` +0 +2 .*\n +2 +2 .*\n\z`)
}
