package test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// writeRun makes a run's records without training it. Each step has the reward that is given.
func (s shell) writeRun(name string, seed int, lr string, steps int, reward func(step int) float64) {
	s.Helper()
	s.check(os.MkdirAll(s.path(name+"/eval"), 0o777))
	info, err := json.Marshal(object{
		"format": "rlpipe-run", "format_version": 1, "model": "none", "steps": steps,
		"fixed": object{"--seed": fmt.Sprint(seed), "--lr": lr},
	})
	s.check(err)
	s.write(name+"/run.json", string(info))
	var lines []string
	for step := range steps {
		lines = append(lines, fmt.Sprintf(`{"step": %d, "reward": %.4g, "completions/clipped_ratio": %d, "grad_norm": %g}`,
			step, reward(step), len(lr)%2, reward(step)/7000))
	}
	s.write(name+"/metrics.jsonl", lines...)
}

func (s shell) writeResult(run string, policy int, metric string, value float64) {
	s.Helper()
	s.check(os.MkdirAll(s.path(run+"/benchmarks/000001"), 0o777))
	s.write(run+"/benchmarks/000001/benchmark.json", fmt.Sprintf(`{"name": "test.jsonl", "prompts": "some", "metric": %q}`, metric))
	s.write(fmt.Sprintf("%s/eval/%06d.jsonl", run, policy), fmt.Sprintf(`{"policy": %d, "metric": %q, "value": %g}`, policy, metric, value))
}

func level(value float64) func(int) float64 { return func(int) float64 { return value } }

// show opens the report of some runs.
func (t *tab) show(runs string) {
	t.Helper()
	page := fmt.Sprint("page", t.lastID, ".html")
	t.run("rlpipe report " + runs + " -o " + page)
	t.open("file://" + t.path(page))
}

// logged is the mean of a metric in the runs' metrics.jsonl, over the page's steps from first to last.
func (s shell) logged(metric string, first, last int, runs ...string) (mean float64) {
	s.Helper()
	for _, run := range runs {
		for _, value := range s.metric(run, metric)[first-1 : last] {
			mean += value / float64(len(runs)*(last-first+1))
		}
	}
	return mean
}

// wantShown compares the number that a pattern captures with a value, of which the page keeps three digits or more.
func (s shell) wantShown(text, pattern string, want float64) {
	s.Helper()
	found := regexp.MustCompile(strings.Replace(pattern, "NUMBER", `(-?[\d.]+(?:e[-+]?\d+)?)`, 1)).FindStringSubmatch(text)
	if found == nil {
		s.Fatalf("no match for %s in:\n%s", pattern, text)
	}
	got, err := strconv.ParseFloat(found[1], 64)
	s.check(err)
	if math.Abs(got-want) > 0.005*math.Abs(want) {
		s.Errorf("the page has %q, and the run's files %g", found[0], want)
	}
}

// The checks share one browser, which takes longer to start than any of them.
func TestThePageShowsWhatWasMeasured(t *testing.T) {
	page := newShell(t).browse()
	for _, check := range []func(*tab){
		methodsAndSeedsStayApart, aStageOfOnesOwnIsAnotherMethod, readoutsAreOfTheirStep,
		metricsStayApart, troublesAreTrue, manyRunsCanBeToldApart,
	} {
		check(page)
	}
}

func methodsAndSeedsStayApart(t *tab) {
	t.writeRun("seeds/own-0", 0, "10", 8, level(0.8))
	t.writeRun("seeds/own-1", 1, "10", 4, level(0.6))
	t.writeRun("seeds/plain-0", 0, "10", 8, level(0.1))
	t.writeRun("seeds/plain-1", 1, "10", 8, level(0.3))
	t.show("seeds")
	t.match(t.text("#legend li"), `\Aseeds/own-0, seeds/own-1 .*up to 2 seeds.*\nseeds/plain-0, seeds/plain-1 .* of 2 seeds\z`)
	readout := t.point("Reward", 4, 0.5, false)
	t.wantShown(readout, `own-1\s+NUMBER\s+mean of 2 seeds`, t.logged("reward", 4, 4, "seeds/own-0", "seeds/own-1"))
	t.wantShown(readout, `plain-1\s+NUMBER\s+mean of 2 seeds`, t.logged("reward", 4, 4, "seeds/plain-0", "seeds/plain-1"))
	t.wantShown(t.point("Reward", 5, 0.5, false), `own-1\s+NUMBER\s+1 of 2 seeds`, t.logged("reward", 5, 5, "seeds/own-0"))
}

