// Package srun starts a program in every task of the Slurm job that this process is in, and tells a task its place.
//
// The samplers and the trainer's ranks are two such steps, side by side. The first tasks of the job train, the last
// tasks sample, and in each step the others do nothing. So the two steps agree on which CPUs and GPUs a task has.
package srun

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// gpusPerTaskVariable passes the job's --gpus-per-task to the tasks, past srun.
const gpusPerTaskVariable = "RLPIPE_GPUS_PER_TASK"

// streamVariables would make srun label or redirect its tasks' streams.
var streamVariables = []string{"SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE"}

// bindingVariables would make srun show each task only the GPUs nearest to its CPUs. The first task need not then get
// the first GPU, which is the one that the job's script uses. And NCCL could not reach a node's other GPUs directly.
//
// --gpu-bind=none is no substitute: Slurm 22.05 then leaves CUDA_VISIBLE_DEVICES unset, and shows other jobs' GPUs too.
var bindingVariables = []string{"SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND"}

// JobTasks returns the number of tasks of the Slurm job that this process is in, or 0 outside a job.
func JobTasks() int {
	tasks, _ := strconv.Atoi(os.Getenv("SLURM_NTASKS"))
	return tasks
}

// Command returns an srun that runs program in each of the job's tasks, or in fewest tasks if the job has fewer.
// If one task fails, srun kills the others.
func Command(fewest int, flags, program []string) *exec.Cmd {
	common := []string{fmt.Sprint("--ntasks=", max(fewest, JobTasks())), "--kill-on-bad-exit", "--wait=0", "--export=ALL"}
	cpus := os.Getenv("SLURM_CPUS_PER_TASK")
	if cpus != "" { // srun 22.05 does not inherit --cpus-per-task from the job
		common = append(common, "--cpus-per-task="+cpus)
	}
	cmd := exec.Command("srun", slices.Concat(common, flags, program)...)
	cmd.Env = without(os.Environ(), streamVariables)
	if gpus := countGPUs(os.Getenv("SLURM_GPUS_PER_TASK")); gpus > 0 {
		cmd.Env = append(without(cmd.Env, bindingVariables), fmt.Sprint(gpusPerTaskVariable, "=", gpus))
	}
	cmd.Stderr = os.Stderr
	return cmd
}

func without(environment, names []string) []string {
	return slices.DeleteFunc(environment, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

// countGPUs reads a value of --gpus-per-task, such as "2" or "a100:1,h100:1".
func countGPUs(request string) int {
	total := 0
	for part := range strings.SplitSeq(request, ",") {
		count, _ := strconv.Atoi(part[strings.LastIndex(part, ":")+1:])
		total += count
	}
	return total
}

// A Task is one of the processes that an srun has started.
type Task struct {
	Index, Count int

	onNode      int      // the task's number among those of its node
	gpusPerTask int      // 0 if the job did not ask for its GPUs in that way
	gpus        []string // the job's GPUs on this node
}

// ThisTask describes the calling process.
func ThisTask() (Task, error) {
	index, err := strconv.Atoi(os.Getenv("SLURM_PROCID"))
	if err != nil {
		return Task{}, errors.New("SLURM_PROCID is not set, so this is no task of srun")
	}
	t := Task{Index: index, Count: JobTasks()}
	t.onNode, _ = strconv.Atoi(os.Getenv("SLURM_LOCALID"))
	t.gpusPerTask = countGPUs(cmp.Or(os.Getenv(gpusPerTaskVariable), os.Getenv("SLURM_GPUS_PER_TASK")))
	if visible := os.Getenv("CUDA_VISIBLE_DEVICES"); visible != "" {
		t.gpus = strings.Split(visible, ",")
	}
	return t, nil
}

// ThisProcessAsTask is like ThisTask, but only for a process that srun has started itself.
// The programs of a script that runs as a task inherit its variables, and each is on its own.
func ThisProcessAsTask() (task Task, isTask bool) {
	task, err := ThisTask()
	inStep := os.Getenv("SLURM_STEP_ID") != "" // a job's script has the variables of a task too
	if err != nil || !inStep || os.Getenv("SLURM_TASK_PID") != strconv.Itoa(os.Getpid()) {
		return Task{Count: 1}, false
	}
	return task, true
}

// FirstGPU returns the N of cuda:N for the first of count GPUs that are this task's own.
// A node's GPUs go to its tasks in order.
func (t Task) FirstGPU(count int) (int, error) {
	if t.gpusPerTask > 0 && t.gpusPerTask < count {
		return 0, fmt.Errorf("a task needs %d GPUs, and the job has --gpus-per-task=%d", count, t.gpusPerTask)
	}
	if t.gpusPerTask > 0 && t.gpusPerTask == len(t.gpus) {
		return 0, nil // the task is alone on its node, or the cluster binds GPUs whatever srun asks for
	}
	first := t.onNode * max(t.gpusPerTask, count)
	if len(t.gpus) > 0 && first+max(t.gpusPerTask, count) > len(t.gpus) {
		return 0, fmt.Errorf("the job's %d GPUs on the node of task %d leave none for it; ask for --gpus-per-task=%d",
			len(t.gpus), t.Index, count)
	}
	return first, nil
}

// OwnGPUsOnly returns the environment variables that hide the other tasks' GPUs, as --gpus-per-task promises.
func (t Task) OwnGPUsOnly() ([]string, error) {
	if t.gpusPerTask == 0 || len(t.gpus) == 0 {
		return nil, nil
	}
	first, err := t.FirstGPU(t.gpusPerTask)
	if err != nil {
		return nil, err
	}
	return []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(t.gpus[first:][:t.gpusPerTask], ",")}, nil
}
