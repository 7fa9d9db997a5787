#!/usr/bin/env bash
# Runs a command while a Slurm cluster of one node is up on loopback. It needs Slurm's and MUNGE's programs.
set -euo pipefail
PATH=$PATH:/usr/sbin
for program in munged slurmctld slurmd sbatch; do
  command -v $program >/dev/null || { echo "$program is missing; on Debian, install slurmctld slurmd slurm-client munge" >&2 && exit 1; }
done

dir=$(mktemp -d) daemons=()
chmod 755 "$dir"
mkdir "$dir/state" "$dir/spool"
export SLURM_CONF=$dir/slurm.conf

# shellcheck disable=SC2317 # the trap calls it
stop() {
  local status=$? i
  scancel --full --signal=KILL --user "$(id -un)" 2>/dev/null || true
  scancel --user "$(id -un)" 2>/dev/null || true
  for _ in {1..50}; do
    [[ $(squeue --noheader 2>/dev/null) ]] || break
    sleep 0.2
  done
  ((status == 0)) || tail -n 20 "$dir"/*.log >&2
  for ((i = ${#daemons[@]} - 1; i >= 0; i--)); do
    if kill "${daemons[i]}" 2>/dev/null; then wait "${daemons[i]}" || true; fi
  done
  rm -rf "$dir"
}
trap stop EXIT

read -r control_port node_port < <(python3 -c '
import socket
pair = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(s.getsockname()[1] for s in pair))')
host=$(hostname -s)
# The node claims more CPUs than it may have, so that several jobs fit. A requeued job waits for cred_expire.
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$control_port
SlurmdPort=$node_port
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END

(umask 077 && head -c 1024 /dev/urandom >"$dir/munge.key")
munged --foreground --force --socket "$dir/munge.socket" --key-file "$dir/munge.key" --pid-file "$dir/munged.pid" \
  --seed-file "$dir/munge.seed" &>"$dir/munged.log" &
daemons+=($!)
for _ in {1..100}; do
  [[ ! -S $dir/munge.socket ]] || break
  sleep 0.1
done
slurmctld -D &>"$dir/slurmctld.log" &
daemons+=($!)
slurmd -D &>"$dir/slurmd.log" &
daemons+=($!)
for _ in {1..100}; do
  if [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; then
    "$@"
    exit
  fi
  sleep 0.3
done
echo "the cluster did not come up" >&2
exit 1
