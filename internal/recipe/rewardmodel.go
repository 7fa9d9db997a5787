package recipe

import (
	"fmt"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// addRewardModel carries out REWARD_MODEL. It replaces the verify command of the training by a score command.
// If REWARD_ARGS has a --weight, verify stays, and score adds to its reward.
func (c *compiler) addRewardModel(source string) (string, error) {
	if c.values["REWARD_MODEL"] == "" {
		c.warnIgnored("without REWARD_MODEL", "REWARD_ARGS")
		return source, nil
	}
	file, err := shell.Parse(source)
	if err != nil {
		return "", err
	}
	var verifies []*syntax.CallExpr
	for node := range syntax.Preorder(file.File) {
		call, isCall := node.(*syntax.CallExpr)
		if isCall && commandName(call) == "verify" {
			verifies = append(verifies, call)
		}
	}
	if len(verifies) != 1 || roundsCalls(file) != nil || c.Recipe.hasPhases || !c.Recipe.Trains() {
		return "", fmt.Errorf("%s takes no REWARD_MODEL: that needs a recipe that trains in one pipeline, "+
			"with verify and without rounds", c.Recipe.Name)
	}
	verify := verifies[0]
	stages := `score --reward-model "$REWARD_MODEL" $REWARD_ARGS`
	if hasFlag(Stages["score"].parse(c.lists["REWARD_ARGS"]), "weight") {
		stages = file.Text(verify, verify) + " |\n" + stages
	} else if c.data.test == nil {
		c.warnIgnored("with REWARD_MODEL, unless REWARD_ARGS has a --weight", "VERIFY_ARGS")
	}
	file.Replace(verify, verify, stages)
	return file.Edited(), nil
}
