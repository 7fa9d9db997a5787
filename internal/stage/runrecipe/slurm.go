package runrecipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rlpipe/rlpipe/internal/cluster/slurm"
	"github.com/rlpipe/rlpipe/internal/recipe"
	"github.com/rlpipe/rlpipe/internal/recipe/shell"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// submit hands sbatch a job that calls rlpipe run for the plan, or for each plan of the sweep.
func (r runner) submit(ctx context.Context, base *recipe.Plan) error {
	plans, err := r.plansToSubmit(base)
	if err != nil {
		return usageError(err)
	}
	job := r.job(base, plans)
	script, err := job.Script()
	if err != nil {
		return usageError(err)
	}
	if r.print {
		_, err := io.WriteString(r.stdout, script)
		return err
	}

	sbatch := exec.CommandContext(ctx, "sbatch")
	if sbatch.Err != nil {
		return errors.New("sbatch is not on PATH; --print writes the job's script, to submit elsewhere")
	}
	if err := r.fetch(ctx, plans); err != nil {
		return err
	}
	if err := os.MkdirAll(job.LogFolder(), 0o777); err != nil {
		return err
	}
	r.log("the log is " + job.Log())
	sbatch.Stdin = strings.NewReader(script)
	sbatch.Stdout = os.Stdout
	sbatch.Stderr = os.Stderr
	return passStatus(sbatch.Run())
}

// plansToSubmit returns the base plan, or the plans of the sweep. It compiles each plan, so that a wrong setting is
// refused now and not after a wait in the queue.
func (r runner) plansToSubmit(base *recipe.Plan) ([]*recipe.Plan, error) {
	plans := []*recipe.Plan{base}
	if len(r.sweeps) > 0 {
		swept, err := base.Sweep(r.sweeps)
		if err != nil {
			return nil, err
		}
		plans = swept
	}
	for _, plan := range plans {
		if _, err := plan.Compile(recipe.Options{Samplers: r.samplers, Ranks: r.ranks}); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

func (r runner) job(base *recipe.Plan, plans []*recipe.Plan) slurm.Job {
	job := slurm.Job{
		Name:    "rlpipe-" + r.recipe,
		LogStem: filepath.Clean(cmp.Or(base.Value("RUN"), r.recipe)),
		Flags:   r.sbatchFlags,
		IsArray: len(r.sweeps) > 0,
	}
	if !base.Recipe.Trains() && base.Value("RUN") != "" {
		job.LogStem += "." + r.recipe // RUN.log belongs to the job that trained the run.
	}
	if r.samplers > 0 || r.ranks > 0 {
		job.Tasks = max(1, r.ranks) + r.samplers
	}
	for _, plan := range plans {
		run := plan.Value("RUN")
		command := []string{filepath.Join(r.bin, "rlpipe"), "run", r.recipe}
		if r.samplers > 0 {
			command = append(command, fmt.Sprint("--samplers=", r.samplers))
		}
		if r.ranks > 0 {
			command = append(command, fmt.Sprint("--ranks=", r.ranks))
		}
		if plan.Recipe.Trains() {
			// The user's settings follow, so the user can override this EVAL_WITH.
			command = append(command, "EVAL_WITH="+shell.Join(job.EvaluationCommand(run)...))
		}
		command = append(command, plan.Arguments...)
		job.Members = append(job.Members, slurm.Member{Command: command, Run: run})
	}
	return job
}

// fetch downloads what the jobs need, because their nodes may have no network.
// It also refuses a default judge that is too weak for a plan's model, which it can check only after the download.
func (r runner) fetch(ctx context.Context, plans []*recipe.Plan) error {
	if _, err := plugin.Find("auto"); err != nil {
		return err
	}
	for _, plan := range plans {
		if err := plan.AdaptToModel(ctx); err != nil {
			return usageError(err)
		}
		for _, name := range modelsToFetch(plan) {
			if _, err := recipe.FetchModel(ctx, name, "", r.log); err != nil {
				return err
			}
		}
	}
	return nil
}

var namesServer = regexp.MustCompile(`(?i)--server|\bserver=\S`)

// modelsToFetch lists the plan's model, judges and advisers, except those that are local folders.
func modelsToFetch(plan *recipe.Plan) []string {
	var names []string
	model := plan.Value("MODEL")
	if model != "" && !exists(model) {
		names = append(names, model)
	}
	if namesServer.MatchString(strings.Join(plan.Arguments, " ")) {
		return names // A server may host the judges and advisers, under names that the hub does not have.
	}
	for _, helper := range plan.HelperModels() {
		isHubName := strings.Contains(helper, "/") // "base", for example, is not on the hub.
		if isHubName && !exists(helper) {
			names = append(names, helper)
		}
	}
	return names
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
