#!/bin/sh
# Slurm's TaskEpilog, or `srun --task-epilog`. It runs as the user, before Slurm kills what is left of a step.
# In a job that has MEMTRACE=1, it waits until the ended task's data is in the job file. If memtrace was killed with
# the task, in any job, it completes that file from the ledgers. It always succeeds.
exec </dev/null >/dev/null 2>&1
PATH=/usr/bin:/bin
unset LD_PRELOAD

case ${MEMTRACE-} in
  1 | [Yy][Ee][Ss] | [Oo][Nn] | [Tt][Rr][Uu][Ee]) ;;
  *)
    set -- /dev/shm/memtrace-*/*/"rank-${SLURM_PROCID-}"/remains
    [ -e "$1" ] || exit 0
    ;;
esac
script=$(timeout -s KILL 5 readlink -e -- "$0") &&
  timeout -s KILL 30 "${script%/*}/../../../libexec/memtrace/memtrace-epilog" task "${SLURM_JOB_ID-}"
exit 0
