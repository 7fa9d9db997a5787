package method_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/method"
)

var (
	plain = method.Entry[string]{Name: "plain", Summary: "no settings", New: func(method.Values) (string, error) { return "plain", nil }}
	fancy = method.Entry[string]{
		Name:    "fancy",
		Summary: "every kind of setting",
		Settings: []method.Setting{
			method.Float("tau", 0.2, "a share"),
			method.Int("k", 4, "a count"),
			method.Bool("strict", false, "a switch"),
			method.String("pattern", "", "some text"),
			method.Choice("reward", []string{"binary", "pass-rate"}, "a choice"),
		},
		New: func(v method.Values) (string, error) {
			if v.Int("k") < 1 {
				return "", errors.New("k must be positive")
			}
			return fmt.Sprintln(v.Float("tau"), v.Given("tau"), v.Int("k"), v.Bool("strict"), v.String("pattern"), v.String("reward")), nil
		},
	}
	registry = method.NewRegistry("rule", plain, fancy)
)

func TestNew(t *testing.T) {
	for spec, want := range map[string]string{
		"plain":                            "plain",
		"fancy":                            "0.2 false 4 false  binary\n",
		"fancy:tau=0.2, k=010,strict=true": "0.2 true 10 true  binary\n",
		"fancy:pattern=a{1,3}:=,reward=pass-rate": "0.2 false 4 false a{1,3}:= pass-rate\n",
		"fancier":                     `unknown rule "fancier"; the known ones are plain, fancy`,
		"plain:k=1":                   "rule plain: it takes no settings",
		"fancy:taw=1":                 `rule fancy: unknown setting "taw"; the known ones are tau, k, strict, pattern, reward`,
		"fancy:tau":                   "rule fancy: tau needs a value, as in tau=0.2",
		"fancy:tau=nan":               `rule fancy: tau must be a number, not "nan"`,
		"fancy:k=1.5":                 `rule fancy: k must be a whole number, not "1.5"`,
		"fancy:k=1,k=2":               "rule fancy: k is given twice",
		"fancy:reward=x":              `rule fancy: reward must be one of binary, pass-rate, not "x"`,
		"fancy:k=0":                   "rule fancy: k must be positive",
		`fancy:pattern="\d,k=""",k=2`: `0.2 false 2 false \d,k=" binary` + "\n",
		`fancy:pattern="a`:            "rule fancy: a quote is not closed",
		`fancy:pattern="a"b`:          "rule fancy: text follows a closing quote; inside quotes, write a quote twice",
	} {
		got, err := registry.New(spec)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestCanonical(t *testing.T) {
	const want = "fancy:tau=0.5,k=4,strict=false,pattern=,reward=binary"
	for _, spec := range []string{"fancy:k=4,tau=.50", want} {
		if got, err := registry.Canonical(spec); got != want {
			t.Errorf("%s: got %q, %v", spec, got, err)
		}
	}
}

func TestList(t *testing.T) {
	var out strings.Builder
	if err := registry.List(&out); err != nil {
		t.Fatal(err)
	}
	const want = `plain            no settings
fancy            every kind of setting
  tau=0.2          a share
  k=4              a count
  strict=false     a switch
  pattern=         some text
  reward=binary    a choice (binary, pass-rate)
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestDuplicatePanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	method.NewRegistry("rule", plain, plain)
}
