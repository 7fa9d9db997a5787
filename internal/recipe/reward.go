package recipe

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// addRewardTerm carries out add_to_reward. It replaces the reward flags in VERIFY_ARGS by one --verifier, which is
// the user's reward plus the recipe's term. If the user names no reward, the term is added to each row's own verifier.
func (c *compiler) addRewardTerm() error {
	if c.rewardTerm == "" {
		return nil
	}
	var terms []string
	var otherFlags []shell.Word
	previous := ""
	for _, a := range Stages["verify"].merge(c.parts["VERIFY_ARGS"]) {
		switch a.flag {
		case "verifier":
			terms = append(terms, "("+a.value+")")
		case "python", "exec":
			terms = append(terms, a.flag+":"+quoteSetting(a.value))
		default:
			otherFlags = append(otherFlags, a.words...)
			continue
		}
		// As in verify itself, --python is the only reward flag that may be repeated.
		if previous != "" && (previous != "python" || a.flag != "python") {
			return fmt.Errorf("VERIFY_ARGS has --%s after --%s; to add them up, write --verifier '%s'",
				a.flag, previous, strings.Join(terms, " + "))
		}
		previous = a.flag
	}
	if terms == nil {
		terms = []string{"row"}
	}
	reward := strings.Join(append(terms, c.rewardTerm), " + ")
	c.define("VERIFY_ARGS", append(otherFlags, shell.Literals("--verifier", reward)...))
	return nil
}

// quoteSetting quotes the value of a verifier's setting. It always adds the quotes, even where they are not needed,
// because existing runs recorded the quoted form and would otherwise refuse to resume.
func quoteSetting(value string) string {
	return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
}
