package mathanswer

import (
	"cmp"
	"strings"
)

// Keys returns fingerprints of an answer, so that a caller with many answers need call [Same] only on those that share
// a key. Two answers that are exactly equal nearly always share a key. An answer and its rounded value do not.
func Keys(answer string) []string {
	if len(answer) > maxAnswerBytes {
		return nil
	}
	parsed := parseAnswer(answer)
	keys := []string{"text " + strings.ToLower(asText(parsed.text))}
	formulas := parsed.formulas(true)
	if number := cmp.Or(parsed.number(), parsed.ambiguous); number != nil {
		formulas = append(formulas, number.formula())
	}
	for _, f := range formulas {
		if signature := f.Signature(); signature != "" {
			keys = append(keys, signature)
		}
	}
	return keys
}
