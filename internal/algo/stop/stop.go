// Package stop has the stopping rules of sample --stop-when, which end a completion before the model does.
// Each rule is a file of its own and a line in [Rules].
package stop

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// Rules lists the choices of sample --stop-when.
var Rules = method.NewRegistry("stopping rule",
	markerMethod,
	budgetMethod,
	confidentMethod,
)

// A Condition is a stopping rule with its settings. One Condition serves many completions at once.
type Condition interface {
	// NewWatcher starts to follow one completion.
	NewWatcher() Watcher
	// ReadsMargin reports whether the watchers read [Progress.Margin], which costs the sampler extra work.
	ReadsMargin() bool
}

// A Watcher is called after each token of one completion, and reports whether the completion should end there.
type Watcher func(*Progress) bool

// Progress describes a completion that is being sampled.
type Progress struct {
	Tokens int
	Text   []byte
	// StartsInReasoning says that the prompt opened the reasoning, so Text lacks the opening tag.
	StartsInReasoning bool
	// Margin is the likeliest token's probability minus the second likeliest's, at the last position.
	Margin float64
	// Survival is the probability that the completion was allowed to get this far. It starts at 1, and a rule that
	// spares a completion by chance multiplies Survival by that chance.
	Survival float64
	// Random is this completion's own source of random numbers.
	Random *random.Stream
}

// A Rule is a stopping rule that the user has chosen.
type Rule struct {
	// Margins says that the rule reads [Progress.Margin].
	Margins bool

	name      string
	condition Condition
}

// Parse reads rules of the form NAME:key=value,key=value, one on each line. It skips empty lines.
func Parse(lines string) ([]Rule, error) {
	var rules []Rule
	for line := range strings.Lines(lines) {
		spec := strings.TrimSpace(line)
		if spec == "" {
			continue
		}
		condition, err := Rules.New(spec)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(spec, ":")
		rules = append(rules, Rule{
			Margins:   condition.ReadsMargin(),
			name:      strings.TrimSpace(name),
			condition: condition,
		})
	}
	return rules, nil
}

// Watch starts to follow one completion. Call the returned function after each token. That function returns the name of
// the first rule that ends the completion, for the column finish, or "" if the completion goes on.
func Watch(rules []Rule) func(*Progress) string {
	watchers := make([]Watcher, len(rules))
	for i, rule := range rules {
		watchers[i] = rule.condition.NewWatcher()
	}
	return func(progress *Progress) string {
		for i, shouldStop := range watchers {
			if shouldStop(progress) {
				return rules[i].name
			}
		}
		return ""
	}
}
