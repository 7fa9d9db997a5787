package dataset

import (
	"fmt"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestRowsWithoutGoldAreMarkedUnlessTheirVerifierNeedsNone(t *testing.T) {
	for verifier, wantMark := range map[string]bool{
		"": true, "math": true, "choice": true, "exact": true, aliasVerifier: true, "countdown": true, "sequence": true,
		"brand-new": true, "brand-new:tolerance=0.1": true,
		"code": false, "code:reward=pass-rate": false, "ifeval": false, "code + 0.1*format": false,
	} {
		rows := parseRows(t, fmt.Sprintf(`{"verifier":%q,"answer":"5"}`+"\n"+`{"verifier":%[1]q,"answer":null}`, verifier))
		step := markRowsWithoutGold(rows, anyHasGold(rows))
		withGold := step.Value(format.OthersHaveGold.Name(), 0)
		withoutGold := step.Value(format.OthersHaveGold.Name(), 1)
		if withGold != nil || (withoutGold == true) != wantMark {
			t.Errorf("verifier %q: others_have_gold is %v with a gold and %v without", verifier, withGold, withoutGold)
		}
	}
}

func TestDataWithNoAnswerColumnIsNotMarked(t *testing.T) {
	rows := parseRows(t, `{"verifier":"brand-new"}`)
	if markRowsWithoutGold(rows, anyHasGold(rows)).Has(format.OthersHaveGold.Name()) {
		t.Error("the row has others_have_gold")
	}
}
