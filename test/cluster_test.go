package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestShardsTrainTheWeightsOfOneProcess(t *testing.T) {
	s := newShell(t)
	s.run(in("one", pipe(ask(3), middle, learn)))

	// A step has two groups, so one of the three shards gets none.
	spread := "rlpipe spread 3 '" + pipe(draw, score, "score") + "'"
	s.run(in("three", pipe(ask(3), spread, "advantage", learn)))
	s.wantSameWeights(true, "one/latest", "three/latest")

	// By hand, the shards may go through named pipes, in any order and in different formats.
	firstShard := pipe(draw+" --shard 0/2 <in", score+" >a")
	secondShard := pipe(ask(3), "tee in", draw+" --shard 1/2", score+" --format jsonl >b")
	trainer := pipe("rlpipe cat --merge b a", "advantage", learn)
	s.run(in("pipes", "mkfifo a b in; "+firstShard+" & "+secondShard+" & "+trainer+"; wait"))
	s.wantSameWeights(true, "one/latest", "pipes/latest")
}

func TestShardsInFilesMergeIntoTheRowsOfOneProcess(t *testing.T) {
	s := newShell(t)
	s.run("prompts data.jsonl -o p.arrow; for i in 0 1; do " + draw + " p.arrow --shard $i/2 -o $i.parquet; done")
	whole := s.run(draw + " p.arrow --format jsonl").stdout
	merged := s.run("rlpipe cat --merge 0.parquet 1.parquet --format jsonl").stdout
	if merged != whole {
		t.Errorf("merged:\n%s\nwant:\n%s", merged, whole)
	}
	s.fails("rlpipe cat --merge 0.parquet 1.parquet 1.parquet", "one of 2 shards, and there are 3 inputs")
}

func TestAMissingShardIsAnError(t *testing.T) {
	s := newShell(t)
	unmerged := pipe(ask(2)+" --quiet", draw+" --quiet --shard 0/2 --policy base", score, "advantage")
	s.fails(unmerged+" || exit 1", "one shard's; join the shards with rlpipe cat --merge")

	secondFails := `rlpipe spread 2 '[[ $RLPIPE_SHARD == 0/2 ]] || exit 3; ` + draw + ` --quiet'`
	r := s.start(in("run", pipe(ask(3), secondFails, score, "advantage", learn)))()
	s.match(r.stderr, "rlpipe spread: .*shard")
}

func TestRecipesTakeSamplers(t *testing.T) {
	s := newShell(t)
	// The stop text passes through the shells of both rounds and spread, and neither may run it.
	const dapo = "rlpipe run dapo DATA=data.jsonl STEPS=2 " + small +
		`PROMPTS_ARGS='--lag 1' SAMPLE_ARGS="--stop '\$(it is)'" `
	s.run(dapo + "RUN=one")
	s.run(dapo + "RUN=two --samplers 2")
	s.wantSameWeights(true, "one/latest", "two/latest")

	// The flags of a sharded stage are still compared with the run.
	s.match(s.start(dapo+"RUN=two --samplers 2 STEPS=3 GROUP=5")().stderr, `sample -n 6 \(now 5\)`)

	s.environment(`{"observation": "go", "reward": len(set(request.get("action", ""))), "done": turn == 2}`)
	const vpr = "rlpipe run vpr DATA=data.jsonl STEPS=1 WARM=0 GAME='exec:python3 -S env.py' " + small
	s.run(vpr + "RUN=whole")
	s.run(vpr + "RUN=spread --samplers 2")
	s.wantSameWeights(true, "whole/latest", "spread/latest")
}

func TestALagBringsTheImportanceCorrection(t *testing.T) {
	s := newShell(t)
	// The first of the three steps is sampled from the current weights, so it needs no correction.
	for _, c := range []struct {
		run, flags     string
		correctedSteps int
	}{
		{run: "auto", correctedSteps: 2},
		{run: "none", flags: " --importance none"},
		{run: "sft", flags: " --loss sft"},
	} {
		s.run(in(c.run, pipe(ask(3)+" --lag 1", middle, learn+c.flags)))
		corrected := strings.Count(s.read(c.run+"/metrics.jsonl"), "importance_sampling_ratio")
		if corrected != c.correctedSteps {
			t.Errorf("%s corrects %d steps, want %d", c.run, corrected, c.correctedSteps)
		}
	}
	s.wantSameWeights(true, "auto/policy/000001", "none/policy/000001")
	s.wantSameWeights(false, "auto/policy/000002", "none/policy/000002")
}

