package mathanswer

import (
	"cmp"
	"strings"
)

// Keys narrow down which of many answers are worth giving to [Same]: two that are exactly equal nearly always
// share a key. An answer and its rounding do not.
func Keys(answer string) []string {
	if len(answer) > maxAnswerBytes {
		return nil
	}
	r := read(answer)
	keys := []string{"text " + strings.ToLower(asText(r.text))}
	formulas := r.formulas(true)
	if number := cmp.Or(r.quantity, r.result, r.doubtful); number != nil {
		formulas = append(formulas, number.formula())
	}
	for _, f := range formulas {
		if signature := f.Signature(); signature != "" {
			keys = append(keys, signature)
		}
	}
	return keys
}
