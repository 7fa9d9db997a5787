package test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

type teacherGolden struct {
	Alpha, Loss float64
	Moved       []float64
}

func TestDistillationAndSoftPrefixesMatchPyTorch(t *testing.T) {
	s := newShell(t)
	text, err := os.ReadFile("../testdata/goldens/teachers.json")
	s.check(err)
	golden := decode[struct {
		Rows      json.RawMessage
		Distilled []teacherGolden
		Tuned     teacherGolden
	}](s, string(text))[0]
	s.writeExactly("rows.json", string(golden.Rows))
	compare := func(model, script string, want teacherGolden) {
		s.run("rm -rf run; export RLPIPE_DTYPE=f32 RLPIPE_MODEL=" + model + "; " + script + " --run run --optimizer sgd --lr 1 --max-grad-norm 0 --max-batch-tokens 100")
		moved := s.allWeights("run/latest")
		for i, before := range s.allWeights(model) {
			moved[i] -= before
		}
		off, loss := mt.Distance(mt.Sketch(moved), want.Moved), s.metric("run", "loss")[0]
		t.Logf("%s: off by %.1e of its size", script, off)
		s.want(off < 1e-3 && math.Abs(loss/want.Loss-1) < 1e-3, script+" is as in PyTorch", []float64{off, loss, want.Loss})
	}
	for i, want := range golden.Distilled {
		compare("qwen2", fmt.Sprint("export ", kernels([]string{"auto", "none", "auto"}[i]),
			"; score rows.json --feature top:k=12 | score --as teacher --model llama --feature top:of=policy | update --lora-rank 0 --loss distill:alpha=", want.Alpha), want)
	}
	compare("llama-soft", "update rows.json --loss sft", golden.Tuned)
}

func TestFESTRaisesTheDemonstrationAboveItsRollouts(t *testing.T) {
	for _, form := range []string{"grpo", "dpo"} {
		t.Run(form, func(t *testing.T) {
			s := newShell(t)
			s.write("few.jsonl", `{"question": "say 9", "answer": "9", "solution": "it is 9"}`)
			rows := s.recipe("fest", "False", "STEPS=3 GROUP=2 DEMOS=few.jsonl FORM="+form)
			s.want(count(rows, func(r rollout) bool { return r.Demonstration && r.Completion == "it is 9" }) == 3, "each step has the demonstration", rows)
			weights := s.metric("run", "demonstration_weight")
			s.want(math.Abs(weights[0]-0.5) < 1e-4 && weights[2] < 0.4, "the weight falls from a half as it is learned", weights)
		})
	}
}

func TestSORTRepairsOnlyTheGroupThatFailed(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("sort", "a == 1", "GROUP=2")
	repair := rows[2]
	s.want(len(rows) == 5 && repair.Demonstration && repair.Completion == "it is 0" && count(rows, func(r rollout) bool { return r.Teacher != nil }) == 1, "the failed group has a repair row", rows)
	s.write("planned.jsonl", `{"messages": [{"role": "user", "content": "say 0\n\nFollow this plan:\nit is ?"}], "completion": "it is 0"}`)
	planned := decode[rollout](s, s.run("score planned.jsonl --as teacher --format jsonl").stdout)[0]
	s.want(mt.MaxGap(repair.Teacher, planned.Teacher) < 1e-4, "its teacher saw the plan", repair)
	s.want(s.metric("run", "trained_rows")[0] == 1 && s.metric("run", "grad_norm")[0] > 0, "it alone is trained on", nil)
	s.fails(`echo '{"question": "a", "answer": "1"}' | prompts --quiet | rounds sort 'sample | verify'`, "no demonstration")
}

func TestRLRTWeighsCorrectRowsByWhatTheTeacherDidNotExpect(t *testing.T) {
	s := newShell(t)
	for _, r := range s.recipe("rlrt", "i < 2", "GROUP=4") {
		s.want(*r.Correct == (r.Teacher != nil) && len(r.Teacher) == len(r.TokenAdvantages), "only correct rows are taught", r)
		for at, advantage := range r.TokenAdvantages {
			want := r.Advantage * (0.5 + 0.5*min(1.5, max(0.5, math.Exp(r.Logprobs[at]-r.Teacher[at]))))
			s.want(math.Abs(advantage-want) < 1e-5 && r.Logprobs[at] != r.Teacher[at], "each token has its own weight", r)
		}
	}
}

func TestMOPDsTeacherIsTheMovingAverageShownThePeers(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("mopd", "i == 0", "STEPS=2 BATCH=1 GROUP=2")
	// B starts at 0, so a twentieth of it is in the average.
	policy, average := s.allWeights("run/policy/000001"), s.allWeights("run/policy/000001/ema")
	last := len(policy) - 1
	s.want(policy[last] != 0 && math.Abs(float64(average[last]/policy[last])-0.05) < 1e-5, "the average follows the policy", average[last])
	row, err := json.Marshal(map[string]any{"tokens": rows[3].Tokens, "messages": []any{map[string]string{
		"role": "user", "content": "say 1\n\nA correct solution:\n" + rows[2].Completion + "\n\nNow solve the problem correctly.",
	}}})
	s.check(err)
	s.write("shown.jsonl", string(row))
	shown := decode[rollout](s, s.run("score shown.jsonl --as teacher --model run/policy/000001/ema --format jsonl").stdout)[0]
	s.want(mt.MaxGap(rows[3].Teacher, shown.Teacher) < 1e-4, "the average saw the row's peer", rows[3])
	s.run(in("plain", pipe(ask(1), middle, learn)))
	s.fails("score shown.jsonl --run plain --ema --quiet", "update --ema keeps one")
}

