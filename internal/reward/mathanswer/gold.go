package mathanswer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

// This file repairs and parses the gold answer, whose LaTeX data sets often damage.

// repairGold restores LaTeX that went through one round of string escapes too many, or too few.
func repairGold(gold string) string {
	if strings.ContainsAny(gold, "\a\b\f\v\t\r\n") {
		gold = restoreEscapes(gold)
	}
	if strings.HasPrefix(gold, "rac{") { // The form feed of "\frac" was trimmed as white space.
		gold = `\f` + gold
	}
	for strings.Contains(gold, `\\`) && isDoubled(gold) {
		gold = strings.ReplaceAll(gold, `\\`, `\`)
	}
	if strings.Contains(gold, `\\`) && !strings.Contains(gold, `\begin`) { // Only a matrix has a real use for \\.
		gold = doubledCommand().ReplaceAllString(gold, `\$1`)
	}
	return gold
}

// commandEnd matches what follows the name of a LaTeX command.
const commandEnd = `(?:[^A-Za-z]|$)`

var (
	escapeLetters = map[byte]string{'\a': "a", '\b': "b", '\f': "f", '\v': "v", '\t': "t", '\r': "r", '\n': "n"}
	// commandAfterSpace matches what is left of \times, \right or \neq once \t, \r or \n has become white space.
	// Tabs and line ends also occur as themselves, so the rest of a known command must follow.
	commandAfterSpace = lazy.Regexp(`^(?:` +
		`\t(?:imes|ext(?:bf|it|rm|normal|style)?|heta|anh?|au|frac|binom|riangle|ilde|herefore)` + commandEnd + `|` +
		`\to +(?:\\|\d)|` +
		`\r(?:ight(?:arrow)?|ho|floor|ceil|angle|brace|vert|m)` + commandEnd + `|` +
		`\n(?:eq|otin|abla|mid|leq|geq)` + commandEnd + `|\ne *(?:\d|-\d|\\pm)|\not *(?:=|\\))`)
	// \\frac, with the command as a group
	doubledCommand = lazy.Regexp(
		`\\\\((?:[dt]?frac|sqrt|left|right|text|mathrm|pi|infty|cdot|times|circ|boxed|pm)` + commandEnd + `)`)
	// two backslashes before what may be a command
	afterDoubled = lazy.Regexp(`\\\\(?:[A-Za-z]{2}|[{}()\[\]%$,!])`)
)

// restoreEscapes undoes what a string literal does to "\frac", which it turns into a form feed and "rac".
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
	// Nearly every line of a worked solution starts with a capital, so the first test usually avoids the regexp.
	return text[1] >= 'a' && commandAfterSpace().MatchString(text)
}

// isDoubled reports whether all backslashes come in pairs, some of which start a command.
// An undamaged matrix does not qualify, since its \begin has a single backslash.
func isDoubled(gold string) bool {
	return !strings.Contains(strings.ReplaceAll(gold, `\\`, ""), `\`) && afterDoubled().MatchString(gold)
}

var (
	// emptyCell matches what data frames and spreadsheets write for an empty cell.
	emptyCell = lazy.Regexp(`^(?:nan|null|nil|n/a|<na>|#n/a|#[a-z/0]+[!?]|[-–—?_.…*]+|\[\]|""|'')$`)
	// placeholder matches what data sets write for a problem without a short answer, such as "proof" or
	// "see solution". It expects lower case and no spaces.
	placeholder = lazy.Regexp(`^[(\[<]?(?:(?:a|the|by)?proofs?(?:problem|only|required|omitted|(?:is)?complete)?|` +
		`proved?|proven|q\.?e\.?d|missing|omitted|todo|tbd|placeholder|answers?(?:will|may)?var(?:y|ies)|` +
		`not_?found|not(?:given|provided|available|applicable)|no_?answer(?:given|provided|found)?|` +
		`(?:see|referto)(?:the)?(?:solution|proof|explanation|analysis|above|below)(?:above|below)?|` +
		`略|证明略?|(?:证明|答案)?(?:过程)?详?见(?:解析|解答|详解)|доказательство)[)\]>。]?$`)
)

// checkGoldIsUsable returns an error if no answer can be checked against gold. "None" and "no solution" are answers.
func checkGoldIsUsable(gold parsedAnswer) error {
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

// isJSONObject reports whether text is a JSON object or a Python dict, or a list of them. {} is the empty set.
func isJSONObject(text string) bool {
	text = strings.TrimSpace(text)
	start := strings.TrimLeft(text, "[ \n")
	if !strings.HasPrefix(start, "{") || !strings.Contains(text, ":") {
		return false
	}
	return json.Valid([]byte(text)) || strings.HasPrefix(start, "{'") // as Python prints one
}

// IsUsableGold reports whether [Check] can compare anything with gold.
func IsUsableGold(gold string) bool {
	_, err := readGold(gold)
	return err == nil
}

// readGold repairs and parses a gold, which is a bare answer or a worked solution.
func readGold(gold string) (parsedAnswer, error) {
	gold = repairGold(gold)
	marked, found := MarkedGold(gold)
	if found {
		gold = marked
	}
	if len(gold) > maxAnswerBytes {
		return parsedAnswer{}, fmt.Errorf("the gold answer is longer than %d bytes", maxAnswerBytes)
	}
	want := parseAnswer(gold)
	return want, checkGoldIsUsable(want)
}

// MarkedGold returns the answer that a worked solution marks. The answer is empty if its marker is not closed.
func MarkedGold(solution string) (gold string, found bool) {
	if len(solution) < len("#### 1") {
		return "", false
	}
	boxed := BoxedGold(solution)
	if boxed != "" || strings.Contains(solution, `\boxed{`) {
		return boxed, true
	}
	if !strings.ContainsAny(solution, "#\n<答") && !strings.Contains(solution, "nswer") {
		return "", false
	}
	answer, err := final.Find(final.Reply{Text: solution}, reader{wantsWords: true})
	return answer.String(), err == nil && answer.Source.IsMarker()
}

// BoxedGold returns what the boxes of a worked solution hold, as one list if they differ.
func BoxedGold(solution string) string {
	if !strings.Contains(solution, "box") && !strings.Contains(solution, "\boxed") { // "\b" here is a backspace.
		return ""
	}
	boxes := final.Answer{Parts: final.Boxes(repairGold(solution))}
	if len(boxes.Parts) < 2 || len(boxes.String()) > maxAnswerBytes {
		return boxes.String()
	}
	last := boxes.Parts[len(boxes.Parts)-1].Text
	boxes.Parts = withoutRestatements(boxes.Parts)
	if len(boxes.Parts) == 1 && Same(boxes.Parts[0].Text, last) { // Data sets list the last box as the answer.
		return last
	}
	return boxes.String()
}