func TestAChangeIsNamedAndRefusedUnlessItIsAllowed(t *testing.T) {
	s := newShell(t)
	s.run(in("run", pipe(ask(1), middle, learn)))
	s.run("mkdir saved; cp -r llama data.jsonl reward.py saved")
	before := s.contents()

	resume := in("run", pipe(ask(9), middle, learn))
	const overwriteLastWeight = "printf xx | dd of=llama/model.safetensors conv=notrunc bs=1 status=none " +
		"seek=$(($(wc -c <llama/model.safetensors) - 4))"
	otherFlags := pipe(ask(9)+" --batch 3 --lag 1", draw+" --top-k 5", score, "advantage --estimator rloo", learn)
	for _, c := range []struct{ script, want string }{
		{
			script: `sed -i 's/"answer": "3"/"answer": "4"/' data.jsonl; ` + resume,
			want:   `prompts data of 6 rows with the fingerprint \w+ \(now of 6 rows`,
		},
		{
			script: "echo '# new' >>reward.py; " + resume,
			want:   `verify code reward.py with the fingerprint \w+ \(now`,
		},
		{
			script: overwriteLastWeight + "; " + resume,
			want:   `the base model's files of fingerprint \w+ \(now`,
		},
		{
			script: in("run", otherFlags),
			want: `advantage --estimator grpo:\S+ \(now rloo.*, prompts --batch 2 \(now 3\), ` +
				`prompts --lag 0 \(now 1\), sample --top-k 0 \(now 5\); .* --allow-changes`,
		},
	} {
		r := s.start(c.script)()
		s.match(r.stderr, "update: cannot resume run run: .*"+c.want)
		if r.status != 1 || s.contents() != before {
			t.Errorf("%s\nhas status %d, or changed the run", c.script, r.status)
		}
		s.run("cp -r saved/* .")
	}

	s.run("mv llama moved")
	r := s.run("rlpipe run grpo DATA=data.jsonl RUN=run STEPS=3 " + small + "MODEL=moved ALLOW_CHANGES=yes")
	s.match(r.stderr, "goes on although its base model is .*llama, not .*moved; it was trained with --aggregate")
	s.match(s.read("run/run.json"), `"changes": \[\s+{\s+"step": 1,`)
	s.wantOnPolicy("run")
}

func TestEvaluationDuringTrainingKeepsTheBest(t *testing.T) {
	s := newShell(t)
	const command = "rlpipe run grpo DATA=data.jsonl RUN=run EVAL_DATA=data.jsonl EVAL_EVERY=2 STEPS=7 " + small +
		"UPDATE_ARGS='--keep-last 1' EVAL_ARGS='--best reward --by answer'"
	s.match(s.run(command).stdout, `\Apolicy +metric +value.*\n +0 +reward `)

	firstValue := func(lines string) float64 { return decode[struct{ Value float64 }](s, lines)[0].Value }
	best := 0
	highest := -1.0
	for _, version := range []int{2, 4, 6, 7} {
		reward := firstValue(s.read(fmt.Sprintf("run/eval/%06d.jsonl", version)))
		if reward > highest {
			best = version
			highest = reward
		}
	}
	sampleBest := "sample --run run --policy best --temperature 0 --max-tokens 6"
	reward := firstValue(s.run(pipe("prompts data.jsonl", sampleBest, score, "rlpipe eval --format jsonl")).stdout)
	link := s.run("readlink run/best").stdout
	if reward != highest || link != fmt.Sprintf("policy/%06d\n", best) {
		t.Errorf("the best policy is %s with %g, and should be %d with %g", link, reward, best, highest)
	}

	// An evaluation that was cut off is made up for, even in a finished run.
	logged := s.read("run/eval/000007.jsonl")
	s.run("rm run/eval/000007.jsonl; " + command)
	if s.read("run/eval/000007.jsonl") != logged {
		t.Error("the evaluation differs")
	}
}

