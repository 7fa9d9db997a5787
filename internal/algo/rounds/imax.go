package rounds

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
)

var imaxMethod = method.Entry[Rule]{
	Name:    "imax",
	Summary: "samples a group for each pair of a prompt and a soft prefix",
	New:     func() Rule { return &imax{} },
}

// imax is the rule of IMAX, which trains a pool of soft prefixes. Rollouts are compared only with rollouts of the same
// prompt and prefix. The rule does not load the model, so it cannot check the number of prefixes. The sample stage
// reports a prefix that the model lacks.
//
// Source: our reading of the abstract.
type imax struct {
	prefixes  int
	groupSize int
}

func (m *imax) Settings() []method.Setting {
	return []method.Setting{
		countSetting(&m.prefixes, "prefixes", 4, "how many soft prefixes the model has"),
		countSetting(&m.groupSize, "group", 4, "how many rollouts a prompt gets under each prefix"),
	}
}

func (m *imax) Rollouts(step *Step) (*format.Batch, error) {
	var requests []*format.Batch
	for i := range step.Prompts.Len() {
		prompt := rowAt(step.Prompts, i)
		parent := groupName(prompt)
		for prefix := range int32(m.prefixes) {
			request := format.SoftPrefix.Fill(prompt, prefix)
			request = format.ParentGroup.Fill(request, parent)
			request = format.Group.Fill(request, fmt.Sprint(parent, "/prefix", prefix))
			requests = append(requests, request)
		}
	}
	return step.Round(format.Samples.Fill(format.Concat(requests...), int32(m.groupSize)))
}
