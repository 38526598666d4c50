#!/bin/bash
# Usage: conda.sh [--tests] COMMAND...
# Runs a command with the compilers and libraries of conda-build.txt, which it first installs in build-conda, without root.
# --tests adds those of conda-test.txt.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd -P)
top=$(dirname "$(dirname "$here")")/build-conda

if ! command -v micromamba >/dev/null; then
  echo "micromamba is not in PATH. It is one file, and needs no root: see https://mamba.readthedocs.io" >&2
  exit 1
fi

# shellcheck source=/dev/null
source "$here/conda-headers.sh"
mapfile -t packages < <(grep -v '^#' "$here/conda-build.txt")
CONDA_OVERRIDE_GLIBC=2.17 provide tools "${packages[@]}"
if [ "${1:-}" = --tests ]; then
  shift
  mapfile -t packages < <(grep -v '^#' "$here/conda-test.txt")
  if [ "$(cat "$top/tools/added.txt" 2>/dev/null)" != "${packages[*]}" ]; then
    CONDA_OVERRIDE_GLIBC=2.17 micromamba install -y --freeze-installed --override-channels -c conda-forge -p "$top/tools" \
      "${packages[@]}" >&2
    echo "${packages[*]}" >"$top/tools/added.txt"
  fi
fi

# The environment's own compiler flags would harden the runtime's fast path, and slow it.
exec micromamba run -p "$top/tools" env -u CFLAGS -u CXXFLAGS -u CPPFLAGS \
  CMAKE_PREFIX_PATH="$top/tools" PKG_CONFIG_PATH="$top/tools/lib/pkgconfig:$PKG_CONFIG_PATH" "$@"
