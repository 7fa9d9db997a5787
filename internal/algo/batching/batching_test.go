package batching

import (
	"reflect"
	"slices"
	"testing"

	"github.com/rlpipe/rlpipe/internal/algo/loss"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

// fiveGroups have four rows each, of which 1, 1, 3, 3 and 0 are correct.
func fiveGroups() [][]*loss.Row {
	var groups [][]*loss.Row
	for number, correct := range []int{1, 1, 3, 3, 0} {
		var group []*loss.Row
		for i := range 4 {
			advantage := -float64(correct) / 4
			if i < correct {
				advantage++
			}
			group = append(group, &loss.Row{Group: number, Tokens: []loss.Token{{Advantage: advantage}}})
		}
		groups = append(groups, group)
	}
	return groups
}

func groupNumbers(rows []*loss.Row) []int {
	var numbers []int
	for _, row := range rows {
		numbers = append(numbers, row.Group)
	}
	return numbers
}

func TestGroupsStayWhole(t *testing.T) {
	groups := fiveGroups()
	for name, want := range map[string][][]*loss.Row{
		"groups":   {groups[0], slices.Concat(groups[1], groups[2]), slices.Concat(groups[3], groups[4])},
		"balanced": {slices.Concat(groups[0], groups[2]), slices.Concat(groups[1], groups[3])},
	} {
		if got := Table[name](groups, 3, nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives the groups %v", name, groupNumbers(slices.Concat(got...)))
		}
	}
}

func TestShuffledRowsAreEachDealtOnce(t *testing.T) {
	groups := fiveGroups()
	minibatches := Table["rows"](groups, 3, random.New("test"))
	dealt := slices.Concat(minibatches...)
	isLost := func(row *loss.Row) bool { return !slices.Contains(dealt, row) }
	if len(minibatches) != 3 || len(dealt) != 20 || slices.ContainsFunc(slices.Concat(groups...), isLost) {
		t.Errorf("%d mini-batches have the groups %v", len(minibatches), groupNumbers(dealt))
	}
	if slices.IsSorted(groupNumbers(dealt)) {
		t.Error("the rows are in order")
	}
}
