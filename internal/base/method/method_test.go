package method_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/internal/base/method"
)

type plain struct{}

func (plain) String() string { return "plain" }

type fancy struct {
	tau      float64
	tauGiven bool
	k        int
	strict   bool
	pattern  string
	reward   string
}

func (f *fancy) Settings() []method.Setting {
	return []method.Setting{
		method.Float(&f.tau, "tau", 0.2, "a share").Above(0).Max(1).NoteGiven(&f.tauGiven),
		method.Int(&f.k, "k", 4, "a count").Min(0),
		method.Bool(&f.strict, "strict", false, "a switch"),
		method.String(&f.pattern, "pattern", "", "some text"),
		method.Choice(&f.reward, "reward", []string{"binary", "pass-rate"}, "a choice"),
	}
}

func (f *fancy) Init() error {
	if f.k == 0 {
		return errors.New("k must be positive")
	}
	return nil
}

func (f *fancy) String() string { return fmt.Sprint(*f) }

var (
	plainMethod = method.Entry[fmt.Stringer]{
		Name:    "plain",
		Summary: "no settings",
		New:     func() fmt.Stringer { return plain{} },
	}
	fancyMethod = method.Entry[fmt.Stringer]{
		Name:    "fancy",
		Summary: "every kind of setting",
		New:     func() fmt.Stringer { return &fancy{} },
	}
	rules = method.NewRegistry("rule", plainMethod, fancyMethod)
)

func TestSettingsReachTheirFields(t *testing.T) {
	for _, c := range []struct{ spec, want string }{
		{"plain", "plain"},
		{"fancy", "{0.2 false 4 false  binary}"},
		{"fancy:tau=0.2, k=010,strict=true", "{0.2 true 10 true  binary}"},
		{"fancy:pattern=a{1,3}:=,reward=pass-rate", "{0.2 false 4 false a{1,3}:= pass-rate}"},
		{`fancy:pattern="\d,k=""",k=2`, `{0.2 false 2 false \d,k=" binary}`},
		{"fancy:pattern=" + method.Quote(`'a",k=1`), `{0.2 false 4 false 'a",k=1 binary}`},
	} {
		got, err := rules.New(c.spec)
		if err != nil || got.String() != c.want {
			t.Errorf("%s: got %v, %v; want %s", c.spec, got, err, c.want)
		}
	}
}

func TestABadSpecIsRefusedWithItsCause(t *testing.T) {
	for _, c := range []struct{ spec, want string }{
		{"fancier", `unknown rule "fancier"; the known ones are plain, fancy`},
		{"plain:k=1", "rule plain: it takes no settings"},
		{"fancy:taw=1", `rule fancy: unknown setting "taw"; the known ones are tau, k, strict, pattern, reward`},
		{"fancy:tau", "rule fancy: tau needs a value, as in tau=0.2"},
		{"fancy:tau=nan", `rule fancy: tau must be a number, above 0, at most 1, not "nan"`},
		{"fancy:tau=0", `rule fancy: tau must be a number, above 0, at most 1, not "0"`},
		{"fancy:tau=1.5", `rule fancy: tau must be a number, above 0, at most 1, not "1.5"`},
		{"fancy:k=1.5", `rule fancy: k must be a whole number, at least 0, not "1.5"`},
		{"fancy:k=-1", `rule fancy: k must be a whole number, at least 0, not "-1"`},
		{"fancy:k=1,k=2", "rule fancy: k is given twice"},
		{"fancy:reward=x", `rule fancy: reward must be one of binary, pass-rate, not "x"`},
		{"fancy:k=0", "rule fancy: k must be positive"},
		{`fancy:pattern="a`, "rule fancy: a quote is not closed"},
		{`fancy:pattern="a"b`, "rule fancy: text follows a closing quote; inside quotes, write a quote twice"},
	} {
		if _, err := rules.New(c.spec); err == nil || err.Error() != c.want {
			t.Errorf("%s: got %v, want %s", c.spec, err, c.want)
		}
	}
}

func TestTheCanonicalFormSpellsOutEverySetting(t *testing.T) {
	for spec, want := range map[string]string{
		"plain":              "plain",
		"fancy:k=02,tau=.50": "fancy:tau=0.5,k=2,strict=false,pattern=,reward=binary",
	} {
		if got, err := rules.Canonical(spec); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", spec, got, err, want)
		}
	}
}

func TestGivenNamesWhatTheUserWrote(t *testing.T) {
	got, err := rules.Given("fancy:k=0,tau=0.2")
	if err != nil || !slices.Equal(got, []string{"tau", "k"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheListShowsDefaultsAndChoices(t *testing.T) {
	var list strings.Builder
	if err := rules.List(&list); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(list.String()), " ")
	want := "plain no settings fancy every kind of setting tau=0.2 a share k=4 a count strict=false a switch " +
		"pattern= some text reward=binary a choice (binary, pass-rate)"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestANameCannotBeRegisteredTwice(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	method.NewRegistry("rule", plainMethod, plainMethod)
}
