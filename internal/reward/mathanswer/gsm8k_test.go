package mathanswer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestAgreesWithEveryGSM8KLabel(t *testing.T) {
	data := os.Getenv("RLPIPE_TEST_DATA")
	if data == "" {
		t.Skip("set RLPIPE_TEST_DATA to a folder that holds gsm8k/example_model_solutions.jsonl")
	}
	file, err := os.Open(filepath.Join(data, "gsm8k", "example_model_solutions.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	type output struct {
		Correct  bool `json:"is_correct"`
		Solution string
	}
	labels := 0
	for rows := json.NewDecoder(file); rows.More(); {
		var row struct {
			Gold string `json:"ground_truth"`
			A    output `json:"6b_finetuning"`
			B    output `json:"6b_verification"`
			C    output `json:"175b_finetuning"`
			D    output `json:"175b_verification"`
		}
		if err := rows.Decode(&row); err != nil {
			t.Fatal(err)
		}
		for _, out := range []output{row.A, row.B, row.C, row.D} {
			labels++
			if got := mustCheck(t, out.Solution, row.Gold); got.Correct != out.Correct {
				t.Errorf("%+v for\n%s\nagainst\n%s", got, out.Solution, row.Gold)
			}
		}
	}
	if labels != 5276 {
		t.Errorf("checked %d labels, want 5276", labels)
	}
}
