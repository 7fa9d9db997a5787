package sample

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/gather"
	"github.com/rlpipe/rlpipe/internal/cluster/shard"
	"github.com/rlpipe/rlpipe/internal/stage/cli"
)

// A sampler is all that changes while the stage runs.
type sampler struct {
	stage *cli.Stage
	plan  plan

	local  launcher
	policy *actor            // set at the first rows
	actors map[string]*actor // of the roles that have their own

	share    shard.Share // counts the rollouts that it has dealt
	lengths  lengthGuard
	episodes episodeLog
}

func newSampler(stage *cli.Stage, p plan) *sampler {
	return &sampler{
		stage:   stage,
		plan:    p,
		local:   &localLauncher{stage: stage, config: p.Config},
		actors:  map[string]*actor{},
		share:   p.share,
		lengths: lengthGuard{config: p.Config, warnf: stage.Warnf},
	}
}

// sample returns this shard's rollouts of some prompt rows, or nil if it has none.
func (s *sampler) sample(rows *format.Batch) (*format.Batch, error) {
	switch {
	case s.plan.playsEpisodes():
		return s.sampleEpisodes(rows)
	case len(s.plan.roles) > 0:
		return s.sampleByRole(rows)
	}
	return s.sampleCompletions(s.policy, rows)
}

// sampleCompletions has one actor answer rows, in a single turn.
func (s *sampler) sampleCompletions(a *actor, rows *format.Batch) (*format.Batch, error) {
	rollouts, assignment, err := s.ownRollouts(a, rows)
	if err != nil || len(rollouts) == 0 {
		return nil, err
	}
	err = s.forEachVersion(rows, rollouts, func(sameVersion []*rollout, progress func(done int)) error {
		return a.model.complete(s.stage.Context(), sameVersion, progress)
	})
	if err != nil {
		return nil, err
	}
	return a.outputRows(rows, rollouts, assignment)
}

// sampleByRole has each row answered by the actor of its column role. The rows keep their order.
func (s *sampler) sampleByRole(rows *format.Batch) (*format.Batch, error) {
	scan := format.NewScanner(rows)
	names := format.Role.RequireNullable(scan).Values
	if err := scan.Err(); err != nil {
		return nil, err
	}
	if s.plan.Shard != "" {
		return nil, errors.New("--role does not go with --shard")
	}

	var parts []*format.Batch
	for start := 0; start < len(names); {
		end := start + 1
		for end < len(names) && names[end] == names[start] {
			end++
		}
		a, err := s.actorFor(names[start], false, rows)
		if err != nil {
			return nil, err
		}
		part, err := s.sampleCompletions(a, rows.Slice(start, end))
		if err != nil {
			return nil, err
		}
		if part != nil {
			parts = append(parts, part)
		}
		start = end
	}
	if len(parts) == 0 {
		return nil, nil
	}
	// Each part was numbered as if it were the whole step.
	all := format.Concat(parts...)
	return s.wholeAssignment(all.Len(), rows).Number(all), nil
}

// ownRollouts returns the rollouts of rows that fall to this shard, and their places among those of all shards.
func (s *sampler) ownRollouts(a *actor, rows *format.Batch) ([]*rollout, shard.Assignment, error) {
	all, err := s.allRollouts(a, rows)
	if err != nil {
		return nil, shard.Assignment{}, err
	}
	groups := mapSlice(all, func(r *rollout) string { return r.group })
	assignment := s.share.Assign(groups, cli.InSteps(rows))
	return mapSlice(assignment.Places, func(place int) *rollout { return all[place] }), assignment, nil
}

// wholeAssignment numbers n output rows, for a stage that is no shard.
func (s *sampler) wholeAssignment(n int, input *format.Batch) shard.Assignment {
	return s.share.Assign(make([]string, n), cli.InSteps(input))
}

// forEachVersion calls sample on the rollouts of each version of the weights, and shows the progress.
// It leaves out those of overlong prompts.
func (s *sampler) forEachVersion(
	rows *format.Batch, rollouts []*rollout, sample func(sameVersion []*rollout, progress func(done int)) error,
) error {
	total := int64(len(rollouts))
	// The display's clock starts with the work, and so after any wait for the weights.
	display := sync.OnceValue(func() *cli.Progress { return s.stage.Progress(progressLabel(rows), "rows", total) })
	defer func() { display().Done() }()

	wanted := slices.DeleteFunc(slices.Clone(rollouts), (*rollout).isOverlong)
	doneBefore := 0
	for _, sameVersion := range gather.By(wanted, func(r *rollout) int64 { return r.version }) {
		progress := func(done int) { display().Set(int64(doneBefore+done), total) }
		if err := sample(sameVersion, progress); err != nil {
			return err
		}
		doneBefore += len(sameVersion)
	}
	return nil
}

// progressLabel counts steps from 1, as update's messages do.
func progressLabel(rows *format.Batch) string {
	steps := format.Step.Lookup(format.NewScanner(rows))
	if !steps.Has(0) {
		return "sampling"
	}
	return fmt.Sprint("sampling step ", steps.Values[0]+1)
}
