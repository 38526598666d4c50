#!/bin/bash
# Usage: conda.sh COMMAND...
# Runs a command with the compilers and libraries of conda-build.txt, which it first installs in build-conda, without root.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
top=$(dirname "$(dirname "$here")")/build-conda

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not in PATH. It is one file, and needs no root: see https://mamba.readthedocs.io" >&2
  exit 1
fi

# A folder is made again when its packages change, or if it was never finished.
provide() {
  local folder=$top/$1
  shift
  [ "$(cat "$folder/asked.txt" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$folder"
  micromamba create -y --override-channels -c conda-forge -p "$folder" "$@" >&2
  echo "$*" >"$folder/asked.txt"
}
mapfile -t packages < <(grep -v '^#' "$here/conda-build.txt")
CONDA_OVERRIDE_GLIBC=2.17 provide tools "${packages[@]}"
# Of these only the headers are used. No later package than this Open MPI has those of PMIx.
provide headers --no-deps mpich=4.3 cuda-{cudart,crt}-dev_linux-64=12.9 cuda-cupti-dev=12.9
provide pmix --no-deps 'openmpi=5.0.3=h*'

if [ ! -f "$top/d3/dist/d3.min.js" ]; then
  mkdir -p "$top/d3"
  provide node nodejs=20
  (cd "$top/d3" && micromamba run -p "$top/node" npm pack d3@5.16.0 >&2 && tar -xf d3-*.tgz --strip-components=1)
  rm -rf "$top/node"
fi

# The environment's own compiler flags would harden the runtime's fast path, and slow it.
exec micromamba run -p "$top/tools" env -u CFLAGS -u CXXFLAGS -u CPPFLAGS \
  CMAKE_PREFIX_PATH="$top/tools" CMAKE_INCLUDE_PATH="$top/d3/dist" CUDA_HOME="$top/headers/targets/x86_64-linux" \
  PKG_CONFIG_PATH="$top/tools/lib/pkgconfig:$top/headers/lib/pkgconfig:$top/pmix/lib/pkgconfig" "$@"
