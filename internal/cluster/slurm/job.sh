# shellcheck shell=bash disable=SC2154 # The script sets run and command before this part.

export HF_HUB_OFFLINE=1 # The models were fetched when the job was submitted.
job=$SLURM_JOB_ID
if [[ ${SLURM_ARRAY_JOB_ID:-} ]]; then
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi

# progress lists the newest policy of the run, and of each phase or warm start inside it.
progress() {
  find "$run/" -maxdepth 3 -name latest -printf '%p %l\n' 2>/dev/null | sort
}
progress_before=$(progress)

# Slurm sends USR1 shortly before the time limit, and TERM when it pre-empts or cancels the job.
signal=''
wait_again=''
pid=''
# shellcheck disable=SC2317 # The traps call it.
pass_on() {
  signal=$1
  wait_again=yes
  if [[ $pid ]]; then
    kill "-$signal" "$pid" 2>/dev/null
  fi
}
trap 'pass_on USR1' USR1
trap 'pass_on TERM' TERM

# The command runs in the background, because bash runs no trap while a command is in the foreground.
# A trap makes wait return before the run has saved, so the loop waits again after each signal.
"${command[@]}" &
pid=$!
while true; do
  wait "$pid"
  status=$?
  [[ $wait_again ]] || break
  wait_again=''
done

# A job that was cancelled, or that Slurm is requeuing itself, is no longer RUNNING.
if [[ $signal && $status != 0 && $(squeue --noheader --jobs "$job" --format %T) == RUNNING ]]; then
  if [[ $signal == USR1 && $(progress) == "$progress_before" ]]; then
    echo "rlpipe: no step was finished in the job's time, so it is not requeued; give it a longer --time" >&2
  else
    echo "rlpipe: stopped by SIG$signal; requeuing job $job" >&2
    scontrol requeue "$job"
  fi
fi
exit "$status"