func TestAFailedEvaluationIsAnErrorOnlyAfterTraining(t *testing.T) {
	s := newShell(t)
	r := s.start(in("run", pipe(ask(2), middle, learn+" --eval-every 1 --eval '((RLPIPE_POLICY != 1))'")))()
	s.match(r.stderr, `(?s)warning: --eval failed for policy 1.*step 2/2.*update: --eval failed for policy 1`)
}

func TestRepeatedSignalsStillLetUpdateSave(t *testing.T) {
	s := newShell(t)
	wait := s.start(in("run", pipe(ask(1000000), middle, recordPID(learn+" --save-every 1000000"))))
	s.signalWhenExists("run/policy/000002", syscall.SIGUSR1, syscall.SIGTERM)
	r := wait()
	if r.status != 75 {
		t.Errorf("status %d:\n%s", r.status, r.stderr)
	}
}

func TestASecondUpdateIsRefused(t *testing.T) {
	s := newShell(t)
	s.run(in("whole", pipe(ask(3), middle, learn)))

	const holdAfterFirstStep = "{ sed -u 2q; until [ -e go ]; do sleep 0.05; done; cat; }"
	wait := s.start(in("run", pipe(ask(3)+" --format jsonl", holdAfterFirstStep, middle, learn)))
	s.until("the first step", func() bool { return s.exists("run/checkpoint/000001") })
	second := s.start(in("run", pipe(ask(3), middle, learn)))()
	s.match(second.stderr, `update: run run: another update is training it \(process \d+ on `)

	s.write("go")
	wait()
	s.wantSameWeights(true, "whole/latest", "run/latest")
}

func TestDamageIsNamedAndLosesNothingThatIsSound(t *testing.T) {
	s := newShell(t)
	train := func(steps int) string {
		return in("run", pipe(ask(steps)+" --quiet", draw+" --quiet", score, "advantage", learn+" --quiet"))
	}
	s.run(train(3))
	s.run("cp -rL run/latest whole; cp run/run.json .")

	// The run goes back to the checkpoint before a damaged one.
	s.run("truncate -s 99 run/checkpoint/000003/optimizer.safetensors")
	s.match(s.run(train(3)).stderr, "checkpoint 3 is damaged: .*optimizer.safetensors has 99 bytes")
	s.wantSameWeights(true, "whole", "run/latest")
	s.wantSteps("run", 3)

	// With nothing sound to go back to, it stops.
	for _, c := range []struct{ damage, want string }{
		{"echo '{' >run/run.json", "run.json is damaged"},
		{"cp run.json run; truncate -s 9 run/checkpoint/*/optimizer.safetensors", "checkpoint 2 is damaged"},
	} {
		s.run(c.damage)
		before := s.contents()
		r := s.start(train(4))()
		s.match(r.stderr, c.want)
		if r.status != 1 || s.contents() != before {
			t.Errorf("after %s: status %d, or the run changed", c.damage, r.status)
		}
	}
}

// A small tmpfs in a namespace of its own really fills up, and can be made read-only even to root.
func TestARunResumesAfterAFullOrReadOnlyDisk(t *testing.T) {
	s := newShell(t)
	if s.start("mkdir disk; unshare -rm mount -t tmpfs tmpfs disk")().status != 0 {
		t.Skip("this user cannot mount a tmpfs in a namespace")
	}
	train := pipe(ask(8), middle, learn)
	s.run(in("whole", train))

	s.write("script",
		"export RLPIPE_RUN=disk/run",
		"mount -t tmpfs -o size=$(($(du -sk whole | cut -f1) * 3 / 4))k tmpfs disk",
		"! "+train,
		"! "+train,
		"mount -o remount,ro,size=64m disk",
		"! "+train,
		"mount -o remount,rw disk",
		train,
		"cp -r disk/run run",
	)
	const (
		full     = `update: saving step \d in run disk/run: .*no space left on device; the same command resumes`
		readOnly = `prompts: run disk/run: .*read-only file system`
		resumed  = `resuming run disk/run at step [1-7]`
	)
	log := s.run("unshare -rm bash -e -o pipefail script").stderr
	s.match(log, "(?s)"+full+".*"+readOnly+".*"+resumed)
	s.wantSteps("run", 8)
	s.wantSameWeights(true, "whole/latest", "run/latest")
}
