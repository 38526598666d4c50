#!/bin/bash
# Deaths under control groups of version 2. The second argument is a file of 120 MiB that the page cache will take.
# shellcheck source=tests/cluster/kernel/steps.sh
source "${0%/*}/steps.sh"

begin alone
group alone max=300M
within alone memtrace -o job.h5 resident burst 1000 2>stderr &
await is_calm
while read -r pid; do
  echo "$(cat "/proc/$pid/comm") $(awk '/^Pss_(Anon|Shmem)/ {sum += $2} END {print sum}' "/proc/$pid/smaps_rollup")" || true
done <"$groups/alone/cgroup.procs" >helpers
burst_in alone
cp "$groups/alone/memory.events" events

begin together
group together max=400M oom.group=1
within together memtrace -o job.h5 resident burst 1000 2>stderr &
burst_in together
cp "$groups/together/memory.events" events
ask oom before
"${user[@]}" memtrace oom job.h5 >before.txt
ask leaks leaks
"${user[@]}" memtrace recover job.h5 >recover.txt
cp job.h5 once.h5
"${user[@]}" memtrace recover job.h5 >>recover.txt

# The group that is killed goes with its job, and the one with the limit stays.
begin next_job
group pod max=400M
group pod/ranks oom.group=1
within pod/ranks mpirun --oversubscribe --mca plm isolated -n 2 memtrace -o job.h5 resident burst 1000 2>stderr &
await test -e ready.0 -a -e ready.1
burst_in pod/ranks
rmdir "$groups/pod/ranks"
group pod/next
within pod/next memtrace -q -o next.h5 true &
await test -e next.h5
await is_empty pod/next
ls -A /dev/shm/memtrace-65534 >left

# Another's process fills a wider group above the job's own.
begin nested
group wide max=200M
group wide/job max=180M oom.group=1
group wide/other
mkdir -m 777 other
(cd other && within wide/other resident hold_and_wait 130) &
await test -e other/ready.0
echo -1000 >"/proc/$(cat other/ready.0)/oom_score_adj"
within wide/job memtrace -o job.h5 resident burst 1000 2>stderr &
burst_in wide/job
ask oom before
touch other/go
"${user[@]}" memtrace recover job.h5

begin privileged
memtrace -o job.h5 resident hold_and_wait 8 2>stderr &
await is_calm
for process in /proc/[0-9]*; do
  case $(cat "$process/comm") in memtrace-ag* | resident) echo "$(cat "$process/comm") $(cat "$process/oom_score_adj")" ;; esac
done >scores 2>/dev/null
touch go
wait $!

begin cache
group cache max=80M
within cache memtrace -o job.h5 sh -c "cat '$2' >/dev/null; exec resident hold_and_wait 8" 2>stderr &
await is_calm
cp "$groups/cache/memory.events" events
echo 1 >"$groups/cache/cgroup.kill"
await is_empty cache
ask oom before

add_swap
begin swap
group swap max=100M swap.max=60M oom.group=1
within swap memtrace -o job.h5 resident burst 1000 2>stderr &
burst_in swap
ask oom before
"${user[@]}" memtrace recover job.h5

begin high
group high high=80M
within high memtrace -o job.h5 resident burst 100 2>stderr &
await is_calm
touch go
await test -e ready.100
touch end
wait $!
cp "$groups/high/memory.events" events