// No seed recurs. One stage only changes the rewards, and one adds a column to a run that is named like a seed.
func aStageOfOnesOwnIsAnotherMethod(t *tab) {
	t.write("rows.jsonl", `{"prompt": "a", "completion": "b", "reward": 0.25, "advantage": 1}`)
	const raise, annotate = "sed s/0.25/0.75/", `sed 's/}/, "bonus": 1}/'`
	for seed, run := range []struct{ name, stage string }{
		{"plain", "cat"}, {"plain", "cat"}, {"own", raise}, {"own", raise}, {"plain", annotate},
	} {
		t.run(fmt.Sprintf("%s rows.jsonl | update --run stages/%s-%d --seed %[3]d", run.stage, run.name, seed))
	}
	t.show("stages")
	t.match(t.text("#legend li b"), `\Astages/own-2, stages/own-3\nstages/plain-0, stages/plain-1\nstages/plain-4\z`)
}

func readoutsAreOfTheirStep(t *tab) {
	t.writeRun("long", 0, "10", 400, func(step int) float64 { return 0.5 + 0.4*math.Sin(float64(step*step)) })
	rewards := t.metric("long", "reward")
	t.show("long")
	t.match(t.text("#options, figcaption"), `(?s)over 9 steps.*Reward smoothed`)
	line := `document.querySelector("[data-family] path:last-of-type").getAttribute("d")`
	smoothed := t.eval("%s", line)
	for _, step := range []int{7, 200, 333} {
		var shown, inFiles int
		var value float64
		readout := strings.Join(strings.Fields(t.point("Reward", step, 0.5, false)), " ")
		_, err := fmt.Sscanf(readout, "step %d (step=%d in a run's files) long %g", &shown, &inFiles, &value)
		t.check(err)
		if max(shown-step, step-shown) > 1 || inFiles != shown-1 || value != rewards[inFiles] {
			t.Errorf("near step %d the page has %q, and metrics.jsonl %g", step, readout, rewards[inFiles])
		}
	}
	t.eval(`document.getElementById("smooth").click()`)
	raw := t.eval("%s", line)
	if raw == smoothed || strings.Count(raw, "L") != 399 || strings.Contains(t.text("figcaption"), "smoothed") {
		t.Error("the smoothing cannot be turned off")
	}
}

func metricsStayApart(t *tab) {
	t.writeRun("passes", 0, "10", 8, level(0.5))
	t.writeResult("passes", 4, "pass@1", 0.25)
	t.writeResult("passes", 8, "pass@1", 0.5)
	t.writeRun("lengths", 0, "20", 8, level(0.5))
	t.writeResult("lengths", 4, "length", 8)
	t.writeRun("seen", 0, "30", 8, level(0.5))
	t.write("seen/eval/000004.jsonl", `{"metric": "majority", "value": 1}`, `{"metric": "prompts_trained_on", "value": 3}`)
	t.show("passes lengths seen")
	stored := func(run string) float64 {
		return decode[struct{ Value float64 }](t.shell, t.read(run+"/eval/000004.jsonl"))[0].Value
	}
	t.wantShown(t.point("Held-out pass@1", 4, 50, false), `\Astep 4 \(policy 4\)\s+passes\s+NUMBER%\s*\z`, 100*stored("passes"))
	t.match(t.point("Held-out pass@1", 6, 50, false), `\Astep 6 .*\s+passes\s+none\s*\z`)
	t.wantShown(t.point("Held-out length", 4, 4, false), `\Astep 4 .*\s+lengths\s+NUMBER\s*\z`, stored("lengths"))
	t.match(t.text("figcaption"), `Evaluated majority trained on 3 of its prompts`)
}

