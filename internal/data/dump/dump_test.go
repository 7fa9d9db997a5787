package dump

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func read(t *testing.T, name string) *format.Batch {
	t.Helper()
	file, err := os.Open(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := format.NewReader(file, name)
	defer reader.Close()
	rows, err := reader.Next()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func wantColumn(t *testing.T, rows *format.Batch, name, want string) {
	t.Helper()
	var values []any
	for i := range rows.Len() {
		values = append(values, rows.Value(name, i))
	}
	if got := string(format.AppendJSON(nil, values)); got != want {
		t.Errorf("%s is %s, want %s", name, got, want)
	}
}

func TestFractionalAccuracyIsNotCorrect(t *testing.T) {
	rows, _ := Translate(read(t, "verl-dump.jsonl"))
	wantColumn(t, rows, "correct", "[true,false,false]")
	wantColumn(t, rows, "reward", "[1.0,0.1,-1.0]")
}

func TestTurnsStoredAsJSON(t *testing.T) {
	rows, _ := Translate(read(t, "trl-tool-dump.parquet"))
	wantColumn(t, rows, "completion", `["It is 4","5"]`)
	wantColumn(t, rows, "reward", "[1.0,0.0]")
	turns, err := format.Turns.Get(rows)
	if err != nil || len(turns[0]) != 3 || turns[0][1].Role != "tool" {
		t.Errorf("got %v, %v", turns, err)
	}
}

func TestLoggedColumnsAreNoRewards(t *testing.T) {
	data := read(t, "trl-extra-dump.parquet")
	rows, note := Translate(data)
	if rows.Has("reward") || !strings.Contains(note, "which of accuracy_reward, seconds are rewards") {
		t.Errorf("got the columns %v, and the note %q", rows.Names(), note)
	}
	wantColumn(t, rows, "correct", "[true,false]")

	rows, _ = Translate(data.Rename("seconds", "length_reward"))
	wantColumn(t, rows, "reward", "[4.5,40.0]")

	named, _ := Sum(data, "accuracy_reward + -0.5*seconds", "reward")
	rows, _ = Translate(named)
	wantColumn(t, rows, "reward", "[-0.75,-20.0]")
	wantColumn(t, rows, "completion", `["4","5"]`)
	if _, found := Sum(data, "accuracy_reward+minutes", "reward"); found {
		t.Error("a column that is not there was added")
	}
}
