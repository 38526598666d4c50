#!/bin/sh
# Slurm's Epilog. It runs as root on each node after a job, and a failure would drain the node, so it always succeeds.
# As root it only reads three numbers of Slurm's. Then, as the job's user, it completes that job's files from
# any ledgers that are left, moves its spools beside their output and removes its leftover folders.
exec </dev/null >/dev/null 2>&1
PATH=/usr/bin:/bin
umask 077 # the job's own is not known here

for number in "${SLURM_JOB_ID-}" "${SLURM_JOB_UID-}" "${SLURM_JOB_GID-}"; do
  case $number in '' | *[!0-9]*) exit 0 ;; esac
done
[ -d "/dev/shm/memtrace-$SLURM_JOB_UID" ] || [ -d "/tmp/memtrace-$SLURM_JOB_UID" ] || exit 0

script=$(timeout -s KILL 5 readlink -e -- "$0") && cd / &&
  timeout -s KILL 30 env -i setpriv --reuid="$SLURM_JOB_UID" --regid="$SLURM_JOB_GID" --init-groups --no-new-privs \
    "${script%/*}/../../../libexec/memtrace/memtrace-epilog" job "$SLURM_JOB_ID"
exit 0
