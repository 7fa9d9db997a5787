package recipe

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Setting is one NAME=VALUE that a recipe takes.
type Setting struct {
	Name    string
	Default string

	required bool     // it must not be empty
	count    bool     // it is a whole number above 0
	whole    bool     // it is a whole number, which may be 0
	signed   bool     // it is a whole number, which may be negative
	choices  []string // it is one of these

	list  bool // it is split into words, which the recipe uses as an unquoted $NAME
	data  bool // it is a list of files or tasks that stands in for DATA
	model bool // it names a judge or an adviser, whose default is fit only for a small model
}

// CommonSettings returns the settings that every recipe takes. docs/recipes.md says what they mean.
// An empty default either turns a feature off or is filled in by [Recipe.Resolve].
func CommonSettings() []Setting {
	return []Setting{
		{Name: "MODEL", Default: "HuggingFaceTB/SmolLM2-135M-Instruct", required: true},
		{Name: "DATA"},
		{Name: "TASK"},
		{Name: "EVAL_DATA"},
		{Name: "HOLDOUT"},
		{Name: "EVAL_EVERY", count: true},
		{Name: "EVAL_WITH", list: true},
		{Name: "RUN"},
		{Name: "STEPS", Default: "30", count: true},
		{Name: "BATCH", Default: "8", count: true},
		{Name: "GROUP", Default: "8", count: true},
		{Name: "MAX_TOKENS", count: true},
		{Name: "LR", Default: "2e-4", required: true},
		{Name: "SEED", Default: "0", required: true, signed: true},
		{Name: "ALLOW_CHANGES", choices: []string{"yes", "no"}},
		{Name: "PROMPTS_ARGS", list: true},
		{Name: "SAMPLE_ARGS", list: true},
		{Name: "VERIFY_ARGS", list: true},
		{Name: "SCORE_ARGS", list: true},
		{Name: "ADVANTAGE_ARGS", list: true},
		{Name: "UPDATE_ARGS", list: true},
		{Name: "EVAL_ARGS", list: true},
	}
}

// These allow no leading zero, because bash would read such a number as octal.
var (
	countPattern  = regexp.MustCompile(`^[1-9][0-9]*$`)
	wholePattern  = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)
	signedPattern = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)
)

// isInteger reports whether check lets only whole numbers pass.
func (s Setting) isInteger() bool { return s.count || s.whole || s.signed }

// check refuses a value of the wrong kind. A setting may be empty if its default is.
func (s Setting) check(value string) error {
	switch {
	case value == "" && s.required:
		return fmt.Errorf("%s is empty", s.Name)
	case value == "" && s.Default == "":
		return nil
	case s.count && !countPattern.MatchString(value):
		return fmt.Errorf("%s must be a whole number above 0, not '%s'", s.Name, value)
	case s.whole && !wholePattern.MatchString(value), s.signed && !signedPattern.MatchString(value):
		return fmt.Errorf("%s must be a whole number, not '%s'", s.Name, value)
	case s.choices != nil && !slices.Contains(s.choices, value):
		last := len(s.choices) - 1
		return fmt.Errorf("%s is %s or %s, not '%s'", s.Name, strings.Join(s.choices[:last], ", "), s.choices[last], value)
	}
	return nil
}
