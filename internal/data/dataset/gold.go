package dataset

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/template"
	"github.com/rlpipe/rlpipe/internal/reward/mathanswer"
)

const (
	verlAnswerColumn = "reward_model.ground_truth"
	solutionColumn   = "solution"
	// A text of more than maxBareAnswer bytes looks like a worked solution, and not like an answer.
	maxBareAnswer = 200
)

// answerColumns may hold the gold of an open question. They are tried in order.
var answerColumns = []string{
	"answer", "final_answer", verlAnswerColumn, "ground_truth", "target", solutionColumn,
	"golden_answers", "possible_answers", "answers",
}

// A gold is a row's reference answer, in the form that its verifier reads.
type gold struct {
	text     string // empty if the row has no gold
	verifier string // empty if the form calls for no special verifier
	numbers  []any  // the numbers of a Countdown problem
}

// A goldLocation says where in a cell the gold was found. It completes the note `answers from ... "COLUMN"`.
type goldLocation string

const (
	wholeCell     goldLocation = ""
	afterHashes   goldLocation = "after the #### in "
	insideBox     goldLocation = `the \boxed{} in `
	wholeLongText goldLocation = `the whole of a long text, with no #### or \boxed{}, in `
)

// readGolds sets the gold of each problem that has no options. It reports whether the data has a column of answers.
func (c *Converter) readGolds(data *format.Batch, problems []problem) bool {
	fields := c.candidateFields(data, answerColumns)
	for _, f := range fields {
		// Scanning the field as the column answer gives the original text of a float32 or a CSV cell. The scan fails
		// for lists and objects, which then keep their decoded values.
		scan := format.NewScanner(f.data.Rename(fieldColumn, format.Answer.Name()))
		texts := format.Answer.Lookup(scan)
		noted := map[goldLocation]bool{}
		for i := range problems {
			p := &problems[i]
			if p.gold.text != "" || p.options != nil {
				continue
			}
			value := f.value(i)
			if value == nil || isNaN(value) {
				continue
			}
			if scan.Err() == nil {
				value = texts.Values[i]
			}
			var location goldLocation
			p.gold, location = c.readGold(p, row{data, i}, f.usualName, value)
			if p.gold.text != "" && !noted[location] {
				noted[location] = true
				c.notef("answers from %s%q", location, f.name)
			}
		}
	}
	return fields != nil
}

// readGold returns the gold in the value that a row has in a column.
func (c *Converter) readGold(p *problem, r row, column string, value any) (gold, goldLocation) {
	if c.isLiteralAnswer(p, column, value) {
		text, location := extractAnswer(column, template.AsText(value))
		return gold{text: text}, location
	}
	compound, isCompound := compoundGold(r, column, value)
	if isCompound && p.allows(compound.verifier) {
		location := wholeCell
		if compound.verifier == "" && compound.text != "" { // an item of the list may be a worked solution
			compound.text, location = extractAnswer(column, compound.text)
		}
		return compound, location
	}
	text := template.AsText(unwrapSingleText(value))
	aliases, hasAliases := scalarTexts(r.value("answer_aliases")) // as in MuSiQue
	if hasAliases && p.allows(aliasVerifier) {
		return aliasGold(append([]string{trimGold(text)}, aliases...)), wholeCell
	}
	answer, location := extractAnswer(column, text)
	if isReferenceReply(r, answer) {
		return gold{text: answer, verifier: noVerifier}, location
	}
	return gold{text: answer}, location
}

// isLiteralAnswer reports whether text such as ['a', 'b'] is itself the answer, as it is where a task asks what a
// program returns. That is assumed if the user names the column or the verifier. Otherwise the text is taken to be a
// list that pandas has written out.
func (c *Converter) isLiteralAnswer(p *problem, column string, value any) bool {
	text, isText := value.(string)
	userChose := p.namedVerifier != "" || c.isUserColumn(column)
	if !isText || !userChose || slices.Contains(aliasColumns, column) {
		return false
	}
	return !isScalar(decodeLiteral(text)) && !json.Valid([]byte(text))
}

// unwrapSingleText turns ["70"] into "70", even if the list is stored as text. It leaves other values alone.
func unwrapSingleText(value any) any {
	items, _ := decodeLiteral(value).([]any)
	if len(items) != 1 {
		return value
	}
	if text, ok := items[0].(string); ok {
		return text
	}
	return value
}

// sentence matches a run of words that is too long to be part of a formula.
var sentence = regexp.MustCompile(`(?:\pL+[,.]? ){8}|\p{Han}{12}`)

// isReferenceReply reports whether a gold is a reply for a judge to compare with, which no rule can match.
func isReferenceReply(r row, text string) bool {
	if member(r.stored("reward_model"), "style") == "model" { // verl's mark for rows that a reward model scores
		return true
	}
	if len(text) <= maxBareAnswer || !sentence.MatchString(text) {
		return false
	}
	_, hasMarkedAnswer := mathanswer.MarkedGold(text)
	return !hasMarkedAnswer
}

// In a string literal that was not escaped, \frac, \times, \rho and \neq begin with a control character.
// The math verifier repairs such golds, so the character must reach it.
var (
	mangledStart   = regexp.MustCompile(`^\s*?([\t\n\v\f\r][a-z])`)
	mangledNewline = regexp.MustCompile(`\n(?:eq?|ot(?:in)?|abla|mid|[lg]eq)\b`)
)

// trimGold trims white space, but keeps a leading control character that may be the start of a TeX command.
func trimGold(text string) string {
	if text != "" && text[0] <= ' ' {
		match := mangledStart.FindStringSubmatchIndex(text)
		if match != nil {
			return strings.TrimRightFunc(text[match[2]:], unicode.IsSpace)
		}
	}
	return strings.TrimSpace(text)
}

// hasLineBreak reports whether text has a newline that is not the start of a TeX command.
func hasLineBreak(text string) bool {
	return strings.Count(text, "\n") > len(mangledNewline.FindAllString(text, -1))
}

// extractAnswer returns the final answer in a column's text, which may be a worked solution.
func extractAnswer(column, text string) (string, goldLocation) {
	text = trimGold(text)
	if column == verlAnswerColumn { // by convention a bare answer, or else test cases
		return text, wholeCell
	}
	marked := answerAfterHashes(text)
	if marked != "" {
		return marked, afterHashes
	}
	boxed := mathanswer.BoxedGold(text)
	if boxed != "" {
		return boxed, insideBox
	}
	isWorked := len(text) > maxBareAnswer || hasLineBreak(text)
	switch {
	case !isWorked:
		return text, wholeCell
	case column == solutionColumn: // a solution without a marked answer gives no gold
		return "", wholeCell
	}
	return text, wholeLongText
}

// answerAfterHashes reads GSM8K's "#### 72" on the last line. On an earlier line that sign is a Markdown heading.
func answerAfterHashes(text string) string {
	const marker = "####"
	start := strings.LastIndex(text, marker)
	if start < 0 || hasLineBreak(text[start:]) || strings.HasSuffix(text[:start], "#") {
		return ""
	}
	return trimGold(text[start+len(marker):])
}
