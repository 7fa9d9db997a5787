package stop

import (
	"math"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// follow feeds text to the rules in spec, one byte for each token, until one of them ends it.
// The model is sure of the dots and of nothing else.
func follow(t *testing.T, spec, text string, seed int64) (finish string, progress *Progress) {
	t.Helper()
	rules, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	watch := Watch(rules)
	progress = &Progress{Survival: 1, Random: random.New("test", seed)}
	for _, token := range []byte(text) {
		progress.Tokens++
		progress.Text = append(progress.Text, token)
		progress.Margin = 0.1
		if token == '.' {
			progress.Margin = 0.95
		}
		finish = watch(progress)
		if finish != "" {
			break
		}
	}
	return finish, progress
}

func TestEachRuleEndsACompletionAtTheRightToken(t *testing.T) {
	for _, c := range []struct{ spec, text, wantFinish, wantText string }{
		{"marker", `\boxed{\frac{1}{2\}}} so`, "marker", `\boxed{\frac{1}{2\}}}`},
		{"marker", "```py\nx\n``` so", "marker", "```py\nx\n```"},
		{"marker", `\boxed{1 <answer>`, "", `\boxed{1 <answer>`},
		{"marker", `<think>\boxed{1}</think>\boxed{2} so`, "marker", `<think>\boxed{1}</think>\boxed{2}`},
		{"marker:after=12", "</answer>123456", "marker", "</answer>123"},
		{`marker:pattern="= \d+ "`, "1 + 2 = 30 so", "marker", "1 + 2 = 30 "},
		{"budget:tokens=3", "abcdef", "budget", "abc"},
		{"budget:tokens=3,pattern=b", "abcdef", "", "abcdef"},
		{"budget:tokens=4\nmarker:pattern=b", "abcdef", "marker", "ab"},
		{"confident:skip=0,run=3,pattern=!", "......!x..x.....", "confident", "......!x..x..."},
		{"confident:skip=0,run=3,pattern=!,margin=0.96", "!...............", "", "!..............."},
		{"confident:skip=1,run=3,pattern=!", "!...............", "", "!..............."},
	} {
		finish, progress := follow(t, c.spec, c.text, 0)
		if finish != c.wantFinish || string(progress.Text) != c.wantText {
			t.Errorf("%s on %q: got %q after %q, want %q after %q",
				c.spec, c.text, finish, progress.Text, c.wantFinish, c.wantText)
		}
	}
}

func TestWeightingSparedCompletionsByInverseSurvivalIsUnbiased(t *testing.T) {
	const trials = 20000
	totalWeight := 0.0
	for seed := range int64(trials) {
		finish, progress := follow(t, "budget:tokens=2,spare=0.05", "abcd", seed)
		if finish == "" {
			totalWeight += 1 / progress.Survival
		}
	}
	standardError := math.Sqrt(19.0 / trials) // One weight has a variance of 1 / 0.05 − 1.
	meanWeight := totalWeight / trials
	if math.Abs(meanWeight-1) > 4*standardError {
		t.Errorf("the mean weight is %g, want 1", meanWeight)
	}
}

func TestParseRefusesAPatternThatDoesNotCompile(t *testing.T) {
	for _, name := range Rules.Names() {
		if _, err := Parse(name + ":pattern=("); err == nil {
			t.Errorf("%s accepts it", name)
		}
	}
}
