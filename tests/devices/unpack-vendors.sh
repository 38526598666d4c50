#!/bin/bash
# Usage: unpack-vendors.sh FOLDER
# Puts the vendors' current headers there, with Level Zero's loader and Intel's SYCL. Remove it to get later ones.
set -euo pipefail
folder=$(realpath -m "$1")
[ ! -f "$folder/whole" ] || exit 0
rm -rf "$folder"
micromamba create -q -y --no-deps -p "$folder" -c conda-forge cuda-{cudart,crt}-dev_linux-64 cuda-{cupti,nvml}-dev \
  rocm-smi libdrm level-zero dpcpp_impl_linux-64 intel-sycl-rt intel-cmplr-lib-{rt,ur} umf libhwloc libxml2-16 libiconv icu libstdcxx libgcc

# These come from the next Debian, through lists of their own. Nothing is installed.
mkdir -p "$folder/debian/lists/partial"
cd "$folder/debian"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -1)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror testing main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
  -o "Dir::Cache=$PWD" -o Acquire::Languages=none)
"${apt[@]}" update
"${apt[@]}" download libamdhip64-dev libhsa-runtime-dev libze-dev opencl-c-headers
for package in *.deb; do dpkg -x "$package" root; done
cp -a root/usr/include/. "$folder/include"
touch "$folder/whole"
