#!/bin/bash
# Usage: unpack-nfs.sh FOLDER
# Unpacks Debian's NFS server there, for kernel/nfs.sh. Installed, it would enable services.
set -euo pipefail
folder=$(realpath -m "$1")
[ ! -d "$folder" ] || exit 0
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
cd "$draft"
apt-get download -qq nfs-kernel-server
for package in *.deb; do dpkg -x "$package" root; done
for top in lib sbin; do [ ! -d root/$top ] || cp -a root/$top root/usr/; done
mv root "$folder"
