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

// An Instruction is one kind, with its arguments.
type Instruction struct {
	ID    string
	check check
}

// A check reports whether a reply, which is not blank, follows an instruction.
type check func(reply string) bool

// Read returns the instructions of a row from the JSON of its two lists. Each element of kwargs is
// an object or an object's JSON text. Where the reference checker would draw a missing argument at
// random, Read fails.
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
		if instructions[i] = (Instruction{id, build(a)}); a.err != nil {
			return nil, fmt.Errorf("%s: %w", id, a.err)
		}
	}
	return instructions, nil
}

// Followed reports whether reply follows the instruction. If loose, it is enough that it does so
// without its asterisks, its first line, its last line, or any of these together.
func (in Instruction) Followed(reply string, loose bool) bool {
	forms := []string{reply}
	if loose {
		lines := strings.Split(reply, "\n")
		last := len(lines) - 1
		for _, kept := range [][]string{lines[1:], lines[:last], lines[1:max(1, last)]} {
			forms = append(forms, strings.TrimSpace(strings.Join(kept, "\n")))
		}
		for _, form := range forms {
			forms = append(forms, strings.ReplaceAll(form, "*", ""))
		}
	}
	return slices.ContainsFunc(forms, func(form string) bool { return !blank(form) && in.check(form) })
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// arguments are an instruction's kwargs. Reading one that is missing or unusable sets err.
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
		if text, _ := kwargs.(string); json.Unmarshal([]byte(text), &a.values) != nil {
			a.err = errors.New("its kwargs are not an object")
		}
	}
	return a
}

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
	a.require(!blank(text), name, "text")
	return strings.TrimSpace(text)
}

func (a *arguments) lowerCaseTexts(name string) []string {
	items, _ := a.values[name].([]any)
	a.require(len(items) > 0, name, "a list of words")
	texts := make([]string, len(items))
	for i, item := range items {
		text, _ := item.(string)
		a.require(!blank(text), name, "a list of words")
		texts[i] = strings.ToLower(text)
	}
	return texts
}

// bounded returns the check that count stands in a relation to a number.
func (a *arguments) bounded(relationName, numberName string, count func(string) int) check {
	relation, bound := a.values[relationName], a.number(numberName)
	a.require(relation == "at least" || relation == "less than", relationName, `"at least" or "less than"`)
	return func(reply string) bool { return (count(reply) >= bound) == (relation == "at least") }
}