func troublesAreTrue(t *tab) {
	t.writeRun("falling", 0, "10", 20, func(step int) float64 { return 0.8 - 0.04*float64(step) })
	t.show("falling")
	t.wantShown(t.text("#troubles"), `The reward has fallen from NUMBER to`, t.logged("reward", 1, 10, "falling"))
	t.wantShown(t.text("#troubles"), `The reward has fallen from \S+ to NUMBER\b`, t.logged("reward", 11, 20, "falling"))

	rows := `{"prompt": "a", "completion": "b", "reward": 0, "correct": false}`
	t.write("flat.jsonl", rows, rows)
	t.run("for name in sign grpo; do advantage flat.jsonl --estimator $name | update --run $name; done")
	t.show("sign")
	t.match(t.text("#troubles"), `none of the usual signs`)
	t.show("grpo")
	t.wantShown(t.text("#troubles"), `NUMBER% of groups are flat.*teach nothing`, 100*t.logged("frac_reward_zero_std", 1, 1, "grpo"))
	t.match(t.text("#step"), `\A1 \(--where step=0\)\z`)
}

func manyRunsCanBeToldApart(t *tab) {
	for _, count := range []int{4, 15} {
		folder := fmt.Sprint("sweep", count)
		for i := range count {
			t.writeRun(fmt.Sprintf("%s/run-%02d", folder, i), 0, fmt.Sprint(100+i), 30, level(0.05*float64(i+1)+0.0012))
		}
		t.show(folder)
		for what, expression := range map[string]string{
			"the first chart is on the screen": `document.querySelector("figure").getBoundingClientRect().bottom < innerHeight`,
			"no caption is cut":                `[...document.querySelectorAll("figcaption, .last")].every((e) => e.scrollWidth <= e.clientWidth)`,
			"no colour recurs": fmt.Sprint(count, ` == new Set([...document.querySelectorAll("#legend path")]`,
				`.map((path) => getComputedStyle(path).stroke)).size`),
		} {
			if t.eval("%s", expression) != "true" {
				t.Errorf("with %d runs it is not so that %s", count, what)
			}
		}
		readout := t.point("Reward", 10, 0.15, true)
		for i := range count {
			name := fmt.Sprintf("%s/run-%02d", folder, i)
			t.match(readout, name+`\s+`+regexp.QuoteMeta(fmt.Sprint(t.metric(name, "reward")[9]))+`\b`)
		}
		t.waitFor(`location.hash && document.querySelector("#controls select").value == "%s/run-02"`, folder)
	}
}

func TestAReaderKeepsTheirPlaceInALivePage(t *testing.T) {
	s := newShell(t)
	page := s.browse()
	step := func(number int) {
		row := fmt.Sprintf(`{"step": %d, "prompt": "a", "completion": "reply %[1]d", "reward": %[1]d}`, number)
		s.write(fmt.Sprint("steps/", number, ".jsonl"), strings.Repeat(row+"\n", 60))
	}
	s.run("mkdir steps")
	step(1)
	s.writeRun("sweep/first", 0, "10", 2, level(0.25))
	wait := s.start("rlpipe report steps sweep --watch >address & until [ -e done ]; do sleep 0.05; done; kill $!")
	defer s.write("done")
	s.until("the address", func() bool { return s.exists("address") && strings.HasSuffix(s.read("address"), "\n") })
	page.open(strings.TrimSpace(s.read("address")))
	page.eval(`window.reading = document.querySelectorAll(".row")[20]; reading.scrollIntoView()`)

	step(2)
	s.writeRun("sweep/second", 0, "100", 3, level(0.75))
	page.waitFor(`document.body.innerText.match(/sweep\/second.*3 of 3 steps[^]*newest: step 2/)`)
	// Scrolling goes by whole pixels, and layout by fractions.
	stayed := page.eval(`reading.isConnected && Math.abs(reading.getBoundingClientRect().top) < 1.5`)
	if stayed != "true" || strings.Contains(page.text("#rollouts"), "reply 2") {
		t.Error("the row that was being read has moved, or was replaced")
	}
	page.match(page.text("#status"), `Live. Last heard from the server at \d`)
	page.wantShown(page.point("Reward", 3, 1, false), `second\s+NUMBER`, s.logged("reward", 3, 3, "sweep/second"))

	s.write("done")
	wait()
	page.waitFor(`document.getElementById("status").innerText.match(/does not answer.*Last heard from the server at \d/)`)
}
