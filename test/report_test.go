package test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	mt "github.com/rlpipe/rlpipe/internal/engine/modeltest"
)

var dataAndCode = regexp.MustCompile(`(?s)<script.*?</script>|<style>.*?</style>`)

// render is the page's elements once Chromium has run it.
func (s shell) render(address string) string {
	s.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		s.Skip("chromium is not on PATH")
	}
	flags := "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
	if os.Geteuid() == 0 {
		flags += " --no-sandbox" // it will not start as root otherwise
	}
	r := s.run(fmt.Sprintf("chromium %s --user-data-dir=$PWD/profile --enable-logging=stderr --dump-dom %q", flags, address))
	if strings.Contains(r.stderr, "CONSOLE") {
		s.Errorf("the page complains:\n%s", r.stderr)
	}
	return dataAndCode.ReplaceAllString(r.stdout, "")
}

func (s shell) wantCount(text, part string, want int) {
	s.Helper()
	if got := strings.Count(text, part); got != want {
		s.Errorf("%q occurs %d times, want %d", part, got, want)
	}
}

func TestTheReportOfRuns(t *testing.T) {
	s := newShell(t)
	const recipe = "rlpipe run grpo DATA=data.jsonl STEPS=4 " + small
	s.run(recipe + "RUN=a EVAL_DATA=data.jsonl EVAL_EVERY=2 UPDATE_ARGS='--kl 0.1'; " + recipe + "RUN=a1 SEED=1 UPDATE_ARGS='--kl 0.1'; " + recipe + "RUN=c")
	s.match(s.run("rlpipe report a a1 c -o page.html").stderr, "a: 100% of completions are cut off|a: 9.% of completions are cut off")
	page := s.render("file://" + s.path("page.html") + "#step=1&by=logprob")
	for _, want := range []string{
		"<b>a, a1</b>.*range of 2 seeds.*<b>c</b>", "Raise sample --max-tokens", ">sample [\\d.]+<.*>verify [\\d.]+<.*>advantage [\\d.e-]+<.*>update [\\d.]+<",
		`>Reward<.*>Evaluated pass@1<.*>Entropy<.*>Length in tokens<.*>Flat groups<.*>KL from the base<.*>Tokens a second<`,
	} {
		s.match(page, want)
	}
	s.wantCount(page, `class="row"`, 12)
	first := s.rollouts("a")[0]
	s.match(page, regexp.QuoteMeta(fmt.Sprintf(`title="log-probability %.4g"`, math.Round(100*first.Logprobs[0])/100)))
	if strings.Contains(page, "NaN") || regexp.MustCompile(`(src|href)="[^#]`).MatchString(s.read("page.html")) {
		t.Error("the page has NaN, or loads something")
	}

	tab := s.browse()
	tab.open("file://" + s.path("page.html"))
	for title, metric := range map[string]string{"Reward": "reward", "Entropy": "entropy", "Length in tokens": "completions/mean_length"} {
		for step := 2; step <= 3; step++ {
			alone := s.logged(metric, step, step, "c")
			readout := tab.point(title, step, alone, false)
			s.wantShown(readout, `a, a1\s+NUMBER`, s.logged(metric, step, step, "a", "a1"))
			s.wantShown(readout, `\bc\s+NUMBER`, alone)
		}
	}

	drawn := map[string]int{}
	for _, r := range s.rollouts("c") {
		if drawn[r.PromptID]++; drawn[r.PromptID] == 12 {
			s.wantCount(s.render("file://"+s.path("page.html")+"#run=2&prompt="+r.PromptID), `class="group"`, 2)
			return
		}
	}
	t.Error("no prompt came twice")
}

const hostile = `</script><script>document.title='run'</script><img src=x onerror="document.title='run'"><!--`

func TestAModelsTextStaysText(t *testing.T) {
	s := newShell(t)
	s.write("rows.jsonl", fmt.Sprintf(`{"prompt": %q, "completion": %[1]q, "answer": %[1]q, "reason": %[1]q, "prompt_id": %[1]q, "reward": 1, "advantage": 1}`, hostile))
	s.run("update rows.jsonl --run '<i>'; rlpipe report rows.jsonl '<i>'")
	for run := range 2 {
		page := s.render(fmt.Sprint("file://", s.path("report.html"), "#run=", run))
		s.match(page, `<title>rows.jsonl, &lt;i&gt; · rlpipe</title>`)
		s.wantCount(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, ""), `&lt;/script&gt;&lt;script&gt;document.title='run'`, 4)
		s.wantCount(page, "<img", 0)
	}
}

