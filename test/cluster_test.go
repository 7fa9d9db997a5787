package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rlpipe/rlpipe/pipelines"
)

func TestShardsGiveTheResultOfOneProcess(t *testing.T) {
	s := newShell(t)
	s.run(in("one", pipe(ask(3), middle, learn)))
	s.run(in("three", pipe(ask(3), "rlpipe spread 3 '"+pipe(draw, score, "score")+"'", "advantage", learn))) // one has no group
	s.wantSameWeights(true, "one/latest", "three/latest")
	s.run(in("pipes", "mkfifo a b in; "+pipe(draw+" --shard 0/2 <in", score+" >a & ")+pipe(ask(3), "tee in", draw+" --shard 1/2", score+" --format jsonl >b & ")+
		pipe("rlpipe cat --merge b a", "advantage", learn)+"; wait"))
	s.wantSameWeights(true, "one/latest", "pipes/latest")

	s.run("prompts data.jsonl -o p.arrow; for i in 0 1; do " + draw + " p.arrow --shard $i/2 -o $i.parquet; done")
	if whole, merged := s.run(draw+" p.arrow --format jsonl").stdout, s.run("rlpipe cat --merge 0.parquet 1.parquet --format jsonl").stdout; whole != merged {
		t.Errorf("merged:\n%s\nwant:\n%s", merged, whole)
	}
	s.fails("rlpipe cat --merge 0.parquet 1.parquet 1.parquet", "one of 2 shards, and there are 3 inputs")
	s.fails(pipe(ask(2)+" --quiet", draw+" --quiet --shard 0/2 --policy base", score, "advantage")+" || exit 1", "one shard's; join the shards with rlpipe cat --merge")
	failing := `'[[ $RLPIPE_SHARD == 0/2 ]] || exit 3; ` + draw + ` --quiet'`
	s.match(s.start(in("new", pipe(ask(3), "rlpipe spread 2 "+failing, score, "advantage", learn)))().stderr, "rlpipe spread: .*shard")
}

func TestRecipesTakeSamplers(t *testing.T) {
	for _, recipe := range pipelines.All() {
		if _, samples := recipe.Spread(2); samples == slices.Contains([]string{"sft", "rubric-hacking", "dept", "dpa-grpo", "tracelift"}, recipe.Name) {
			t.Errorf("%s is spread: %v", recipe.Name, samples)
		}
	}
	s := newShell(t)
	const settings = " DATA=data.jsonl STEPS=2 " + small + `PROMPTS_ARGS='--lag 1' SAMPLE_ARGS="--stop '\$(it is)'"`
	s.run("rlpipe run dapo RUN=one" + settings + "; rlpipe run dapo --samplers 2 RUN=two" + settings)
	s.wantSameWeights(true, "one/latest", "two/latest")
	s.environment(`{"observation": "go", "reward": len(set(request.get("action", ""))), "done": turn == 2}`)
	const game = " DATA=data.jsonl STEPS=1 WARM=0 GAME='exec:python3 -S env.py' " + small
	s.run("rlpipe run vpr RUN=whole" + game + "; rlpipe run vpr --samplers 2 RUN=spread" + game)
	s.wantSameWeights(true, "whole/latest", "spread/latest")
	s.match(s.start("rlpipe run dapo --samplers 2 RUN=two"+settings+" STEPS=3 GROUP=5")().stderr, `sample -n 6 \(now 5\)`)
}

func TestALagBringsTheImportanceCorrection(t *testing.T) {
	s := newShell(t)
	for run, flags := range map[string]string{"auto": "", "none": " --importance none", "sft": " --loss sft"} {
		s.run(in(run, pipe(ask(3)+" --lag 1", middle, learn+flags)))
		if corrected := strings.Count(s.read(run+"/metrics.jsonl"), "importance_sampling_ratio"); corrected != map[string]int{"auto": 2}[run] {
			t.Errorf("%s corrects %d steps", run, corrected)
		}
	}
	s.wantSameWeights(true, "auto/policy/000001", "none/policy/000001")
	s.wantSameWeights(false, "auto/policy/000002", "none/policy/000002")
}

func TestAChangeIsNamedAndRefusedUnlessItIsAllowed(t *testing.T) {
	s := newShell(t)
	loop := in("run", pipe(ask(9), middle, learn))
	s.run(strings.Replace(loop, "--steps 9", "--steps 1", 1) + "; mkdir saved; cp -r llama data.jsonl reward.py saved")
	before := s.contents()
	for script, want := range map[string]string{
		`sed -i 's/"answer": "3"/"answer": "4"/' data.jsonl; ` + loop: `prompts data of 6 rows with the fingerprint \w+ \(now of 6 rows`,
		"echo '# new' >>reward.py; " + loop:                           `verify code reward.py with the fingerprint \w+ \(now`,
		"printf xx | dd of=llama/model.safetensors conv=notrunc bs=1 seek=$(($(wc -c <llama/model.safetensors) - 4)) status=none; " + loop:       `the base model's files of fingerprint \w+ \(now`,
		strings.NewReplacer("--batch 2", "--batch 3 --lag 1", "-n 4", "-n 4 --top-k 5", "advantage", "advantage --estimator rloo").Replace(loop): `advantage --estimator grpo:\S+ \(now rloo.*, prompts --batch 2 \(now 3\), prompts --lag 0 \(now 1\), sample --top-k 0 \(now 5\); .* --allow-changes`,
	} {
		r := s.start(script)()
		if s.match(r.stderr, "update: cannot resume run run: .*"+want); r.status != 1 || s.contents() != before {
			t.Errorf("status %d, or the run changed", r.status)
		}
		s.run("cp -r saved/* .")
	}
	r := s.run("mv llama moved; rlpipe run grpo DATA=data.jsonl RUN=run STEPS=3 " + small + "MODEL=moved ALLOW_CHANGES=yes")
	s.match(r.stderr, "goes on although its base model is .*llama, not .*moved; it was trained with --aggregate")
	s.match(s.read("run/run.json"), `"changes": \[\s+{\s+"step": 1,`)
	s.wantOnPolicy("run")
}

