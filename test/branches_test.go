package test

import "testing"

func TestVPRShardsItsOutcomeBranch(t *testing.T) {
	s := newShell(t)
	// Each sampler starts its own environments, which note their parent.
	s.environment(`{"observation": "go", "reward": len(set(request.get("action", ""))), "done": turn == 2}`)
	s.write("env.py", `import os; print(os.getppid(), file=open("samplers", "a"), flush=True)`, s.read("env.py"))
	const settings = " REWARD=outcome DATA=data.jsonl STEPS=2 WARM=0 GAME='exec:exec python3 -S env.py' " + small
	for _, c := range []struct{ run, flags, samplers string }{{"whole", "", "1"}, {"spread", "--samplers 2", "2"}} {
		s.run("rm -f samplers; rlpipe run vpr " + c.flags + " RUN=" + c.run + settings)
		got := s.run("sort -u samplers | wc -l").stdout
		s.want(got == c.samplers+"\n", "the number of samplers of "+c.run, got)
	}
	s.wantSameWeights(false, "spread/policy/000001", "spread/latest")
	s.wantSameWeights(true, "whole/latest", "spread/latest")
}

func TestCoPDGoesOnWithMoreCycles(t *testing.T) {
	s := newShell(t)
	s.run("head -3 data.jsonl >a.jsonl; tail -3 data.jsonl >b.jsonl")
	const command = "rlpipe run copd DOMAINS='a.jsonl b.jsonl' " + small
	s.run(command + "RUN=run STEPS=1 CYCLES=1; cp -rL run/latest shorter")
	s.wantRefusal(command+"RUN=run STEPS=6 CYCLES=2", "raise STEPS and CYCLES in proportion")

	s.run(command + "RUN=run STEPS=2 CYCLES=2; " + command + "RUN=unbroken STEPS=2 CYCLES=2")
	s.wantSameWeights(false, "run/latest", "shorter")
	s.wantSameWeights(true, "run/latest", "unbroken/latest")
	s.run("rlpipe export run --adapter -o exported")
	s.wantSameWeights(true, "exported", "run/latest")
}
