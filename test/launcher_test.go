//go:build slurm

package test

import "testing"

// Ranks that outlived the update that started them would hold their devices, and the run, until the job ends.
func TestSlurmRanksEndWithTheUpdateThatStartedThem(t *testing.T) {
	s := newRanksShell(t)
	const update = bySGD + "--ranks 2 --run run"
	s.write("job.sh", "#!/bin/bash -e",
		pipe(heldRows, update)+" &",
		"until [ -e run/checkpoint/000002 ]; do sleep 0.05; done",
		"kill -KILL $!",
		`while scontrol listpids "$SLURM_JOB_ID.0" &>/dev/null; do`,
		`  ((++tries < 100)) || { echo "the ranks are still there"; exit 1; }`,
		`  sleep 0.2`,
		`done`,
		"touch go",
		update+" rows.jsonl")
	s.run("sbatch --wait --ntasks 2 --output job.log job.sh || { cat job.log >&2; false; }")
	s.wantSteps("run", 4)
}
