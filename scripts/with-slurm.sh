#!/usr/bin/env bash
# Runs a command while a Slurm cluster of one node is up on loopback. It needs Slurm's and MUNGE's programs.
#
# Usage: with-slurm.sh COMMAND...
set -euo pipefail
PATH=$PATH:/usr/sbin
for program in munged slurmctld slurmd sbatch; do
  if ! command -v "$program" >/dev/null; then
    echo "$program is missing; on Debian, install slurmctld slurmd slurm-client munge" >&2
    exit 1
  fi
done

dir=$(mktemp -d)
chmod 755 "$dir"
mkdir "$dir/state" "$dir/spool"
export SLURM_CONF=$dir/slurm.conf
export UCX_TLS=self,sm # MPI's ranks talk through shared memory, and listen on no port.
daemon_pids=() # The newest comes first, which is the order in which to stop them.

# start_daemon PROGRAM ARGUMENT... starts a program in the background, with a log file of its own.
start_daemon() {
  "$@" &>"$dir/$1.log" &
  daemon_pids=("$!" "${daemon_pids[@]}")
}

# stop_cluster cancels the cluster's jobs and stops its daemons. After a failure, it also prints the end of their logs.
stop_cluster() {
  local status=$?
  scancel --full --signal=KILL --user "$(id -un)" 2>/dev/null || true
  scancel --user "$(id -un)" 2>/dev/null || true
  for _ in {1..50}; do
    if [[ -z $(squeue --noheader 2>/dev/null) ]]; then
      break
    fi
    sleep 0.2
  done
  if ((status != 0)); then
    tail -n 20 "$dir"/*.log >&2
  fi
  local pid
  for pid in "${daemon_pids[@]}"; do
    if kill "$pid" 2>/dev/null; then
      wait "$pid" || true
    fi
  done
  rm -rf "$dir"
}
trap stop_cluster EXIT

# two_free_ports prints two port numbers. Both sockets are open at once, so the numbers differ.
two_free_ports() {
  python3 - <<'END'
import socket

servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
ports = [server.getsockname()[1] for server in servers]
print(*ports)
END
}

wait_for_munge() {
  for _ in {1..100}; do
    if [[ -S $dir/munge.socket ]]; then
      return
    fi
    sleep 0.1
  done
}

wait_for_idle_node() {
  for _ in {1..100}; do
    if [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; then
      return
    fi
    sleep 0.3
  done
  echo "the cluster did not come up" >&2
  exit 1
}

read -r control_port node_port < <(two_free_ports)
host=$(hostname -s)
# The node claims more CPUs than it may have, so that several jobs fit. A job in the partition "urgent" preempts those
# in "main". A requeued job cannot start again until cred_expire seconds have passed, so that time is short.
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
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
END

# Four links to /dev/null stand for GPUs, so that Slurm sets CUDA_VISIBLE_DEVICES. As on many real nodes, the first GPUs
# are not those nearest to the first processors.
for gpu in {0..3}; do
  ln -s /dev/null "$dir/gpu$gpu"
done
cat >"$dir/gres.conf" <<END
Name=gpu File=$dir/gpu[0-1] Cores=4-7
Name=gpu File=$dir/gpu[2-3] Cores=0-3
END

# Slurm authenticates with MUNGE, whose key must be private.
(
  umask 077
  head -c 1024 /dev/urandom >"$dir/munge.key"
)
start_daemon munged --foreground --force \
  --socket "$dir/munge.socket" \
  --key-file "$dir/munge.key" \
  --pid-file "$dir/munged.pid" \
  --seed-file "$dir/munge.seed"
wait_for_munge
start_daemon slurmctld -D
start_daemon slurmd -D
wait_for_idle_node
"$@"
