#!/bin/bash
# Usage: arm-root.sh FOLDER PACKAGE...          (needs mmdebstrap, and no root)
# Unpacks Debian 12's packages for AArch64 there, with all that they need. None of their scripts is run.
# FOLDER/lists has each package's files.
set -euo pipefail
folder=$(realpath -m "$1")
shift
[ "$(cat "$folder/asked.txt" 2>/dev/null)" != "$*" ] || exit 0
rm -rf "$folder"
mkdir -p "$(dirname "$folder")"
# shellcheck disable=SC2016
mmdebstrap --quiet --variant=extract --mode=chrootless --architectures=arm64 --include="$*" \
  --setup-hook='for name in bin sbin lib; do mkdir -p "$1/usr/$name"; ln -s usr/$name "$1/$name"; done' \
  --skip=essential/unlink,cleanup/apt bookworm "$folder"
mkdir "$folder/lists"
for package in "$folder"/var/cache/apt/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar -t >"$folder/lists/$(dpkg-deb --field "$package" Package)"
  rm "$package"
done
find "$folder" -type l -lname '/*' | while read -r link; do ln -sfnr "$folder$(readlink "$link")" "$link"; done
echo "$*" >"$folder/asked.txt"
