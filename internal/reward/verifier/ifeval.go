package verifier

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/ifeval"
)

var ifevalEntry = method.Entry[Verifier]{
	Name:    "ifeval",
	Summary: "1 if the reply follows every instruction in the columns instruction_id_list and kwargs",
	Settings: []method.Setting{
		method.Choice("mode", []string{"strict", "loose"}, "loose also tries the reply without asterisks, its first line or its last"),
		method.Choice("reward", []string{"binary", "pass-rate"}, "all or nothing, or the share of instructions followed"),
	},
	New: func(v method.Values) (Verifier, error) {
		return instructionRule{loose: v.String("mode") == "loose", share: v.String("reward") == "pass-rate"}.verify, nil
	},
}

type instructionRule struct{ loose, share bool }

func (r instructionRule) verify(rows *format.Batch) ([]Verdict, error) {
	const ids, arguments = "instruction_id_list", "kwargs"
	if err := cmp.Or(needColumn(rows, ids), needColumn(rows, arguments)); err != nil {
		return nil, err
	}
	return eachCompletion(rows, func(row int, _ string) Verdict {
		instructions, err := ifeval.Read(jsonText(rows.Value(ids, row)), jsonText(rows.Value(arguments, row)))
		if err != nil {
			return Verdict{Reason: excerpt(err.Error()), More: noPassRate}
		}
		reply, _ := ReplyOf(rows, row) // with none, no instruction is followed
		return r.judge(reply.Text, instructions)
	})
}

func (r instructionRule) judge(reply string, instructions []ifeval.Instruction) Verdict {
	var broken []string
	for _, instruction := range instructions {
		if !instruction.Followed(reply, r.loose) {
			broken = append(broken, instruction.ID)
		}
	}
	followed := len(instructions) - len(broken)
	reason := fmt.Sprintf("it follows %d of %d instructions", followed, len(instructions))
	if broken != nil {
		reason += ", not " + strings.Join(broken, ", ")
	}
	verdict, rate := passOrFail(broken == nil, "", reason), float64(followed)/float64(len(instructions))
	if r.share {
		verdict.Reward = &rate
	}
	verdict.More = format.Object{{Name: passRateColumn, Value: rate}}
	return verdict
}
