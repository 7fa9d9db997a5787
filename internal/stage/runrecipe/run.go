package runrecipe

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rlpipe/rlpipe/internal/recipe"
	"github.com/rlpipe/rlpipe/internal/recipe/shell"
	"github.com/rlpipe/rlpipe/internal/run"
)

func (r runner) run(ctx context.Context) error {
	chosen, err := recipe.Find(r.recipe)
	if err != nil {
		return usageError(err)
	}
	plan, err := chosen.Resolve(r.settings, r.log)
	if err != nil {
		return usageError(err)
	}
	if r.slurm {
		return r.submit(ctx, plan)
	}
	if err := plan.AdaptToModel(ctx); err != nil {
		return usageError(err)
	}
	script, err := plan.Compile(recipe.Options{
		Samplers:   r.samplers,
		Ranks:      r.ranks,
		RunPrompts: func(args []string) ([]byte, error) { return r.runPrompts(ctx, args) },
	})
	if err != nil {
		return usageError(err)
	}
	if r.print {
		return r.printScript(plan, script)
	}

	if err := script.PrepareRun(); err != nil {
		return usageError(err)
	}
	if err := r.runBash(ctx, script.Text); err != nil {
		return err
	}
	if script.EvaluatedRun == "" {
		return nil
	}
	return r.showEvaluations(ctx, script.EvaluatedRun)
}

func (r runner) printScript(plan *recipe.Plan, script *recipe.Script) error {
	if !plan.KnowsModel() {
		r.log("warning: the model cannot be read here, so the script has the defaults of a small model")
	}
	_, err := io.WriteString(r.stdout, script.Text)
	return err
}

// runPrompts runs the prompts command and returns its output.
// It passes a temporary --run, because --curriculum needs a run.
func (r runner) runPrompts(ctx context.Context, args []string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "rlpipe-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	args = append(args, "--run", filepath.Join(scratch, "run"))
	prompts := exec.CommandContext(ctx, filepath.Join(r.bin, "prompts"), args...)
	prompts.Stderr = r.stderr
	output, err := prompts.Output()
	return output, passStatus(err)
}

// showEvaluations prints the results of the run's leading benchmark, which is the benchmark that RUN/best follows.
// Results for an earlier EVAL_DATA are in other folders, and are not shown.
func (r runner) showEvaluations(ctx context.Context, dir string) error {
	series, err := run.Dir(dir).LeadingSeries()
	if err != nil {
		return err
	}
	return r.runBash(ctx, "rlpipe cat --format table "+shell.Quote(series.Folder)+"/*.jsonl")
}
