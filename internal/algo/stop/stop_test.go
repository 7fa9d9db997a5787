package stop

import (
	"math"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/random"
)

// follow feeds a rule one byte for each token. The model is sure of the dots.
func follow(t *testing.T, spec, text string, seed int64) (string, *Progress) {
	rules, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	watch, p := Watch(rules), &Progress{Survival: 1, Random: random.New("test", seed)}
	for _, c := range []byte(text) {
		if p.Tokens, p.Text, p.Margin = p.Tokens+1, append(p.Text, c), 0.1; c == '.' {
			p.Margin = 0.95
		}
		if finish := watch(p); finish != "" {
			return finish, p
		}
	}
	return "", p
}

func TestRules(t *testing.T) {
	for _, c := range []struct{ spec, text, finish, kept string }{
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
		if finish, p := follow(t, c.spec, c.text, 0); finish != c.finish || string(p.Text) != c.kept {
			t.Errorf("%s on %q: %q after %q", c.spec, c.text, finish, p.Text)
		}
	}
}

func TestWeighingTheSparedByTheirLuckLeavesNoBias(t *testing.T) {
	const trials = 20000
	sum := 0.0
	for seed := range int64(trials) {
		if finish, p := follow(t, "budget:tokens=2,spare=0.05", "abcd", seed); finish == "" {
			sum += 1 / p.Survival
		}
	}
	if spread := math.Sqrt(19.0 / trials); math.Abs(sum/trials-1) > 4*spread {
		t.Errorf("the mean weight is %g", sum/trials)
	}
}
