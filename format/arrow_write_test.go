package format

import (
	"strings"
	"testing"
)

func TestARecordEndsBeforeItsTextOutgrowsArrow(t *testing.T) {
	const rowBytes = 1 << 20
	rows := ExpertRoutes.Fill(New(600), strings.Repeat("x", rowBytes))
	if end := endOfRecord(rows, 10, recordRows); end != 10+recordTextBytes/rowBytes {
		t.Errorf("the record ends at row %d", end)
	}
}
