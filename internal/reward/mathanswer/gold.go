package mathanswer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// repairGold restores LaTeX that went through one round of string escapes too many, or too few.
func repairGold(gold string) string {
	if strings.ContainsAny(gold, "\a\b\f\v\t\r\n") {
		gold = restoreEscapes(gold)
	}
	if strings.HasPrefix(gold, "rac{") { // the form feed was trimmed as white space
		gold = `\f` + gold
	}
	for strings.Contains(gold, `\\`) && isDoubled(gold) {
		gold = strings.ReplaceAll(gold, `\\`, `\`)
	}
	if strings.Contains(gold, `\\`) && !strings.Contains(gold, `\begin`) { // so there are no rows to break
		gold = doubledCommand().ReplaceAllString(gold, `\$1`)
	}
	return gold
}

var (
	escapeLetters = map[byte]string{'\a': "a", '\b': "b", '\f': "f", '\v': "v", '\t': "t", '\r': "r", '\n': "n"}
	// Tabs and line ends also occur as themselves, so the rest of a command must follow them.
	commandAfterSpace = lazy.Regexp(`^(?:` +
		`\t(?:imes|ext(?:bf|it|rm|normal|style)?|heta|anh?|au|frac|binom|riangle|ilde|herefore)(?:[^A-Za-z]|$)|\to +(?:\\|\d)|` +
		`\r(?:ight(?:arrow)?|ho|floor|ceil|angle|brace|vert|m)(?:[^A-Za-z]|$)|` +
		`\n(?:eq|otin|abla|mid|leq|geq)(?:[^A-Za-z]|$)|\ne *(?:\d|-\d|\\pm)|\not *(?:=|\\))`)
	doubledCommand = lazy.Regexp(
		`\\\\((?:[dt]?frac|sqrt|left|right|text|mathrm|pi|infty|cdot|times|circ|boxed|pm)(?:[^A-Za-z]|$))`)
	afterDoubled = lazy.Regexp(`\\\\(?:[A-Za-z]{2}|[{}()\[\]%$,!])`)
)

// restoreEscapes undoes what a string literal does to "\frac": a form feed, and then "rac".
func restoreEscapes(gold string) string {
	var repaired strings.Builder
	for i := range len(gold) {
		letter := ""
		if gold[i] < ' ' && i+1 < len(gold) && isLetter(rune(gold[i+1])) {
			letter = escapeLetters[gold[i]]
		}
		isSpace := gold[i] == '\t' || gold[i] == '\r' || gold[i] == '\n'
		if letter == "" || isSpace && !mayContinueCommand(gold[i:]) {
			repaired.WriteByte(gold[i])
			continue
		}
		repaired.WriteString(`\` + letter)
	}
	return repaired.String()
}

func mayContinueCommand(text string) bool {
	// Nearly every line of a worked solution starts with a capital, and is spared the pattern.
	return text[1] >= 'a' && commandAfterSpace().MatchString(text)
}

// isDoubled reports whether all backslashes come in pairs, some of which start a command.
// A matrix that is intact has a single one in \begin.
func isDoubled(gold string) bool {
	return !strings.Contains(strings.ReplaceAll(gold, `\\`, ""), `\`) && afterDoubled().MatchString(gold)
}

var (
	// What data frames and spreadsheets write for an empty cell.
	emptyCell = lazy.Regexp(`^(?:nan|null|nil|n/a|<na>|#n/a|#[a-z/0]+[!?]|[-–—?_.…*]+|\[\]|""|'')$`)
	// What data sets write for a problem without a short answer, in lower case and without spaces.
	placeholder = lazy.Regexp(`^[(\[<]?(?:(?:a|the|by)?proofs?(?:problem|only|required|omitted|(?:is)?complete)?|` +
		`proved?|proven|q\.?e\.?d|missing|omitted|todo|tbd|placeholder|answers?(?:will|may)?var(?:y|ies)|` +
		`not_?found|not(?:given|provided|available|applicable)|no_?answer(?:given|provided|found)?|` +
		`(?:see|referto)(?:the)?(?:solution|proof|explanation|analysis|above|below)(?:above|below)?|` +
		`略|证明略?|(?:证明|答案)?(?:过程)?详?见(?:解析|解答|详解)|доказательство)[)\]>。]?$`)
)

// usableGold says why no answer can be checked against gold. "None" and "no solution" are answers.
func usableGold(gold reading) error {
	if gold.quantity != nil {
		return nil
	}
	text := strings.ToLower(asText(gold.text))
	hasDigits := strings.ContainsAny(text, "123456789")
	switch {
	case text == "", !hasDigits && emptyCell().MatchString(text):
		return errors.New("no gold answer")
	case !hasDigits && placeholder().MatchString(text):
		return fmt.Errorf("the gold answer %q is a placeholder", gold.written)
	case isJSONObject(gold.written):
		return errors.New("the gold answer is a JSON object, which math cannot check")
	}
	return nil
}

// isJSONObject is false for {}, which is the empty set.
func isJSONObject(text string) bool {
	text = strings.TrimSpace(text)
	start := strings.TrimLeft(text, "[ \n")
	if !strings.HasPrefix(start, "{") || !strings.Contains(text, ":") {
		return false
	}
	return json.Valid([]byte(text)) || strings.HasPrefix(start, "{'") // as Python prints one
}
