#!/bin/bash
# Usage: slurm.sh UNPACKED COMMAND...          (as root)
# Runs COMMAND on the login host of hosts.sh, with a private Slurm whose nodes are node1 and node2, of 4 CPUs and
# 2000 MB each. It has its own munge key and slurm.conf, uses no control group, and ends with COMMAND.
# UNPACKED is the folder that unpack-slurm.sh filled. Only these hosts see it, as part of /usr.
# CLUSTER_SLURM_CONF holds more lines for slurm.conf, which win over ours. The logs are in $CLUSTER_DIR/log.
set -eu
[ $# -gt 1 ] || { echo "usage: $0 UNPACKED COMMAND..." >&2; exit 125; }
[ "$1" = --inside ] || exec "$(dirname "$0")/hosts.sh" "$0" --inside "$@"
unpacked=$(realpath "$2")
shift 2

d=$CLUSTER_DIR
fail() { echo "$0: set-up failed: $1" >&2; tail -n 15 "$d"/log/* >&2 || true; exit 125; }
trap 'fail "line $LINENO"' ERR
mkdir -m 755 "$d"/{log,state,munge,no-cgroup,spool-node1,spool-node2}
ln -s "$unpacked/usr" "$d/usr"
overlay="mount -t overlay overlay -o lowerdir=$d/usr:/usr /usr"
$overlay

# Without this, Slurm's commands ask DNS for their controller. Launchers are to find their hosts through Slurm.
export SLURM_CONF=$d/slurm.conf
unset OMPI_MCA_plm_rsh_agent OMPI_MCA_orte_default_hostfile HYDRA_LAUNCHER HYDRA_LAUNCHER_EXEC HYDRA_HOST_FILE
cat >"$SLURM_CONF" <<CONF
ClusterName=private
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$d/munge/socket
StateSaveLocation=$d/state
SlurmdSpoolDir=$d/spool-%n
SlurmctldPidFile=$d/slurmctld.pid
SlurmdPidFile=$d/slurmd-%n.pid
SlurmctldLogFile=$d/log/slurmctld
SlurmdLogFile=$d/log/slurmd-%n
TmpFS=$d/tmp
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=400
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MpiDefault=none
ReturnToService=2
KillWait=10
NodeName=node[1-2] CPUs=4 RealMemory=2000
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
while IFS= read -r line; do
  [ -z "$line" ] || { sed -i "/^${line%%=*}=/Id" "$SLURM_CONF" && echo "$line" >>"$SLURM_CONF"; }
done <<<"${CLUSTER_SLURM_CONF:-}"
# Keeps slurmd off the machine's control groups, whichever version it would detect.
printf '%s\n' CgroupPlugin=cgroup/v1 CgroupAutomount=no "CgroupMountpoint=$d/no-cgroup" >"$d/cgroup.conf"
chmod 644 "$d"/*.conf "$d/hosts"

(umask 077; head -c 128 /dev/urandom >"$d/munge/key")
/usr/sbin/munged --socket="$d/munge/socket" --key-file="$d/munge/key" --pid-file="$d/munge/pid" \
  --seed-file="$d/munge/seed" --log-file="$d/log/munged" </dev/null
/usr/sbin/slurmctld -c </dev/null
for node in node1 node2; do
  "$CLUSTER_RSH" $node "$overlay && SLURM_CONF=$SLURM_CONF /usr/sbin/slurmd -N $node" </dev/null
done
until [ "$(sinfo -h -t idle -o %D:%t 2>/dev/null)" = 2:idle ]; do
  [ $SECONDS -lt 60 ] || fail "the nodes did not come up"
  sleep 0.1
done
exec "$@"
