//go:build llama

package test

import (
	"fmt"
	"net"
	"testing"
)

// startLlamaServer runs llama.cpp's server on the small ASCII model, with the key s3cret. It does not wait for the
// model to load, so the first requests also try the retries.
func (s shell) startLlamaServer() (url string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	port := listener.Addr().(*net.TCPAddr).Port
	s.check(listener.Close())

	const script = `llama-server -m %q --host 127.0.0.1 --port %d --api-key s3cret -c 4096 -np 4 2>server.log &
until [ -e done ]; do sleep 0.1; done
kill $!
wait`
	wait := s.start(fmt.Sprintf(script, s.variable("RLPIPE_TEST_GGUF"), port))
	stop = func() {
		s.write("done")
		wait()
	}
	return fmt.Sprint("http://127.0.0.1:", port), stop
}

func TestLlamaServerAgreesWithOurSampler(t *testing.T) {
	s := newShell(t)
	url, stop := s.startLlamaServer()
	defer stop()
	withKey := func(key string) string {
		return "RLPIPE_API_KEY=" + key + " sample --server " + url + " --concurrency 4 --max-tokens 10"
	}
	onServer := withKey("s3cret")
	const questions = "prompts --task arithmetic --split test --limit 8"

	// The server's weights are float16, so one of the greedy completions may differ.
	ours := s.rows(pipe(questions, "sample --temperature 0 --max-tokens 10 --dtype f32 --model ascii"))
	same := 0
	for i, theirs := range s.rows(pipe(questions, onServer+" --temperature 0")) {
		if theirs.Completion == ours[i].Completion && theirs.Finish == ours[i].Finish {
			same++
		} else {
			t.Logf("the server wrote %q, and sample %q", theirs.Completion, ours[i].Completion)
		}
	}
	if same < 7 {
		t.Errorf("%d of 8 greedy completions are the same", same)
	}

	s.write("raw.jsonl", `{"prompt": "Once upon a time"}`)
	group := s.rows(onServer + " raw.jsonl -n 4")
	if group[0].Completion == group[1].Completion && group[2].Completion == group[3].Completion {
		t.Errorf("the samples are alike: %v", group)
	}

	whole := s.rows(onServer + " raw.jsonl --temperature 0")[0]
	s.writeExactly("stop", whole.Completion[4:6])
	stopped := s.rows(onServer + ` raw.jsonl --temperature 0 --stop="$(cat stop)"`)[0]
	if stopped.Finish != "stop" || whole.Finish != "length" || len(stopped.Completion) > 6 {
		t.Errorf("--stop cut %v to %v", whole, stopped)
	}

	s.match(s.run(pipe(questions, onServer, "verify", "rlpipe eval")).stdout, `pass@1 .*\n(?s:.*)length +\d`)
	s.fails(withKey("wrong")+" --quiet raw.jsonl", "HTTP 401.*check RLPIPE_API_KEY")
	training := pipe(ask(1)+" --quiet", onServer+" --quiet --model ascii")
	s.fails(in("run", training), `\(llamacpp\) cannot load adapters`)
}
