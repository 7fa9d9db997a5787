// Package slurm writes the batch script of a job that saves and requeues itself before its time limit.
package slurm

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rlpipe/rlpipe/internal/recipe/shell"
)

// supervisor is the end of every script. It runs the command, passes signals on to it, and requeues the job.
//
//go:embed job.sh
var supervisor string

// warningSignal has Slurm send SIGUSR1 to the script two minutes before the time limit.
const warningSignal = "--signal=B:USR1@120"

// A Job is one submission to sbatch.
type Job struct {
	Name string
	// LogStem names the log, which is LogStem.log. The members of an array write LogStem/N.log.
	LogStem string
	Tasks   int      // the number of tasks to ask for, or 0 for Slurm's default
	Flags   []string // the user's flags of sbatch, which override the job's own
	IsArray bool
	Members []Member // exactly one member, unless IsArray is true
}

// A Member is what one job of an array does.
type Member struct {
	// Command must save its work when it gets SIGUSR1 or SIGTERM, and continue when it is run again.
	Command []string
	// Run is the folder that Command trains.
	// A job that saves no new policy there before its time limit is not requeued.
	Run string
}

// Log returns the path of the job's log, for messages. For an array, a literal N stands for the member's index.
func (j Job) Log() string {
	if j.IsArray {
		return j.LogStem + "/N.log"
	}
	return j.LogStem + ".log"
}

// LogFolder returns the folder of the log. The folder must exist when the job starts, because Slurm drops a job whose
// log it cannot open.
func (j Job) LogFolder() string { return filepath.Dir(j.Log()) }

// Script returns the batch script.
func (j Job) Script() (string, error) {
	directive, err := sbatchLine(j.allFlags())
	if err != nil {
		return "", err
	}
	var script strings.Builder
	script.WriteString("#!/usr/bin/env bash\n" + directive + "\n\n")
	script.WriteString("case ${SLURM_ARRAY_TASK_ID:-0} in\n")
	for i, member := range j.Members {
		pattern := "*"
		if j.IsArray {
			pattern = strconv.Itoa(i)
		}
		command := shell.Join(member.Command...)
		fmt.Fprintf(&script, "  %s) run=%s command=(%s) ;;\n", pattern, shell.Quote(member.Run), command)
	}
	script.WriteString("esac\n")
	_, withoutLintDirective, _ := strings.Cut(supervisor, "\n")
	script.WriteString(withoutLintDirective)
	return script.String(), nil
}

func (j Job) allFlags() []string {
	output := escapePattern(j.LogStem) + ".log"
	if j.IsArray {
		output = escapePattern(j.LogStem) + "/%a.log"
	}
	flags := []string{"--job-name=" + j.Name, "--requeue", warningSignal, "--open-mode=append", "--output=" + output}
	if j.Tasks > 0 {
		flags = append(flags, fmt.Sprint("--ntasks=", j.Tasks))
	}
	if j.IsArray {
		flags = append(flags, fmt.Sprint("--array=0-", len(j.Members)-1))
	}
	return append(flags, j.Flags...)
}

// EvaluationCommand returns the command that submits an evaluation of a run, given as a script on its stdin.
// The evaluation job gets the training job's sbatch flags, but it has one task, and sbatch does not wait for it.
func (j Job) EvaluationCommand(run string) []string {
	command := []string{"sbatch"}
	for _, flag := range j.Flags {
		onlyForTraining := slices.Contains([]string{"--wait", "-W", "--parsable"}, flag)
		if !onlyForTraining && !strings.HasPrefix(flag, "--array=") {
			command = append(command, flag)
		}
	}
	log := escapePattern(filepath.Clean(run)) + ".eval.log"
	return append(command,
		"--job-name="+j.Name+"-eval", "--nodes=1", "--ntasks=1", "--requeue", "--open-mode=append", "--output="+log)
}

// escapePattern keeps sbatch from reading a % in a path as the start of a placeholder such as %a.
func escapePattern(path string) string { return strings.ReplaceAll(path, "%", "%%") }

var needsNoQuotes = regexp.MustCompile(`^[\w=:,@/.%+-]+$`)

// sbatchLine quotes flags by sbatch's rules for a script, which are not the shell's.
func sbatchLine(flags []string) (string, error) {
	words := []string{"#SBATCH"}
	for _, flag := range flags {
		if strings.ContainsAny(flag, "\"\\\n\r") {
			return "", fmt.Errorf("sbatch cannot take a double quote, a backslash or a line break, as in %q", flag)
		}
		if !needsNoQuotes.MatchString(flag) {
			flag = `"` + flag + `"`
		}
		words = append(words, flag)
	}
	return strings.Join(words, " "), nil
}
