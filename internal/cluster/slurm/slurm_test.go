package slurm

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestAnArrayAsksForItsTasksAndRunsTheRightMember(t *testing.T) {
	job := Job{
		Name:    "sweep",
		LogStem: "my 100%",
		Tasks:   3,
		Flags:   []string{"--time=1:00"},
		IsArray: true,
		Members: []Member{
			{Run: "a", Command: []string{"echo", "first"}},
			{Run: "b", Command: []string{"sh", "-c", `echo "it's  second"; exit 3`}},
		},
	}
	script, err := job.Script()
	if err != nil {
		t.Fatal(err)
	}
	const wantFlags = "#SBATCH --job-name=sweep --requeue --signal=B:USR1@120 --open-mode=append " +
		`"--output=my 100%%/%a.log" --ntasks=3 --array=0-1 --time=1:00` + "\n"
	if !strings.Contains(script, wantFlags) || job.LogFolder() != "my 100%" {
		t.Errorf("the log's folder is %q, and the script:\n%s", job.LogFolder(), script)
	}

	bash := exec.Command("bash", "-c", script)
	bash.Dir = t.TempDir()
	bash.Env = append(bash.Environ(), "SLURM_JOB_ID=8", "SLURM_ARRAY_JOB_ID=7", "SLURM_ARRAY_TASK_ID=1")
	output, err := bash.CombinedOutput()
	if string(output) != "it's  second\n" || bash.ProcessState.ExitCode() != 3 {
		t.Errorf("the job wrote %q and ended with %v", output, err)
	}
}

func TestAFlagThatSbatchCannotReadIsRefused(t *testing.T) {
	for _, flag := range []string{`--comment="a"`, `--comment=a\b`, "--comment=a\nb"} {
		if _, err := (Job{Flags: []string{flag}}).Script(); err == nil {
			t.Errorf("%q was taken", flag)
		}
	}
}

func TestAnEvaluationIsOneTaskThatNothingWaitsFor(t *testing.T) {
	job := Job{Name: "a", Flags: []string{"--wait", "--gpus=1", "--parsable", "--array=0-3"}}
	got := job.EvaluationCommand("runs/a/")
	want := strings.Fields(
		"sbatch --gpus=1 --job-name=a-eval --nodes=1 --ntasks=1 --requeue --open-mode=append --output=runs/a.eval.log")
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
