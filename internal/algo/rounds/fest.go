package rounds

import (
	"errors"
	"fmt"
	"os"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var festMethod = method.Entry[Rule]{
	Name:    "fest",
	Summary: "doubles each step's prompts with prompts from a small pool that has demonstrations",
	New:     func() Rule { return &fest{} },
}

// fest is the rule of few-shot demonstration guidance. For each of the step's own prompts, it draws one more prompt
// from a small pool, samples a group for that prompt, and adds the prompt's demonstration to the group. The pool's
// groups are trained with a separate loss, which makes the demonstration likelier relative to the rollouts.
//
// Source: the authors' code.
type fest struct {
	groupSize int
	path      string
	column    string
	loss      string

	pool *format.Batch // the rows of the file, which the first step reads
}

// guidedPart is the loss_part of the groups from the pool.
const guidedPart = "guided"

func (f *fest) Settings() []method.Setting {
	return []method.Setting{
		groupSetting(&f.groupSize),
		method.String(&f.path, "from", "", "the pool: a file from the prompts command, with demonstrations"),
		demonstrationSetting(&f.column),
		method.String(&f.loss, "loss", "fest", "the loss for the pool's groups"),
	}
}

func (f *fest) Init() error {
	if f.path == "" {
		return errors.New("from must name a file of prompts with demonstrations")
	}
	return nil
}

func (f *fest) Rollouts(step *Step) (*format.Batch, error) {
	if f.pool == nil {
		if err := f.loadPool(); err != nil {
			return nil, err
		}
	}
	requests := append([]*format.Batch{step.Prompts}, f.guidedRequests(step)...)
	groups, err := step.sample(f.groupSize, requests...)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		if g.request.Value(format.LossPart.Name(), 0) != guidedPart {
			continue
		}
		demonstration, err := demonstrationRow(g, f.column)
		if err != nil {
			return nil, err
		}
		g.rows = format.Concat(g.rows, demonstration)
	}
	return rowsOf(groups), nil
}

func (f *fest) loadPool() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	pool, err := readRows(file, f.path)
	if err != nil {
		return err
	}
	if pool.Len() == 0 {
		return fmt.Errorf("%s has no rows", f.path)
	}
	// A missing demonstration should stop the run now, and not in the step that happens to draw it.
	if _, err := readDemonstrations(pool, f.column); err != nil {
		return err
	}
	ids, err := format.PromptIDs(pool)
	if err != nil {
		return err
	}
	pool = pool.Without(format.Policy.Name(), format.Seed.Name()) // Each step supplies its own policy and seed.
	f.pool = format.PromptID.Set(pool, ids, nil)
	return nil
}

// guidedRequests draws, without replacement, as many prompts from the pool as the step has.
func (f *fest) guidedRequests(step *Step) []*format.Batch {
	order := make([]int, f.pool.Len())
	for i := range order {
		order[i] = i
	}
	stream := step.randomStream("demonstrations")
	random.Shuffle(stream, order)

	var requests []*format.Batch
	for _, i := range order[:min(len(order), step.Prompts.Len())] {
		id := f.pool.Value(format.PromptID.Name(), i)
		request := format.Group.Fill(rowAt(f.pool, i), fmt.Sprint(id, "/guided", i))
		request = format.Seed.Fill(request, stream.Below(seedLimit))
		requests = append(requests, withOwnLoss(request, f.loss, guidedPart))
	}
	return requests
}
