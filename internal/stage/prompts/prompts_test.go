package prompts

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/data/dataset"
)

// newRequest returns a request for two files in which the named flags count as given.
func newRequest(config Config, given ...string) request {
	return request{
		Config: config,
		given:  func(flag string) bool { return slices.Contains(given, flag) },
		files:  []string{"a.jsonl", "b.jsonl"},
	}
}

func TestContradictoryFlagsAreRefused(t *testing.T) {
	tests := []struct {
		request request
		want    string
	}{
		{newRequest(Config{Steps: 1, Epochs: 1}, "steps", "epochs"), "--steps or --epochs"},
		{newRequest(Config{}, "epochs"), "more than 0"},
		{newRequest(Config{Task: "sorting"}, "task"), "--task or files"},
		{newRequest(Config{Weights: "1,1", Limit: 3}, "weights", "limit"), "--weights does not go with"},
		{newRequest(Config{Raw: true, System: "Be brief."}), "no system message"},
		{newRequest(Config{Curriculum: "gaussian"}, "curriculum", "steps"), "give --steps and --run"},
		{newRequest(Config{Weights: "1"}, "weights"), "1 numbers for 2 files"},
		{newRequest(Config{Weights: "1,0"}, "weights"), "numbers above 0"},
		{newRequest(Config{Weights: "1,NaN"}, "weights"), "numbers above 0"},
	}
	for _, test := range tests {
		_, planErr := test.request.plan()
		err := cmp.Or(test.request.check(), planErr)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", test.request.Config, err, test.want)
		}
	}
}

func TestFlagsOfStepsWarnOnlyWithoutSteps(t *testing.T) {
	warnings := newRequest(Config{}, "batch").warnings()
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "--batch has no effect") {
		t.Errorf("without steps the warnings are %q", warnings)
	}
	warnings = newRequest(Config{}, "batch", "epochs").warnings()
	if warnings != nil {
		t.Errorf("with --epochs the warnings are %q", warnings)
	}
}

func TestLimitKeepsTheFirstProblemsOfATask(t *testing.T) {
	all, allErr := generateTask(Config{Task: "sorting:train=10", Split: TrainSplit})
	first, firstErr := generateTask(Config{Task: "sorting:train=10", Split: TrainSplit, Limit: 3})
	if err := cmp.Or(allErr, firstErr); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(first, all[:3]) {
		t.Errorf("got %v, want %v", first, all[:3])
	}
}

func TestCurriculumObservesStoredRollouts(t *testing.T) {
	curriculum, err := dataset.Curricula.New("gaussian")
	if err != nil {
		t.Fatal(err)
	}
	const rollouts = `{"prompt_id": "solved", "group": "g", "correct": true}` + "\n"
	path := filepath.Join(t.TempDir(), "rollouts.jsonl")
	if err := os.WriteFile(path, []byte(rollouts), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := observeFile(curriculum, path); err != nil {
		t.Fatal(err)
	}
	if curriculum.LogWeight("solved") >= curriculum.LogWeight("unseen") {
		t.Error("a solved prompt is drawn as often as one that has not been seen")
	}
}