func TestWatchServesTheRunAsItGrows(t *testing.T) {
	s := newShell(t)
	wait := s.start("rlpipe report run --watch >address & until [ -e done ]; do sleep 0.05; done; kill $!")
	defer wait()
	defer s.write("done")
	s.until("the address", func() bool { return s.exists("address") && strings.HasSuffix(s.read("address"), "\n") })
	address := strings.TrimSpace(s.read("address"))
	s.match(address, `^http://127\.0\.0\.1:\d+/$`)
	get := func(path, host string) (int, string) {
		request, err := http.NewRequest(http.MethodGet, address+path, nil)
		s.check(err)
		request.Host = host
		reply, err := http.DefaultClient.Do(request)
		s.check(err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		s.check(err)
		return reply.StatusCode, string(body)
	}
	early, _ := get("", "")
	s.run(in("run", pipe(ask(1), middle, learn)))
	_, before := get("version", "")
	get("", "")
	s.run(in("run", pipe(ask(2), middle, learn)))
	_, after := get("version", "")
	if foreign, _ := get("", "elsewhere.test:80"); early != http.StatusServiceUnavailable || foreign != http.StatusForbidden || before == after {
		t.Errorf("the statuses are %d and %d, and the versions %s and %s", early, foreign, before, after)
	}
	s.match(s.render(address), "2 of 2 steps")
}

func TestOtherTrainersRollouts(t *testing.T) {
	s := newShell(t)
	s.run("mkdir verl")
	for _, step := range []int{9, 10} {
		s.write(fmt.Sprint("verl/", step, ".jsonl"),
			fmt.Sprintf(`{"input": "user\n2+2?", "output": "#### 4", "gts": "4", "score": 1.0, "acc": true, "step": %d}`, step),
			fmt.Sprintf(`{"input": "user\n2+2?", "output": "So \\boxed{4}", "gts": "4", "score": 0.0, "acc": false, "step": %d}`, step))
	}
	s.match(s.run("rlpipe eval verl").stdout, `pass@1 +0.5000`)
	s.match(s.run("verify verl | rlpipe eval").stdout, `pass@1 +1.0000`)
	trl, err := filepath.Abs("testdata/trl")
	s.check(err)
	r := s.run("rlpipe eval " + trl)
	s.match(r.stderr+r.stdout, `(?s)which of accuracy_reward, brevity are rewards.*pass@1 +0.2500`)
	s.match(s.run("rlpipe eval --column reward=accuracy_reward+0*brevity "+trl).stdout, `(?s)pass@1 +0.2500.*reward +0.2500`)
	s.match(s.run("verify "+trl+" --verifier 'regex:pattern=^' --format jsonl").stdout, `"completion":".*"reward":1.0`)
	s.run("rlpipe report verl " + trl)
	page := s.render("file://" + s.path("report.html"))
	s.match(page, `(?s)2 steps of rollouts.*>Length in characters<.*<b>10</b>.*follow through 2 steps.*So \\boxed\{4\}`)
}

func TestOtherToolsReadARun(t *testing.T) {
	s := newShell(t)
	python := s.variable("RLPIPE_TEST_PYTHON")
	for _, steps := range []string{"2", "3"} {
		s.run("rlpipe run grpo DATA=data.jsonl RUN=run EVAL_DATA=data.jsonl EVAL_EVERY=2 STEPS=" + steps + " " + small + "; rlpipe report run --tensorboard logs")
	}
	s.write("read.py", `import duckdb, json, pandas
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
logs = EventMultiplexer().AddRunsFromDirectory("logs")
logs.Reload()
assert [e.step for e in logs.Scalars("run/eval", "eval/pass@1")] == [0, 2, 3]
events = logs.Scalars("run", "train/reward")
assert [e.step for e in events] == [1, 2, 3]
print(json.dumps([e.value for e in events]))
print(json.dumps([r for r, in duckdb.sql("select avg(reward) from 'run/rollouts/*.parquet' group by step order by step").fetchall()]))
print(json.dumps(list(pandas.read_parquet("run/rollouts").groupby("step").reward.mean())))`)
	for _, rewards := range decode[[]float64](s, s.run(python+" read.py").stdout) {
		if want := s.metric("run", "reward"); len(rewards) != 3 || mt.MaxGap(rewards, want) > 1e-6 {
			t.Errorf("got %v, want %v", rewards, want)
		}
	}
}
