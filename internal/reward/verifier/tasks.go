package verifier

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/data/optbench"
	"github.com/rlpipe/rlpipe/internal/method"
	"github.com/rlpipe/rlpipe/internal/reward/final"
	"github.com/rlpipe/rlpipe/internal/reward/puzzle"
)

var countdownEntry = method.Entry[Verifier]{
	Name:    "countdown",
	Summary: "1 if an expression makes the answer column from each of the nums column's numbers",
	New: func(method.Values) (Verifier, error) {
		return taskVerifier(verifyCountdown, "nums", format.Answer.Name()), nil
	},
}

var sequenceEntry = method.Entry[Verifier]{
	Name:    "sequence",
	Summary: "1 if the final list has the answer column's whole numbers, in their order",
	New: func(method.Values) (Verifier, error) {
		return taskVerifier(func(reply final.Reply, cells []string) (Verdict, error) {
			result, err := puzzle.Sequence(reply, cells[0])
			return puzzleVerdict(result), err
		}, format.Answer.Name()), nil
	},
}

// noneEntry is what prompts gives a row whose gold any other verifier would misread, and pay 0 for.
var noneEntry = method.Fixed[Verifier]("none", "no reward: the gold needs a judge or a checker of your own",
	func(rows *format.Batch) ([]Verdict, error) {
		return eachCompletion(rows, func(int, string) Verdict {
			return Verdict{Reason: "no built-in verifier can check this row's gold", Unread: true}
		})
	})

var optBenchEntry = method.Entry[Verifier]{
	Name:     "opt-bench",
	Summary:  "the quality of a solution to an NP-hard task, against its baseline",
	Settings: []method.Setting{method.Choice("reward", []string{"quality", "feasible"}, "from -2.5 to 2 by format and quality, or 1 for any feasible answer")},
	New: func(v method.Values) (Verifier, error) {
		return taskVerifier(func(reply final.Reply, cells []string) (Verdict, error) {
			return verifyOptBench(reply, cells, v.String("reward") == "feasible")
		}, "task", "instance", "baseline_objective"), nil
	},
}

// taskVerifier gives check each reply and the named columns as text, lists and objects being
// JSON as they are in CSV. An error from check makes that row unscorable.
func taskVerifier(check func(reply final.Reply, cells []string) (Verdict, error), columns ...string) Verifier {
	return func(rows *format.Batch) ([]Verdict, error) {
		for _, name := range columns {
			if err := needColumn(rows, name); err != nil {
				return nil, err
			}
		}
		return eachCompletion(rows, func(row int, _ string) Verdict {
			cells := make([]string, len(columns))
			for i, name := range columns {
				cells[i] = jsonText(rows.Value(name, row))
			}
			// Without a reply the row gets the task's own reward for no answer.
			reply, noReply := ReplyOf(rows, row)
			verdict, err := check(reply, cells)
			if err != nil {
				return Verdict{Reason: err.Error()}
			}
			if noReply != nil {
				verdict.Reason = noReply.Error()
			}
			return verdict
		})
	}
}

func puzzleVerdict(r puzzle.Result) Verdict { return passOrFail(r.Correct, r.Extracted, r.Reason) }

func verifyCountdown(reply final.Reply, cells []string) (Verdict, error) {
	var numbers []int64
	target, err := strconv.ParseInt(cells[1], 10, 64)
	if cmp.Or(err, json.Unmarshal([]byte(cells[0]), &numbers)) != nil || len(numbers) < 2 {
		return Verdict{}, errors.New("nums must be a list of two or more whole numbers, and answer a whole number")
	}
	return puzzleVerdict(puzzle.Countdown(reply, numbers, target)), nil
}

func verifyOptBench(reply final.Reply, cells []string, feasibleIsEnough bool) (Verdict, error) {
	problem, err := optbench.Read(cells[0], cells[1])
	if err != nil {
		return Verdict{}, err
	}
	baseline, err := strconv.ParseFloat(cells[2], 64) // a data frame may have made it 80.0
	if err != nil || baseline < 0 || baseline != float64(int(baseline)) {
		return Verdict{}, fmt.Errorf("baseline_objective must be a whole number, not %s", cells[2])
	}
	judgement := problem.Judge(reply.Text, int(baseline))
	reward := judgement.Reward()
	if feasibleIsEnough {
		if reward = 0; judgement.Feasible {
			reward = 1
		}
	}
	return Verdict{
		Reward: &reward, Correct: new(judgement.Quality >= 1), Extracted: judgement.Answer, Reason: judgement.Reason,
		More: format.Object{{Name: "feasible", Value: judgement.Feasible}, {Name: "quality", Value: judgement.Quality}},
	}, nil
}
