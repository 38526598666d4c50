#!/bin/sh
# Slurm's TaskProlog, or `srun --task-prolog`. It runs as the user, and what it prints changes the task's variables.
# It preloads memtrace's runtime into a job that has MEMTRACE=1. Under the name task-prolog-dormant, it also preloads
# the runtime dormant into every other job, but for one that has MEMTRACE=0. It always succeeds.
exec 2>/dev/null
PATH=/usr/bin:/bin

case ${MEMTRACE-} in
  1 | [Yy][Ee][Ss] | [Oo][Nn] | [Tt][Rr][Uu][Ee]) wanted=yes ;;
  0 | [Nn][Oo] | [Oo][Ff][Ff] | [Ff][Aa][Ll][Ss][Ee]) exit 0 ;;
  *) case $0 in *-dormant) wanted= ;; *) exit 0 ;; esac ;;
esac

# The installation may be on a file system that does not answer.
script=$(timeout -s KILL 5 readlink -e -- "$0")
runtime=$(timeout -s KILL 5 readlink -e -- "${script%/*}/../../../lib/libmemtrace.so")
case $runtime in
  '' | *[[:space:]:]*) # the loader would split such a path
    [ -z "$wanted" ] || echo "print memtrace: warning: this task runs unprofiled, as $0 finds no lib/libmemtrace.so," \
      "or its path has a space or a colon. Install memtrace whole, at a plain path."
    exit 0
    ;;
esac

# A step inherits what was set for its batch script. A line end would start another order to Slurm.
case :${LD_PRELOAD-}: in
  *:"$runtime":* | *'
'*) ;;
  *) printf 'export LD_PRELOAD=%s\n' "$runtime${LD_PRELOAD:+:$LD_PRELOAD}" ;;
esac
if [ -n "$wanted" ]; then echo "unset MEMTRACE_RANK_FOLDER"; else echo "export MEMTRACE_DORMANT=1"; fi
exit 0
