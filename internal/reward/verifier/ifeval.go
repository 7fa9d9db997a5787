package verifier

import (
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/reward/ifeval"
)

var ifevalMethod = method.Entry[Verifier]{
	Name:    "ifeval",
	Summary: "1 if the reply follows every instruction in the columns instruction_id_list and kwargs",
	New:     func() Verifier { return &ifevalVerifier{} },
}

// The columns of the IFEval data set.
const (
	instructionsColumn = "instruction_id_list"
	kwargsColumn       = "kwargs"
)

// ifevalVerifier checks the verifiable instructions of IFEval (Zhou et al., 2023), such as "use no commas".
type ifevalVerifier struct {
	mode   string
	reward string
}

func (v *ifevalVerifier) Settings() []method.Setting {
	return []method.Setting{
		method.Choice(&v.mode, "mode", []string{"strict", "loose"},
			"loose also tries the reply without its asterisks, its first line or its last"),
		method.Choice(&v.reward, "reward", []string{"binary", "pass-rate"},
			"1 for following every instruction, or the share that are followed"),
	}
}

func (v *ifevalVerifier) Verify(rows *format.Batch) ([]Verdict, error) {
	return eachRow(rows, v.check, instructionsColumn, kwargsColumn)
}

func (v *ifevalVerifier) check(row Row) Verdict {
	instructions, err := ifeval.Read(row.JSON(instructionsColumn), row.JSON(kwargsColumn))
	if err != nil {
		return Verdict{Reason: excerpt(err.Error()), Columns: nullPassRate}
	}
	reply, _ := row.Reply() // a missing reply is empty, and so follows no instruction
	var broken []string
	for _, instruction := range instructions {
		if !instruction.Followed(reply.Text, v.mode == "loose") {
			broken = append(broken, instruction.ID)
		}
	}
	followed := len(instructions) - len(broken)
	reason := fmt.Sprintf("it follows %d of %d instructions", followed, len(instructions))
	if len(broken) > 0 {
		reason += ", not " + strings.Join(broken, ", ")
	}
	rate := float64(followed) / float64(len(instructions))
	verdict := PassOrFail(len(broken) == 0, "", reason)
	if v.reward == "pass-rate" {
		verdict.Reward = &rate
	}
	verdict.Columns = passRate(rate)
	return verdict
}
