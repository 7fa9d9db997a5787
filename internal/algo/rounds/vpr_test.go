package rounds

import (
	"strings"
	"testing"

	"github.com/rlpipe/rlpipe/format"
)

func TestVPRContinuesWithTheBestCandidate(t *testing.T) {
	board := format.Object{
		{Name: "step", Value: 0},
		{Name: "instance", Value: "######/#P.BG#/#....#/#....#/#....#/######"},
	}
	moves := []string{"down", "up", "right", "?"}
	rows := runScripted(t, "vpr", board, func(_, _ string, index int32) string {
		return "<action>" + moves[index] + "</action>"
	})
	wantClose(t, "the rewards of two turns", must(format.Reward.Get(rows))(t), 0, -2, 2, -2, 0, -2, 2, -2)

	secondTurn := len(moves)
	chat := must(format.Messages.Get(rows))(t)[secondTurn]
	if len(chat) != 1 || !strings.Contains(chat[0].Content, "# . P B G #") {
		t.Errorf("the second turn should see only the board after the move to the right, and sees %v", chat)
	}
	if rows.Value("group", 0) == rows.Value("group", secondTurn) {
		t.Error("both turns are in one group")
	}
}
