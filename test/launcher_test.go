//go:build slurm

package test

import "testing"

// killLauncher kills the latest background process, and fails unless the tasks that it has started then end.
const killLauncher = `kill -KILL $!
while scontrol listpids "$SLURM_JOB_ID.0" &>/dev/null; do
  ((++tries < 100)) || { echo "the tasks are still there"; exit 1; }
  sleep 0.2
done`

func TestSlurmShardsEndWithTheSpreadThatStartedThem(t *testing.T) {
	s := newShell(t)
	s.variable("SLURM_CONF")
	s.write("job.sh", "#!/bin/bash -e",
		pipe(ask(1), "rlpipe spread 2 'touch started; sleep 300' >/dev/null &"),
		"until [ -e started ]; do sleep 0.05; done",
		killLauncher)
	s.run("sbatch --wait --ntasks 2 --output job.log job.sh || { cat job.log >&2; false; }")
}

// Ranks that outlived the update that started them would hold their devices, and the run, until the job ends.
func TestSlurmRanksEndWithTheUpdateThatStartedThem(t *testing.T) {
	s := newRanksShell(t)
	const update = bySGD + "--ranks 2 --run run"
	s.write("job.sh", "#!/bin/bash -e",
		pipe(heldRows, update)+" &",
		"until [ -e run/checkpoint/000002 ]; do sleep 0.05; done",
		killLauncher,
		"touch go",
		update+" rows.jsonl")
	s.run("sbatch --wait --ntasks 2 --output job.log job.sh || { cat job.log >&2; false; }")
	s.wantSteps("run", 4)
}
