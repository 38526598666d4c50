#!/bin/bash
# Usage: unpack-slurm.sh FOLDER
# Unpacks Debian's Slurm and munge there, for slurm.sh. Installed, they would add users and enable services.
set -euo pipefail
folder=$(realpath -m "$1")
[ ! -d "$folder" ] || exit 0
draft=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$draft"' EXIT
cd "$draft"
apt-get download -qq munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd
for package in *.deb; do dpkg -x "$package" root; done
for daemon in root/usr/sbin/*-wlm; do ln -s "${daemon##*/}" "${daemon%-wlm}"; done
mv root "$folder"
