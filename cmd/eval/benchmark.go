package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/run"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

type digest [16]byte

func digestOf(values ...any) digest {
	sum := sha256.Sum256(format.AppendJSON(nil, values))
	return digest(sum[:16])
}

// A promptSet holds each prompt with its gold, however often and in whatever order they come.
type promptSet map[digest]bool

func (p promptSet) add(rows *format.Batch) {
	for i := range rows.Len() {
		var values []any
		for _, name := range []string{format.PromptID.Name(), format.Answer.Name(), "tests"} {
			values = append(values, rows.Value(name, i))
		}
		// A data set's own ids may be the same as another's. The turns of an episode may depend on the policy.
		if !rows.Has(format.Turns.Name()) {
			values = append(values, renderedPrompt(rows, i))
		}
		p[digestOf(values...)] = true
	}
}

func (p promptSet) fingerprint() string {
	hash := sha256.New()
	for _, d := range slices.SortedFunc(maps.Keys(p), func(a, b digest) int { return slices.Compare(a[:], b[:]) }) {
		hash.Write(d[:])
	}
	return fmt.Sprintf("%d with the fingerprint %x", len(p), hash.Sum(nil)[:8])
}

// whichPolicy are the settings that choose the policy or the random draw, and not what is measured.
var whichPolicy = []string{"--policy", "--model", "--seed", "weights"}

func describeBenchmark(stages []format.Stage, prompts promptSet, metric string) run.Benchmark {
	b := run.Benchmark{Prompts: prompts.fingerprint(), Metric: metric, Settings: map[string]string{}}
	for _, stage := range stages {
		if stage.Name == "prompts" { // its settings show in the prompts themselves
			b.Name = dataName(stage.Settings)
			task, _ := stage.Settings["task"].(string)
			b.Task = task != ""
			continue
		}
		fixed, _ := stage.Settings[cli.FixedKey].(map[string]any)
		for key, value := range fixed {
			// Leaving out what is unset keeps a series going when a stage gains a flag.
			text := fmt.Sprint(value)
			if !slices.Contains(whichPolicy, key) && !slices.Contains([]string{"", "0", "false"}, text) {
				b.Settings[stage.Name+" "+key] = text
			}
		}
	}
	b.Name = cmp.Or(b.Name, fmt.Sprint(len(prompts), " prompts"))
	return b
}

// dataName leaves out the files' folders, as the name goes into reports and model cards.
func dataName(settings map[string]any) string {
	var names []string
	switch files := settings["files"].(type) {
	case []any:
		for _, file := range files {
			names = append(names, filepath.Base(fmt.Sprint(file)))
		}
	case []string:
		for _, file := range files {
			names = append(names, filepath.Base(file))
		}
	}
	task, _ := settings["task"].(string)
	name := cmp.Or(task, strings.Join(names, ", "))
	if settings["split"] == "test" {
		name += " (test split)"
	}
	return name
}
