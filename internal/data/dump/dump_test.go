package dump

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func readTestdata(t *testing.T, name string) *format.Batch {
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

// wantColumn compares a column's values with a JSON list.
func wantColumn(t *testing.T, rows *format.Batch, name, want string) {
	t.Helper()
	var values []any
	for i := range rows.Len() {
		values = append(values, rows.Value(name, i))
	}
	got := string(format.AppendJSON(nil, values))
	if got != want {
		t.Errorf("%s is %s, want %s", name, got, want)
	}
}

func TestVerlsFractionalAccuracyIsNotCorrect(t *testing.T) {
	rows, _ := Translate(readTestdata(t, "verl-dump.jsonl"))
	wantColumn(t, rows, "correct", "[true,false,false]")
	wantColumn(t, rows, "reward", "[1.0,0.1,-1.0]")
}

func TestTRLsToolTurnsBecomeTextAndTurns(t *testing.T) {
	rows, _ := Translate(readTestdata(t, "trl-tool-dump.parquet"))
	wantColumn(t, rows, "completion", `["It is 4","5"]`)
	wantColumn(t, rows, "reward", "[1.0,0.0]")
	scan := format.NewScanner(rows)
	turns := format.Turns.Require(scan)[0]
	if scan.Err() != nil || len(turns) != 3 || turns[1].Role != "tool" {
		t.Errorf("got %v, %v", turns, scan.Err())
	}
}

func TestTRLsLoggedColumnsAreNotTakenForRewards(t *testing.T) {
	data := readTestdata(t, "trl-extra-dump.parquet")
	rows, note := Translate(data)
	if rows.Has("reward") || !strings.Contains(note, "which of accuracy_reward, seconds are rewards") {
		t.Errorf("got the columns %v, and the note %q", rows.Names(), note)
	}
	wantColumn(t, rows, "correct", "[true,false]")

	rows, _ = Translate(data.Rename("seconds", "length_reward"))
	wantColumn(t, rows, "reward", "[4.5,40.0]")
}

func TestAWeightedSumOfColumnsIsKeptAsTheReward(t *testing.T) {
	data := readTestdata(t, "trl-extra-dump.parquet")
	summed, _ := Sum(data, "accuracy_reward + -0.5*seconds", "reward")
	rows, _ := Translate(summed)
	wantColumn(t, rows, "reward", "[-0.75,-20.0]")
	wantColumn(t, rows, "completion", `["4","5"]`)
	if _, ok := Sum(data, "accuracy_reward+minutes", "reward"); ok {
		t.Error("a column that is not there was added")
	}
}
