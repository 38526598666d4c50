#!/bin/bash
# A job on two nodes and a reader on a third, each with an NFS mount and so an attribute cache of its own.
# shellcheck source=tests/cluster/kernel/steps.sh
source "${0%/*}/steps.sh"
mount -t overlay overlay -o "lowerdir=$(realpath "$build/nfs")/usr:/usr" /usr
ip link add none type dummy
ip addr add 10.77.0.1/24 dev none
ip link set none up

mkdir -p /export /nfs /var/lib/nfs/v4recovery
touch /var/lib/nfs/{etab,rmtab}
mount -t tmpfs -o mode=777 export /export
mount -t nfsd nfsd /proc/fs/nfsd
echo 10 >/proc/fs/nfsd/nfsv4gracetime
# The server takes the three mounts for one client, so it would not recall from one what it had delegated to another.
echo 0 >/proc/sys/fs/leases-enable
exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check 127.0.0.1:/export
rpc.mountd --no-nfs-version 3
rpc.nfsd --no-nfs-version 3 --host 127.0.0.1 4

declare -A holders
for node in node1 node2 login; do
  unshare --mount --uts sh -ec "hostname $node; mount -t tmpfs shm /dev/shm
    mount -i -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1,nosharecache 127.0.0.1:/ /nfs
    touch /run/$node; exec sleep 3600" &
  holders[$node]=$!
  await test -e /run/$node
done

# on NODE COMMAND...: in this case's folder on the server, or here.
on() { nsenter -t "${holders[$1]}" --mount --uts --wdns="$PWD" "${user[@]}" "${@:2}"; }
start() {
  job=/nfs/${PWD##*/}/job.h5
  on node2 mkdir "${job%/*}"
  # Rank 1 comes first, and so has found no rendezvous when rank 0 writes it.
  for rank in 1 0; do
    (
      echo $BASHPID >"$groups/$1/cgroup.procs"
      on node$((rank + 1)) env MEMTRACE_JOB_ID="${PWD##*/}" MEMTRACE_JOB_RANK=RANK MEMTRACE_JOB_SIZE=2 RANK=$rank \
        SLURM_PROCID=$rank memtrace -v -o "$job" resident burst "$2" 2>stderr.$rank
    ) &
    await test -e ready.$rank
  done
  echo $SECONDS >began
  await grep -qs node2 "/export/${PWD##*/}/job.h5"
  await sees '"node2"'
  echo $SECONDS >met
}
sees() {
  on login memtrace report "$job" --json >seen.json 2>/dev/null || return
  for word; do grep -q "$word" seen.json || return; done
}

begin live
group live
start live 20
on login memtrace oom "$job" --json >running.json
on login memtrace ctl mark calm "$job" >ctl.txt
sees '"calm"' && touch fresh
touch go
await test -e ready.100 -a -e ready.101
touch end
await is_empty live
ls -A /export/live >left
cp /export/live/job.h5 .

begin killed
group killed max=200M oom.group=1
start killed 1000
touch go
await is_empty killed
on login memtrace oom "$job" --json >before.json
on node1 memtrace recover "$job" &
on node2 memtrace recover "$job"
wait $!
on login memtrace oom "$job" --json >after.json
ls -A /export/killed >left
cp /export/killed/job.h5 .
