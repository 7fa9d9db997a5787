package test

import "testing"

func TestTheCardCallsOnlyUnseenPromptsHeldOut(t *testing.T) {
	s := newShell(t)
	s.write("new.jsonl", `{"question": "say 8", "answer": "8"}`)
	s.run("head -2 data.jsonl | cat - new.jsonl >mixed.jsonl")
	s.run(in("run", pipe("prompts data.jsonl --batch 6 --steps 1", draw, imitate)))
	for _, data := range []string{"new.jsonl", "mixed.jsonl"} {
		s.run(in("run", pipe("prompts "+data, "sample --max-tokens 2", byAnswer, "rlpipe eval --log")))
	}
	s.run("rlpipe export run --adapter -o out")
	card := s.read("out/README.md")
	s.match(card, `(?m)^    held-out pass@1 after 1 steps: .* on new.jsonl$`)
	s.match(card, `(?m)^    pass@1 after 1 steps: .* on mixed.jsonl, of whose prompts the run trained on 2$`)
	s.wantCount(card, "held-out", 1)
}
