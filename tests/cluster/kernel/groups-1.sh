#!/bin/bash
# Deaths under control groups of version 1, where the kernel kills one process at a time.
# shellcheck source=tests/cluster/kernel/steps.sh
source "${0%/*}/steps.sh"
mount_version_1 memory
groups+=/memory

begin alone
group outer limit_in_bytes=120M
group outer/inner limit_in_bytes=600M
within outer/inner memtrace -o job.h5 resident burst 1000 2>stderr &
burst_in outer/inner
cp "$groups/outer/inner/memory.oom_control" events

# A batch system that has the kernel pause the job at its limit, and then kills all of it.
begin together
group paused limit_in_bytes=120M oom_control=1
within paused memtrace -o job.h5 resident burst 1000 2>stderr &
await is_calm
touch go
await grep -q 'under_oom 1' "$groups/paused/memory.oom_control"
xargs kill -KILL <"$groups/paused/cgroup.procs" || true
await is_empty paused
ask oom before
"${user[@]}" memtrace recover job.h5

add_swap
begin swap
group swap limit_in_bytes=100M memsw.limit_in_bytes=160M
within swap memtrace -o job.h5 resident burst 1000 2>stderr &
burst_in swap
