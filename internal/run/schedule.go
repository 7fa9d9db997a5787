package run

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"slices"
)

// EvalVariable is set for the command of update --eval. It tells that command's results from those logged by hand.
const EvalVariable = "RLPIPE_EVAL_ID"

const (
	// loggedDir, in benchmarksDir, says what the current --eval has logged: an empty file VERSION/BENCHMARK for each.
	loggedDir = "logged"
	// commandFile, in loggedDir, has a fingerprint of that command.
	commandFile = "command"
)

// UseEvalCommand returns the value of [EvalVariable]. A new command may measure something else, so it starts
// again with the base model.
func (d Dir) UseEvalCommand(command string) (id string, err error) {
	sum := sha256.Sum256([]byte(command))
	id = hex.EncodeToString(sum[:8])
	if id == d.evalCommand() {
		return id, nil
	}
	if err := remove(d.path(benchmarksDir, loggedDir)); err != nil {
		return "", err
	}
	return id, writeBytes(d.path(benchmarksDir, loggedDir, commandFile), []byte(id))
}

func (d Dir) evalCommand() string {
	id, _ := os.ReadFile(d.path(benchmarksDir, loggedDir, commandFile))
	return string(id)
}

func (d Dir) noteLogged(command string, version, benchmark int64) error {
	if command == "" || command != d.evalCommand() {
		return nil
	}
	return writeBytes(d.path(benchmarksDir, loggedDir, number(version), number(benchmark)), nil)
}

// loggedByCommand lists the benchmarks for which --eval has logged a version, and whose results are still there.
func (d Dir) loggedByCommand(version int64) ([]int64, error) {
	benchmarks, err := numbered(d.path(benchmarksDir, loggedDir, number(version)), "")
	return slices.DeleteFunc(benchmarks, func(n int64) bool { return !exists(d.resultsFile(n, version)) }), err
}

// currentBenchmarks are those of the newest policy that --eval has finished with: it has as many as the base model.
func (d Dir) currentBenchmarks() ([]int64, error) {
	versions, versionsErr := numbered(d.path(benchmarksDir, loggedDir), "")
	ofBase, err := d.loggedByCommand(0)
	if err := errors.Join(versionsErr, err); err != nil {
		return nil, err
	}
	for _, version := range slices.Backward(versions) {
		benchmarks, err := d.loggedByCommand(version)
		if err != nil || len(benchmarks) >= max(1, len(ofBase)) {
			return benchmarks, err
		}
	}
	return nil, nil
}

// leadingBenchmark is the first that --eval logs, or else the first that was logged at all.
func (d Dir) leadingBenchmark() (int64, error) {
	current, err := d.currentBenchmarks()
	if len(current) == 0 {
		return firstBenchmark, err
	}
	return current[0], err
}

// Unevaluated lists the versions that are due for evaluation and lack a result of some benchmark of --eval:
// the base model, each kept multiple of every, and the last planned one.
func (d Dir) Unevaluated(every int64) ([]int64, error) {
	if every <= 0 {
		return nil, nil
	}
	info, infoErr := d.Info()
	versions, versionsErr := numbered(d.path(policyDir), "")
	current, currentErr := d.currentBenchmarks()
	all, allErr := d.benchmarks()
	if err := errors.Join(infoErr, versionsErr, currentErr, allErr); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(append([]int64{0}, versions...), func(version int64) bool {
		if version%every != 0 && version != info.Steps {
			return true
		}
		has := func(n int64) bool { return exists(d.resultsFile(n, version)) }
		if len(current) == 0 {
			// The base model's results will show what the command measures, unless a job drops the variable.
			return slices.ContainsFunc(all, has) && (version > 0 || d.evalCommand() == "")
		}
		lacks := func(n int64) bool { return !has(n) }
		return !slices.ContainsFunc(current, lacks)
	}), nil
}
