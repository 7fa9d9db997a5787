// Package score is the stage that runs a model over tokens that were already sampled, and adds their log-probabilities
// and other features. The model may be the policy, the reference or a teacher, and may be given a different prompt than
// the one that the tokens were sampled under. The stage also runs reward models (reward.go) and critics (critic.go).
package score

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/rlpipe/rlpipe/internal/data/query"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
	"github.com/rlpipe/rlpipe/internal/stage/policy"
)

// Config holds the flags of score.
type Config struct {
	Model, Run, Policy string
	AllowChanges, EMA  bool
	As                 string // the prefix of the new columns' names, as in ref_logprobs
	Context            string
	Where, Features    []string
	TemplateArgs       string
	BatchTokens        int // 0 chooses the size from the free memory
	Device, DType      string

	RewardModel, Label string
	Weight             float64
	Critic             bool
	CriticModel        string
}

// Name says which of a pipeline's score stages this is.
func (c Config) Name() string {
	switch {
	case c.wantsValues():
		return "critic"
	case c.RewardModel != "" && c.As == "policy":
		return "reward"
	}
	return c.As
}

func (c Config) wantsValues() bool { return c.Critic || c.CriticModel != "" }

// outsideClassifier names the reward model or the critic to run, unless that is the run's own critic.
func (c Config) outsideClassifier() string {
	if c.Critic {
		return ""
	}
	return cmp.Or(c.RewardModel, c.CriticModel)
}

// checkClassifierFlags refuses the flags that mean nothing for the kind of model. Given is as in withWeightsForName.
func checkClassifierFlags(c Config, given func(flag string) bool) error {
	kind := "without --reward-model"
	unfit := []string{"weight", "label"}
	switch {
	case given("reward-model") && c.RewardModel == "":
		return errors.New("--reward-model is empty")
	case c.RewardModel != "":
		kind = "with --reward-model"
		unfit = []string{"model", "feature", "context", "ema", "critic", "critic-model"}
	case c.wantsValues():
		kind = "for a critic"
		unfit = []string{"as", "feature", "context", "ema", "weight", "label"}
	}
	for _, flag := range unfit {
		if given(flag) {
			return fmt.Errorf("--%s cannot be used %s", flag, kind)
		}
	}
	return nil
}

// Run scores every row of the stage's input.
func Run(s *cli.Stage, config Config) error {
	if err := checkClassifierFlags(config, s.Given); err != nil {
		return cli.Usagef("%w", err)
	}
	config = withWeightsForName(config, s.Given)
	s.Resolve("run", config.Run)
	if config.Policy != "" {
		s.Record("policy", config.Policy)
		s.Fix("--policy", strconv.Quote(config.Policy))
	}
	scorer, err := newScorer(s, config)
	if err != nil {
		return cli.Usagef("%w", err)
	}
	if scorer.context != nil && scorer.context.NamesPeers() { // it quotes other rows of the group, so read whole steps
		return s.MapSteps(scorer.score)
	}
	return s.MapStepsIfAny(scorer.score)
}

// withWeightsForName fills in the --policy and --run that --as implies. With --as ref, the version is the run's base
// model. A --model from outside the run, such as a teacher, is used without the run, even if the run began from that
// model. Given reports whether a flag was on the command line.
func withWeightsForName(c Config, given func(flag string) bool) Config {
	if name := c.outsideClassifier(); name != "" {
		if !given("as") {
			c.As = "model"
		}
		if !given("policy") && !policy.SameFile(name, c.Run) { // RLPIPE_POLICY is a version of RLPIPE_RUN
			c.Policy = ""
		}
		return c
	}
	otherModel := given("model") && !policy.SameFile(c.Model, c.Run)
	isReference := c.As == "ref" && !given("policy")
	isTeacher := c.As != "policy" && otherModel && c.Policy == "" && !c.EMA
	switch {
	case isReference && (!otherModel || c.Run == ""):
		c.Policy = "base"
	case isReference || isTeacher:
		c.Run = ""
		c.Policy = "latest"
	}
	return c
}

var plainName = regexp.MustCompile(`^\w+$`)

// newScorer parses the flags. The model is loaded later, when the first rows arrive.
func newScorer(s *cli.Stage, c Config) (*scorer, error) {
	if c.Model == "" && c.Run == "" && c.outsideClassifier() == "" {
		return nil, errors.New("no model: give --model or set RLPIPE_MODEL")
	}
	if !plainName.MatchString(c.As) {
		return nil, errors.New("--as takes a name of letters, digits and _, such as ref")
	}
	sc := &scorer{config: c, stage: s}
	var err error
	if sc.where, err = query.ParseConditions(c.Where); err != nil {
		return nil, fmt.Errorf("--where %w", err)
	}
	if c.Context != "" {
		if sc.context, err = template.ParseContext(c.Context); err != nil {
			return nil, fmt.Errorf("--context: %w", err)
		}
	}
	for _, spec := range c.Features {
		feature, err := Features.New(spec)
		if err != nil {
			return nil, err
		}
		sc.features = append(sc.features, feature)
	}
	return sc, checkOneTop(sc.features)
}
