#!/bin/bash
# Usage: debian-root.sh SUITE FOLDER          (as root; needs debootstrap)
# Makes the root of another Debian there, with that system's own C compiler and Open MPI and nothing of memtrace's.
set -euo pipefail
folder=$(realpath -m "$2")
[ ! -d "$folder" ] || exit 0
draft=$folder.part
rm -rf "$draft"
mkdir -p "$draft"
# What they mount ends with their namespace.
unshare --mount debootstrap --variant=minbase "$1" "$draft"
cp /etc/hosts "$draft/etc"
unshare --mount chroot "$draft" env DEBIAN_FRONTEND=noninteractive sh -ec '
  mount -t proc proc /proc
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends gcc libc6-dev openmpi-bin libopenmpi-dev
  apt-get clean'
mv "$draft" "$folder"
