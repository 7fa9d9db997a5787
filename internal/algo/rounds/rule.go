// Package rounds has the rules of the rounds command, which decide what to sample next after seeing rewards.
//
// Each rule is a file of its own and a line in [Rules]. It receives a [Step] with the step's prompts, sends requests
// through the child pipeline any number of times, and returns the rollouts to train on.
// A request is a prompt row, with columns such as samples that say how to answer it. docs/rounds.md lists the columns.
// The child pipeline is the command's second argument, usually "sample | verify".
package rounds

import (
	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

// Rules lists the choices of the rounds command.
var Rules = method.NewRegistry("rule",
	dapoMethod,
	horaMethod,
	duetMethod,
	lopeMethod,
	prefixSamplingMethod,
	sgacMethod,
	cipoMethod,
	imaxMethod,
	festMethod,
	sortMethod,
	vprMethod,
	dpaMethod,
	traceLiftMethod,
	execMethod,
)

// A Rule makes the rollouts of a step from its prompts. It may also be [Stateful], a [Closer] or a [Resumer].
type Rule interface {
	// Rollouts returns the step's rows. Rows that must not be trained on have keep set to false.
	Rollouts(step *Step) (*format.Batch, error)
}

// Stateful is a rule that uses [Step.State]. The stage saves the state with the run.
type Stateful interface {
	// KeepsState only marks the rule, and is never called.
	KeepsState()
}

// A Closer is a rule that holds something, such as a process, to release after the last step.
type Closer interface {
	Close()
}

// A Resumer is a rule with a setting that may change during a run, because the setting does not alter any step's
// rollouts.
type Resumer interface {
	// CanResume reports whether the rule may continue a run that was begun with other settings.
	// The argument is the run's original spec, in the canonical form that [Parse] returns.
	CanResume(recorded string) bool
}

// Parse builds the rule that spec names. It also returns spec in canonical form, with every setting spelled out.
func Parse(spec string) (rule Rule, canonical string, err error) {
	spec = expandExecShorthand(spec)
	rule, err = Rules.New(spec)
	if err != nil {
		return nil, "", err
	}
	canonical, err = Rules.Canonical(spec)
	return rule, canonical, err
}
