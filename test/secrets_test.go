package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// leakyChecker fails on one prompt, with an error that quotes its own path, its argument and its key.
const leakyChecker = `while read -r row; do
  case $row in
    *'say 0'*) echo "{\"error\": \"$0 cannot reach $1 with $KEY\"}" ;;
    *) echo "{\"reward\": $((${#row} % 2))}" ;;
  esac
done`

func TestNoSecretOrLocalPathIsWritten(t *testing.T) {
	s := newShell(t)
	s.run("mkdir private-folder elsewhere; mv data.jsonl private-folder")
	s.write("private-folder/check.sh", leakyChecker)
	command := "KEY=s3cret sh " + s.path("private-folder/check.sh") + " https://ann:hunter2@checker.test"
	loop := func(steps int, command string) string {
		return in(s.path("run"), pipe(
			fmt.Sprint("prompts --quiet --batch 6 --steps ", steps, " ", s.path("private-folder/data.jsonl")),
			draw+" --quiet", "verify --quiet --exec '"+command+"'", "advantage --quiet", "tee stream.arrow",
			learn+" --quiet --eval 'true s3cret'"))
	}
	messages := s.run(loop(1, command)).stderr

	// An older run.json has the command in full. Such a run must resume, and its export must not repeat the command.
	var record map[string]any
	s.check(json.Unmarshal([]byte(s.read("run/run.json")), &record))
	record["fixed"].(map[string]any)["verify --exec"] = fmt.Sprintf("%q", command)
	full, err := json.Marshal(record)
	s.check(err)
	s.write("run/run.json", string(full))
	s.run("rlpipe export run --adapter -o out; rlpipe report run -o report.html")
	messages += s.run(loop(2, command)).stderr

	// A change in the hidden part of the command is still noticed.
	changed := s.start(loop(3, strings.Replace(command, "hunter2", "hunter3", 1)))()
	s.match(changed.stderr, `it was trained with verify --exec "KEY=… sh check.sh …" #\w+ \(now `)

	s.write("messages.txt", messages, changed.stderr)
	s.run("rlpipe cat run/rollouts -o rollouts.jsonl")
	s.match(s.read("rollouts.jsonl"), `…/check.sh cannot reach https://checker.test with …`)
	s.match(s.read("out/README.md"), `verify --exec "KEY=… sh check.sh …"\n`)
	wantInNoFile := func(what, grepArgs string) {
		files := s.start("grep -rla " + grepArgs)().stdout
		if files != "" {
			t.Errorf("%s is in %s", what, files)
		}
	}
	wantInNoFile("a secret", "-E 's3cret|hunter' messages.txt")
	wantInNoFile("a secret", "-E 's3cret|hunter|private-folder' run out report.html stream.arrow rollouts.jsonl")
	wantInNoFile("an absolute path", "-F "+s.dir+" out run/rollouts stream.arrow")

	// The exported adapter finds its base model without an absolute path.
	s.run("cd elsewhere; prompts ../private-folder/data.jsonl | sample --model ../out --max-tokens 1")
}

func TestAKeyGoesToNoServerThatItIsNotMeantFor(t *testing.T) {
	s := newShell(t)
	var requestsWithKey atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			requestsWithKey.Add(1)
		}
		answerEveryRoute(w, "m", `{"content": "Yes"}`)
	})
	first := httptest.NewServer(handler)
	defer first.Close()
	second := httptest.NewServer(handler)
	defer second.Close()

	// OpenAI's key goes to no other server.
	s.run("unset RLPIPE_API_KEY; prompts data.jsonl | OPENAI_API_KEY=s3cret sample -o rows.jsonl --server " + first.URL)
	// The general key goes to neither of two servers.
	for _, stage := range []string{
		`sample --server %s --role user:server=%s`,
		`verify --verifier 'judge:server="%s" + judge:server="%s"'`,
	} {
		refused := s.start("RLPIPE_API_KEY=s3cret " + fmt.Sprintf(stage, first.URL, second.URL) + " rows.jsonl")()
		s.match(refused.stderr, `RLPIPE_API_KEY may be meant for .* RLPIPE_API_KEY_127_0_0_1_\d+`)
	}
	if requestsWithKey.Load() > 0 {
		t.Errorf("%d requests had a key", requestsWithKey.Load())
	}
}
