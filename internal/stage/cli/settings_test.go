package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFixedSettingsAreFlagsAsResolvedAndFixedFacts(t *testing.T) {
	var temperature float64
	var threads int
	var loss, system, unset string
	var stops, none []string
	s := newStage(Command{Name: "s", NoInput: true, NoOutput: true, Flags: []*Flag{
		Float(&temperature, "temperature", 1, "").FixedOnResume(),
		String(&loss, "loss", "clip", "").FixedOnResume(),
		String(&system, "system", "", "").FixedOnResume(),
		String(&unset, "unset", "", "").FixedOnResume(),
		Strings(&stops, "stop", "").FixedOnResume(),
		Strings(&none, "none", "").FixedOnResume(),
		Int(&threads, "threads", 0, ""),
	}})
	if err := s.parseArgs([]string{"--temperature", "0.50", "--system", "Be brief", "--stop", "a b"}); err != nil {
		t.Fatal(err)
	}
	s.Resolve("loss", "clip:low=0.2")
	s.Resolve("threads", 8)
	s.Fix("data", "abc")
	s.Record("rows", 3)

	record := s.Records()[0]
	want := map[string]string{
		"--temperature": "0.5",
		"--loss":        "clip:low=0.2",
		"--system":      `"Be brief"`,
		"--unset":       "",
		"--stop":        `["a b"]`,
		"--none":        "",
		"data":          "abc",
	}
	if diff := cmp.Diff(want, FixedSettings(record)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if record.Settings["threads"] != 8 || record.Settings["rows"] != 3 {
		t.Errorf("the settings are %v", record.Settings)
	}
}
