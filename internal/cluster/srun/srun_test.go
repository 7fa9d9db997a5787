package srun

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestANodesGPUsGoToItsTasksInOrder(t *testing.T) {
	four := []string{"0", "2", "3", "7"}
	for _, c := range []struct {
		task        Task
		count, want int
		refusal     string
	}{
		{task: Task{onNode: 2, gpusPerTask: 1, gpus: four}, count: 1, want: 2},
		{task: Task{onNode: 1, gpusPerTask: 2, gpus: four}, count: 1, want: 2},
		{task: Task{onNode: 1, gpus: four}, count: 2, want: 2},
		{task: Task{onNode: 3, gpusPerTask: 1, gpus: four[3:]}, count: 1, want: 0},
		{task: Task{onNode: 3}, count: 2, want: 6},
		{task: Task{gpusPerTask: 1, gpus: four}, count: 2, refusal: "needs 2 GPUs"},
		{task: Task{onNode: 1, gpus: four[:1]}, count: 1, refusal: "leave none"},
	} {
		got, err := c.task.FirstGPU(c.count)
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) || got != c.want {
			t.Errorf("%+v: got %d, %v", c, got, err)
		}
	}
	got, err := Task{onNode: 1, gpusPerTask: 2, gpus: four}.OwnGPUsOnly()
	if !slices.Equal(got, []string{"CUDA_VISIBLE_DEVICES=3,7"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSrunDoesNotBindGPUs(t *testing.T) {
	t.Setenv("SLURM_GPUS_PER_TASK", "a100:1,h100:2")
	environment := strings.Join(Command(1, nil, nil).Env, "\n")
	if strings.Contains(environment, "SLURM_GPUS_PER_TASK") || !strings.Contains(environment, "RLPIPE_GPUS_PER_TASK=3") {
		t.Error("the job's --gpus-per-task reaches srun, or does not reach the tasks")
	}
}

func TestAStoreIsPrivateAndTakesAnyKey(t *testing.T) {
	store := Store(filepath.Join(t.TempDir(), "runs", "store"))
	const key = "../a/b\x00"
	if _, found, err := store.TryGet(key); found || err != nil {
		t.Fatalf("an empty store gives %v, %v", found, err)
	}
	if err := store.Put(key, []byte("id")); err != nil {
		t.Fatal(err)
	}
	if value, found, err := store.TryGet(key); string(value) != "id" || !found || err != nil {
		t.Errorf("got %q, %v, %v", value, found, err)
	}
	if info, err := os.Stat(string(store)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info, err)
	}
}

func TestOnlyTheProcessThatSrunStartedIsATask(t *testing.T) {
	t.Setenv("SLURM_PROCID", "1")
	t.Setenv("SLURM_NTASKS", "2")
	for _, c := range []struct {
		step string
		pid  int
		want bool
	}{{"0", os.Getpid(), true}, {"0", os.Getppid(), false}, {"", os.Getpid(), false}} {
		t.Setenv("SLURM_STEP_ID", c.step)
		t.Setenv("SLURM_TASK_PID", strconv.Itoa(c.pid))
		if task, isTask := ThisProcessAsTask(); isTask != c.want || (task.Count == 2) != c.want {
			t.Errorf("%+v: got %+v, %v", c, task, isTask)
		}
	}
}

func TestARollCallNamesTheTaskThatIsMissing(t *testing.T) {
	store := Store(filepath.Join(t.TempDir(), "store"))
	for _, c := range []struct {
		task int
		want string
	}{{0, "rank 1 does not answer"}, {1, "rank 2 does not answer"}, {2, "<nil>"}} {
		if got := fmt.Sprint(store.RollCall("signal", c.task, 3, 0)); got != c.want {
			t.Errorf("task %d: got %s, want %s", c.task, got, c.want)
		}
	}
}