func TestEvaluationDuringTrainingKeepsTheBest(t *testing.T) {
	s := newShell(t)
	const recipe = "rlpipe run grpo DATA=data.jsonl RUN=run EVAL_DATA=data.jsonl EVAL_EVERY=2 STEPS=7 " + small +
		"UPDATE_ARGS='--keep-last 1' EVAL_ARGS='--best reward --by answer' "
	s.match(s.run(recipe).stdout, `\Apolicy +metric +value.*\n +0 +reward `)
	best, highest := 0, -1.0
	for _, version := range []int{2, 4, 6, 7} {
		if value := decode[struct{ Value float64 }](s, s.read(fmt.Sprintf("run/eval/%06d.jsonl", version)))[0].Value; value > highest {
			best, highest = version, value
		}
	}
	again := pipe("prompts data.jsonl", "sample --run run --policy best --temperature 0 --max-tokens 6", score, "rlpipe eval --format jsonl")
	if got := decode[struct{ Value float64 }](s, s.run(again).stdout)[0].Value; got != highest || s.run("readlink run/best").stdout != fmt.Sprintf("policy/%06d\n", best) {
		t.Errorf("the best policy has %g, and should be %d with %g", got, best, highest)
	}
	// An evaluation that was cut off is made up for, even in a finished run.
	logged := s.read("run/eval/000007.jsonl")
	if s.run("rm run/eval/000007.jsonl; " + recipe); s.read("run/eval/000007.jsonl") != logged {
		t.Error("the evaluation differs")
	}

	r := s.start(in("other", pipe(ask(2), middle, learn+" --eval-every 1 --eval '((RLPIPE_POLICY != 1))'")))()
	s.match(r.stderr, `(?s)warning: --eval failed for policy 1.*step 2/2.*update: --eval failed for policy 1`)
}

func TestRepeatedSignalsStillLetUpdateSave(t *testing.T) {
	s := newShell(t)
	wait := s.start(in("run", pipe(ask(1000000), middle, recordPID(learn+" --save-every 1000000"))))
	s.signalWhenExists("run/policy/000002", syscall.SIGUSR1, syscall.SIGTERM)
	if r := wait(); r.status != 75 {
		t.Errorf("status %d:\n%s", r.status, r.stderr)
	}
}

func TestASecondUpdateIsRefused(t *testing.T) {
	s := newShell(t)
	s.run(in("whole", pipe(ask(3), middle, learn)))
	wait := s.start(in("run", pipe(ask(3)+" --format jsonl", "{ sed -u 2q; until [ -e go ]; do sleep 0.05; done; cat; }", middle, learn)))
	s.until("the first step", func() bool { return s.exists("run/checkpoint/000001") })
	s.match(s.start(in("run", pipe(ask(3), middle, learn)))().stderr, `update: run run: another update is training it \(process \d+ on `)
	s.write("go")
	wait()
	s.wantSameWeights(true, "whole/latest", "run/latest")
}

func TestDamageIsNamedAndLosesNothingThatIsSound(t *testing.T) {
	s := newShell(t)
	loop := func(steps int) string {
		return in("run", pipe(ask(steps)+" --quiet", draw+" --quiet", score, "advantage", learn+" --quiet"))
	}
	s.run(loop(3) + "; cp -rL run/latest whole; cp run/run.json .")
	s.match(s.run("truncate -s 99 run/checkpoint/000003/optimizer.safetensors; "+loop(3)).stderr, "checkpoint 3 is damaged: .*optimizer.safetensors has 99 bytes")
	s.wantSameWeights(true, "whole", "run/latest")
	s.wantSteps("run", 3)
	for damage, want := range map[string]string{
		"echo '{' >run/run.json": "run.json is damaged", "cp run.json run; truncate -s 9 run/checkpoint/*/optimizer.safetensors": "checkpoint 2 is damaged",
	} {
		s.run(damage)
		before := s.contents()
		r := s.start(loop(4))()
		if s.match(r.stderr, want); r.status != 1 || s.contents() != before {
			t.Errorf("after %s: status %d, or the run changed", damage, r.status)
		}
	}
}

// A small tmpfs in a namespace of its own really fills up, and is read-only even to root.
func TestAFullOrReadOnlyDisk(t *testing.T) {
	s := newShell(t)
	if s.start("mkdir disk; unshare -rm mount -t tmpfs tmpfs disk")().status != 0 {
		t.Skip("this user cannot mount a tmpfs in a namespace")
	}
	loop := pipe(ask(8), middle, learn)
	s.run(in("whole", loop))
	s.write("script", "export RLPIPE_RUN=disk/run", "mount -t tmpfs -o size=$(($(du -sk whole | cut -f1) * 3 / 4))k tmpfs disk",
		"! "+loop, "! "+loop, "mount -o remount,ro,size=64m disk", "! "+loop, "mount -o remount,rw disk", loop, "cp -r disk/run run")
	s.match(s.run("unshare -rm bash -e -o pipefail script").stderr,
		`(?s)update: saving step \d in run disk/run: .*no space left on device; the same command resumes.*prompts: run disk/run: .*read-only file system.*resuming run disk/run at step [1-7]`)
	s.wantSteps("run", 8)
	s.wantSameWeights(true, "whole/latest", "run/latest")
}
