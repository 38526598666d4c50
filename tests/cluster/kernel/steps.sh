# shellcheck shell=bash
# What the scripts beside this one share. Each runs as root in the machine of own-kernel.sh, with the build as its
# argument, and leaves one folder for each case in $CLUSTER_DIR, which tests/jobs/test_kernel.py judges.
set -eu
build=$1
export PATH=$build/bin:$build/tests/programs:$build/examples:$PATH
user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
groups=/sys/fs/cgroup
# Here it takes a minute to read libc's debug information, and much to start a process, even `sleep`.
[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
mkfifo /run/never
exec {never}<>/run/never

# Works in memory, as the shared folder is slow, and copies the case out when it is done.
begin() {
  finish
  echo "$SECONDS s: $1"
  mkdir -m 777 "/tmp/$1"
  cd "/tmp/$1"
}
finish() { [[ $PWD != /tmp/* || $PWD = "$CLUSTER_DIR" ]] || cp -r "$PWD" "$CLUSTER_DIR/"; }
trap finish EXIT

await() {
  local until=$((SECONDS + 240))
  until "$@"; do
    [ $SECONDS -lt $until ] || { echo "gave up waiting for: $*" >&2; exit 1; }
    read -rt 0.5 -u "$never" || true
  done
}

# group PATH [FILE=VALUE...]
group() {
  local folder=$groups/$1
  shift
  [ ! -e "${folder%/*}/cgroup.subtree_control" ] || echo +memory >"${folder%/*}/cgroup.subtree_control"
  mkdir "$folder"
  for setting; do echo "${setting#*=}" >"$folder/memory.${setting%%=*}"; done
}

# within GROUP COMMAND...: as an ordinary user. Start it with &.
within() {
  echo $BASHPID >"$groups/$1/cgroup.procs"
  shift
  exec "${user[@]}" "$@"
}

is_empty() { ! read -r <"$groups/$1/cgroup.procs"; }

# ask COMMAND NAME [FILE]: leaves NAME.json.
ask() { "${user[@]}" memtrace "$1" "${3:-job.h5}" --json >"$2.json"; }

# The program waits, and all helpers are up. Names are not waited for: they are paced by their cost, which is high here.
is_calm() { [ -e ready.0 ] && [ -e job.h5 ]; }

# Lets `resident burst` go once it has been seen calm, and waits until nothing is left of its job.
burst_in() {
  await is_calm
  touch go
  await is_empty "$1"
}

add_swap() {
  echo 1G >/sys/block/zram0/disksize
  mkswap -q /dev/zram0
  swapon /dev/zram0
}

mount_version_1() {
  umount $groups
  mount -t tmpfs groups $groups
  for controller; do
    mkdir "$groups/$controller"
    mount -t cgroup -o "$controller" cgroup "$groups/$controller"
  done
}