func TestMOPDCanLeaveOutTheFailures(t *testing.T) {
	for peers, taught := range map[string]int{"both": 2, "correct": 1} {
		t.Run(peers, func(t *testing.T) {
			s := newShell(t)
			rows := s.recipe("mopd", "i == 0", "BATCH=1 GROUP=2 PEERS="+peers)
			s.want(rows[1].Teacher != nil && count(rows, func(r rollout) bool { return r.Teacher != nil }) == taught, "a row is taught if it has a peer to show", rows)
		})
	}
}

func TestOPSDDistilsOnlyCorrectRowsFromTheFrozenResultOfGRPO(t *testing.T) {
	s := newShell(t)
	rows := s.recipe("opsd", "i == 0 and a < 2", "STEPS=2 GROUP=2")
	for _, r := range rows[:8] {
		s.want(*r.Correct == (r.Teacher != nil), "the correct rows are taught", r)
	}
	s.wantSameWeights(false, "run/grpo/latest", "run/distill/policy/000001")
	s.wantSameWeights(true, "run/distill/policy/000001", "run/latest") // the second step has no correct row
	s.match(s.read("run/distill/run.json"), `"adapter": ".*/grpo/policy/000002"`)
	notes := s.run("rlpipe run opsd GRPO=no RUN=again DATA=data.jsonl STEPS=1 ROWS=all " + small + " MODEL=run/grpo").stderr
	s.want(len(regexp.MustCompile(`score: loaded .* with the adapter \S+/grpo/policy/000002`).FindAllString(notes, -1)) == 2, "the student and the teacher both have GRPO's adapter", notes)

	s.run(in("same", pipe(ask(1), draw, "score --feature top:k=5", "score --as teacher --policy base --feature top:of=policy", "update --loss distill:alpha=1")))
	s.want(math.Abs(s.metric("same", "loss")[0]) < 1e-6, "with no context the first loss is 0", s.metric("same", "loss"))
	s.fails(pipe(ask(1)+" --quiet", draw+" --quiet", "update --quiet --run none --loss distill"), "score --as teacher --feature top adds it")
}

func TestCoPDExchangesAndEndsInTheMean(t *testing.T) {
	s := newShell(t)
	s.run("head -3 data.jsonl >a.jsonl; tail -3 data.jsonl >b.jsonl")
	const command = "rlpipe run copd DOMAINS='a.jsonl b.jsonl' EVAL_DATA=data.jsonl RUN=run STEPS=3 CYCLES=1 " + small
	s.match(s.run(command).stdout, `(?s)reward.*prompts_trained_on +5\b`) // the last line of the data is blank
	for _, r := range decode[rollout](s, s.run("rlpipe cat run/1-branch0-from1/rollouts/000000.parquet --format jsonl").stdout) {
		s.want(r.Answer >= "3" && math.Abs(r.TokenAdvantages[0]-(r.Teacher[0]-r.Logprobs[0])) < 0.03 && r.TokenAdvantages[0] != 0, "a branch learns on the other's prompts", r)
	}
	overlap := s.metric("run/1-branch0-from1", "top_overlap")[0]
	s.want(overlap > 0.1 && overlap < 1, "the branches overlap in part", overlap)

	s.run("rlpipe export run/1-branch0-from1 -o first; rlpipe export run/1-branch1-from0 -o second; rlpipe export run/1-branch{0-from1,1-from0} -o both")
	s.run("rlpipe export run/1-branch0-from1{,} -o twice; " + `echo '{"prompt": "a", "completion": "b", "advantage": 0}' | update --model run/latest --run merged --lora-rank 0`)
	s.wantSameWeights(true, "first", "twice")
	mean := s.allWeights("first")
	for i, value := range s.allWeights("second") {
		mean[i] = (mean[i] + value) / 2
	}
	s.want(mt.MaxGap(s.allWeights("both"), mean) < 1e-6 && mt.MaxGap(s.allWeights("merged/latest"), mean) < 1e-6, "both forms are the mean", nil)

	s.run("rlpipe export run -o result")
	s.wantSameWeights(true, "result", "both")
	s.wantRefusal(command+"STEPS=6", "raise STEPS and CYCLES in proportion")

	s.run("cp -rL run/latest unbroken; rm -r run/mean-1 run/1-branch1-from0/checkpoint/000002; " + command)
	s.wantSameWeights(true, "run/latest", "unbroken")
}

func TestATeacherWithAnotherTokenizerIsRefused(t *testing.T) {
	s := newShell(t)
	s.run(`cp -r llama other; sed -i -E 's/"a":/"#A":/; s/"b":/"a":/; s/"#A":/"b":/' other/tokenizer.json`)
	s.fails(`echo '{"prompt": "x", "completion": "aba"}' | score --quiet | score --quiet --as teacher --model other`, "another tokenizer")
}
