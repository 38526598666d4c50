#!/bin/bash
# Slurm on one node, tracking and confining its tasks by control group. The second argument is the version of those.
# shellcheck source=tests/cluster/kernel/steps.sh
source "${0%/*}/steps.sh"
version=$2
mount -t overlay overlay -o "lowerdir=$(realpath "$build/slurm")/usr:/usr" /usr
if [ "$version" = 1 ]; then
  mount_version_1 memory freezer cpuset devices cpuacct
else
  # This Slurm does not see the last controller in a list.
  echo +cpu +cpuset +memory +pids >$groups/cgroup.subtree_control
  mkdir $groups/system.slice $groups/system.slice/slurmd.service
  echo +cpu +cpuset +memory +pids >$groups/system.slice/cgroup.subtree_control
  echo $$ >$groups/system.slice/slurmd.service/cgroup.procs
fi

d=/run/slurm
mkdir -p $d/{state,spool,munge}
export SLURM_CONF=$d/slurm.conf
scripts=$build/share/memtrace/slurm
cat >$SLURM_CONF <<CONF
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$d/munge/socket
StateSaveLocation=$d/state
SlurmdSpoolDir=$d/spool
SlurmctldPidFile=$d/slurmctld.pid
SlurmdPidFile=$d/slurmd.pid
SlurmctldLogFile=$CLUSTER_DIR/slurmctld.log
SlurmdLogFile=$CLUSTER_DIR/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
MessageTimeout=60
MinJobAge=3600
Epilog=$scripts/epilog
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=1500
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
printf '%s\n' "CgroupPlugin=cgroup/v$version" IgnoreSystemd=yes ConstrainRAMSpace=yes >$d/cgroup.conf
# The resolver gives no address of a family that only loopback has.
ip link add none type dummy
ip addr add 10.77.0.1/24 dev none
ip link set none up
(umask 077 && head -c 128 /dev/urandom >$d/munge/key)
munged --socket=$d/munge/socket --key-file=$d/munge/key --pid-file=$d/munge/pid --seed-file=$d/munge/seed \
  --log-file=$d/munge/log
slurmctld -c
slurmd -N localhost
is_idle() { [ "$(sinfo -h -o %t 2>/dev/null)" = idle ] && [ -z "$(squeue -h)" ]; }
await is_idle

# step [SRUN OPTION...]: two tasks, until they have been seen calm. They pause, or on two emulated cores their agents starve.
step() {
  "${user[@]}" srun -n 2 --mem=200M "$@" memtrace -o job.h5 resident burst 1000 100000 2>stderr &
  await test -e ready.0 -a -e ready.1
  await is_calm
}
die() {
  touch go
  wait $! || true
  await is_idle
  squeue -h --states=all --sort=i -o %T | tail -1 >state
  ask oom after
  ls -A /dev/shm/memtrace-65534 >left
}
# As OOMKillStep does, which is younger than this Slurm.
kill_together() {
  local task
  task=$(cut -d: -f3 "/proc/$(cat ready.0)/cgroup")
  echo 1 >"$groups${task%/*}/memory.oom.group"
}

begin one_task
step --kill-on-bad-exit
die

[ "$version" = 2 ] || exit 0

begin by_epilog
step
kill_together
die

begin by_task_epilog
step --task-epilog="$scripts/task-epilog"
kill_together
die

begin by_nobody
sed -i /^Epilog=/d $SLURM_CONF
scontrol reconfigure
await is_idle
step
kill_together
die
