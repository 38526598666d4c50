#!/bin/bash
# An ordinary user under Yama and hidepid, and huge pages.
# shellcheck source=tests/cluster/kernel/steps.sh
source "${0%/*}/steps.sh"

# To the program that has announced itself, until its file has a first commit.
attach_briefly() {
  "${user[@]}" memtrace attach --pid "$(cat ready.0)" -o job.h5 2>attach.txt &
  local command=$!
  await is_calm
  kill -TERM $command
  wait $command
}

for scope in 1 2; do
  echo $scope >/proc/sys/kernel/yama/ptrace_scope
  begin "refused_$scope"
  "${user[@]}" attached leak &
  await test -e ready.0
  "${user[@]}" memtrace attach --pid "$(cat ready.0)" -o job.h5 2>attach.txt || echo $? >status
  "${user[@]}" memtrace doctor >doctor.txt 2>&1 || true
  touch go
  wait $!

  begin "dormant_$scope"
  "${user[@]}" env LD_PRELOAD="$build/lib/libmemtrace.so" MEMTRACE_DORMANT=1 attached leak &
  program=$!
  await test -e ready.0
  attach_briefly
  touch go
  wait $program

  begin "holders_$scope"
  "${user[@]}" memtrace --holders -o job.h5 lost_or_held 2>stderr
done
echo 0 >/proc/sys/kernel/yama/ptrace_scope

mount -o remount,hidepid=2 /proc
begin hidden_attach
"${user[@]}" attached leak &
program=$!
await test -e ready.0
attach_briefly
"${user[@]}" memtrace attach --pid 1 -o other.h5 2>other.txt || true
touch go
wait $program

begin hidden_death
group hidden max=120M
within hidden memtrace -o job.h5 sh -c 'resident burst 1000; exit $?' 2>stderr &
burst_in hidden
mount -o remount,hidepid=0 /proc

echo 80 >/proc/sys/vm/nr_hugepages
echo always >/sys/kernel/mm/transparent_hugepage/enabled
for kind in transparent explicit; do
  begin $kind
  "${user[@]}" memtrace -o job.h5 resident huge $kind 2>stderr &
  await is_calm
  "${user[@]}" memtrace ctl snapshot job.h5
  cp "/proc/$(cat ready.0)/smaps_rollup" truth
  touch go
  wait $!
done
