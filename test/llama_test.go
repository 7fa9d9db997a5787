//go:build llama

package test

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestLlamaServerAgreesWithOurSampler(t *testing.T) {
	s := newShell(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	port := listener.Addr().(*net.TCPAddr).Port
	s.check(listener.Close())
	wait := s.start(fmt.Sprintf("llama-server -m %q --host 127.0.0.1 --port %d --api-key s3cret -c 4096 -np 4 2>server.log & "+
		"until [ -e done ]; do sleep 0.1; done; kill $!; wait", s.variable("RLPIPE_TEST_GGUF"), port))
	defer wait()
	defer s.write("done")

	const questions = "prompts --task arithmetic --split test --limit 8 | "
	const model = " --model ascii"
	remote := fmt.Sprintf("RLPIPE_API_KEY=s3cret sample --server http://127.0.0.1:%d --concurrency 4 --max-tokens 10", port)
	ours := s.rows(questions + "sample --temperature 0 --max-tokens 10 --dtype f32" + model)
	same := 0
	for i, r := range s.rows(questions + remote + " --temperature 0") { // its first tries may meet a server that is still loading
		if r.Completion == ours[i].Completion && r.Finish == ours[i].Finish {
			same++
		} else {
			t.Logf("the server wrote %q, and sample %q", r.Completion, ours[i].Completion)
		}
	}
	if same < 7 { // its weights are float16
		t.Errorf("%d of 8 greedy completions are the same", same)
	}

	s.write("raw.jsonl", `{"prompt": "Once upon a time"}`)
	if rows := s.rows(remote + " raw.jsonl -n 4"); rows[0].Completion == rows[1].Completion && rows[2].Completion == rows[3].Completion {
		t.Errorf("the samples are alike: %v", rows)
	}
	whole := s.rows(remote + " raw.jsonl --temperature 0")[0]
	s.writeExactly("stop", whole.Completion[4:6])
	if r := s.rows(remote + ` raw.jsonl --temperature 0 --stop="$(cat stop)"`)[0]; r.Finish != "stop" || whole.Finish != "length" || len(r.Completion) > 6 {
		t.Errorf("--stop cut %v to %v", whole, r)
	}
	s.match(s.run(questions+remote+" | verify | rlpipe eval").stdout, `pass@1 .*\n(?s:.*)length +\d`)
	s.fails(strings.Replace(remote, "s3cret", "wrong", 1)+" --quiet raw.jsonl", "HTTP 401.*check RLPIPE_API_KEY")
	s.fails(in("run", ask(1)+" --quiet | "+remote+" --quiet"+model), `\(llamacpp\) cannot load adapters`)
}
