// Package ifeval checks the 25 kinds of verifiable instruction of IFEval (Zhou et al., 2023).
package ifeval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// An Instruction is one constraint on a reply, such as "at least 300 words".
type Instruction struct {
	ID    string // its kind, such as length_constraints:number_words
	check check
}

// A check reports whether a reply, which is not blank, follows an instruction.
type check func(reply string) bool

// Read returns a row's instructions from its columns instruction_id_list and kwargs, both as JSON.
// Each element of kwargs is an object, or an object as JSON text. A missing argument is an error,
// whereas the reference checker would choose a value at random.
func Read(idList, kwargsList string) ([]Instruction, error) {
	var ids []string
	var kwargs []any
	switch {
	case json.Unmarshal([]byte(idList), &ids) != nil:
		return nil, errors.New("instruction_id_list is not a list of names")
	case len(ids) == 0:
		return nil, errors.New("no instructions")
	case json.Unmarshal([]byte(kwargsList), &kwargs) != nil:
		return nil, errors.New("kwargs is not a list")
	case kwargs == nil:
		kwargs = make([]any, len(ids))
	case len(kwargs) != len(ids):
		return nil, fmt.Errorf("there are %d instructions and %d kwargs", len(ids), len(kwargs))
	}
	instructions := make([]Instruction, len(ids))
	for i, id := range ids {
		id = strings.TrimPrefix(id, "en:")
		build, known := kinds[id]
		if !known {
			return nil, fmt.Errorf("unknown instruction %q", id)
		}
		a := newArguments(kwargs[i])
		instructions[i] = Instruction{ID: id, check: build(a)}
		if a.err != nil {
			return nil, fmt.Errorf("%s: %w", id, a.err)
		}
	}
	return instructions, nil
}

// Followed reports whether reply follows the instruction. If loose, the reply also passes if it follows the
// instruction after removing its asterisks, its first line, its last line, or any combination of these.
func (in Instruction) Followed(reply string, loose bool) bool {
	variants := []string{reply}
	if loose {
		variants = looseVariants(reply)
	}
	return slices.ContainsFunc(variants, func(text string) bool { return !isBlank(text) && in.check(text) })
}

// looseVariants returns the eight forms of a reply that IFEval's loose accuracy tries.
func looseVariants(reply string) []string {
	lines := strings.Split(reply, "\n")
	last := len(lines) - 1
	join := func(lines []string) string { return strings.TrimSpace(strings.Join(lines, "\n")) }
	variants := []string{reply, join(lines[1:]), join(lines[:last]), join(lines[1:max(1, last)])}
	for _, variant := range slices.Clone(variants) {
		variants = append(variants, strings.ReplaceAll(variant, "*", ""))
	}
	return variants
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// arguments are one instruction's kwargs. Reading an argument that is missing or unusable sets err, so that the
// builder of a check needs no error handling.
type arguments struct {
	values map[string]any
	err    error
}

func newArguments(kwargs any) *arguments {
	a := &arguments{}
	switch kwargs := kwargs.(type) {
	case nil:
	case map[string]any:
		a.values = kwargs
	default:
		text, _ := kwargs.(string)
		if json.Unmarshal([]byte(text), &a.values) != nil {
			a.err = errors.New("its kwargs are not an object")
		}
	}
	return a
}

// require records the error "NAME must be WANT" unless ok, or unless there is an error already.
func (a *arguments) require(ok bool, name, want string) {
	if !ok {
		a.err = cmp.Or(a.err, fmt.Errorf("%s must be %s", name, want))
	}
}

func (a *arguments) number(name string) int {
	n, ok := a.values[name].(float64)
	a.require(ok && n >= 0 && n <= math.MaxInt32 && n == math.Trunc(n), name, "a whole number")
	return int(n)
}

func (a *arguments) text(name string) string {
	text, _ := a.values[name].(string)
	a.require(!isBlank(text), name, "text")
	return strings.TrimSpace(text)
}

func (a *arguments) lowerCaseTexts(name string) []string {
	items, _ := a.values[name].([]any)
	a.require(len(items) > 0, name, "a list of words")
	texts := make([]string, len(items))
	for i, item := range items {
		text, _ := item.(string)
		a.require(!isBlank(text), name, "a list of words")
		texts[i] = strings.ToLower(text)
	}
	return texts
}

// countCheck returns the check that count(reply) is "at least" or "less than" a number. The relation and
// the number are the arguments of the given names.
func (a *arguments) countCheck(relationName, numberName string, count func(string) int) check {
	relation := a.values[relationName]
	bound := a.number(numberName)
	a.require(relation == "at least" || relation == "less than", relationName, `"at least" or "less than"`)
	if relation == "at least" {
		return func(reply string) bool { return count(reply) >= bound }
	}
	return func(reply string) bool { return count(reply) < bound }
}
