package score

import (
	"slices"
	"testing"
)

func TestTheNameOfTheColumnImpliesItsWeights(t *testing.T) {
	for _, c := range []struct {
		name            string
		config          Config
		given           []string
		wantRun, policy string
	}{
		{"the policy follows the rows", Config{As: "policy", Model: "m", Run: "r"}, nil, "r", ""},
		{"the reference is the run's base", Config{As: "ref", Model: "m", Run: "r"}, nil, "r", "base"},
		{"a named reference is used as it is", Config{As: "ref", Model: "m", Run: "r"}, []string{"model"}, "", "latest"},
		{"a named version wins", Config{As: "ref", Run: "r", Policy: "3"}, []string{"policy"}, "r", "3"},
		{"a teacher leaves the run", Config{As: "teacher", Model: "m", Run: "r"}, []string{"model"}, "", "latest"},
		{"an average needs the run", Config{As: "teacher", Model: "m", Run: "r", EMA: true}, []string{"model"}, "r", ""},
	} {
		got := withWeightsForName(c.config, func(flag string) bool { return slices.Contains(c.given, flag) })
		if got.Run != c.wantRun || got.Policy != c.policy {
			t.Errorf("%s: got the run %q and the policy %q", c.name, got.Run, got.Policy)
		}
	}
}

func TestLayersAreNumberedAsInTransformers(t *testing.T) {
	for name, want := range map[string]int{"0": 0, "4": 4, "-1": 4, "-2": 3, "-5": 0, "middle": 3} {
		if got, err := layerNumber(name, 4); err != nil || got != want {
			t.Errorf("%s: got %d, %v", name, got, err)
		}
	}
	for _, name := range []string{"5", "-6", "", "last"} {
		if _, err := layerNumber(name, 4); err == nil {
			t.Errorf("%q was taken", name)
		}
	}
}
