package format

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/go-cmp/cmp"
)

// typeInManual returns the name that docs/format.md gives to a type.
func typeInManual(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.ListType:
		return `list\<` + typeInManual(t.Elem()) + `\>`
	case *arrow.StringType:
		return "string"
	}
	return t.Name()
}

// documentedColumns returns the type of each column in the tables under the heading "Columns".
// A row of those may name several columns of one type.
func documentedColumns(t *testing.T) map[string]string {
	page, err := os.ReadFile("../docs/format.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Columns\n")
	section, _, _ = strings.Cut(section, "\n## ")
	types := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]*) \\| ([^|]*) \\|").FindAllStringSubmatch(section, -1) {
		for quoted := range strings.SplitSeq(row[1], ", ") {
			name := strings.Trim(quoted, "`")
			if types[name] != "" {
				t.Errorf("the manual lists %s twice", name)
			}
			types[name] = row[2]
		}
	}
	return types
}

func TestTheManualListsEveryColumnWithItsType(t *testing.T) {
	want := map[string]string{
		"NAME" + logprobsSuffix:    typeInManual(LogprobsUnder("NAME").kind.arrow),
		"NAME" + topIDsSuffix:      typeInManual(TopIDs("NAME").kind.arrow),
		"NAME" + topLogprobsSuffix: typeInManual(TopLogprobs("NAME").kind.arrow),
		MetricPrefix + "NAME":      "float64",
		"log_NAME":                 "any",
		templateArgs:               "any",
		extraName:                  "string",
		StagesColumn:               "string",
	}
	for name, definition := range definitions {
		want[name] = typeInManual(definition.stored.arrow)
	}
	if diff := cmp.Diff(want, documentedColumns(t)); diff != "" {
		t.Errorf("-schema +manual:\n%s", diff)
	}
}

func batchWithColumns(names ...string) *Batch {
	b := New(1)
	for _, name := range names {
		b = b.With(name, []any{nil})
	}
	return b
}

func TestSamplingAgainDropsWhatDescribedTheOldCompletion(t *testing.T) {
	stays := []string{
		"step", "prompt_id", "messages", "answer", "prefix_tokens", "loss_weight", "role", // of the prompt
		"tokens", "completion", "logprobs", "finish", // sample overwrites these
		"level", // the user's own
	}
	stale := []string{
		"reward", "correct", "reason", "keep", "mask", "advantage", "token_advantages", "turns", "env_reward", "hidden",
		"ref_logprobs", "mine_logprobs", "mine_top_ids", "mine_top_logprobs",
	}
	got := WithoutStale(batchWithColumns(slices.Concat(stale, stays)...)).Names()
	if diff := cmp.Diff(stays, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEitherTokensOrACompletionMakeARowARollout(t *testing.T) {
	for _, name := range []string{"tokens", "completion"} {
		if WithoutStale(batchWithColumns(name, "reward")).Has("reward") {
			t.Errorf("a row with %s kept its reward", name)
		}
	}
}

func TestAPromptKeepsAllItsColumns(t *testing.T) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(definitions)), func(name string) bool {
		return name == Tokens.name || name == Completion.name
	})
	if diff := cmp.Diff(names, WithoutStale(batchWithColumns(names...)).Names()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestOnlyCoreNamesAreReserved(t *testing.T) {
	for name, want := range map[string]bool{
		"reward":        true,
		"mine_logprobs": true,
		"extra":         true,
		"role":          false,
		"hidden":        false,
		"level":         false,
	} {
		if Known(name) != want {
			t.Errorf("Known(%q) is not %v", name, want)
		}
	}
}
