# shellcheck shell=bash
# Sourced with $top set to a folder. Installs there what is only read while building, and tells CMake where that is.
# These cannot share an environment: conda allows one MPI in each, and memtrace has a shim for both.

# A folder is made again when its packages change, or if it was never finished.
provide() {
  local folder=${top:?}/$1
  shift
  [ "$(cat "$folder/asked.txt" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$folder"
  micromamba create -y --override-channels -c conda-forge -p "$folder" "$@" >&2
  echo "$*" >"$folder/asked.txt"
}

provide headers --no-deps mpich=4.3 cuda-{cudart,crt}-dev_linux-64=12.9 cuda-cupti-dev=12.9
provide pmix --no-deps 'openmpi=5.0.3=h*'  # no later Open MPI has the headers of PMIx

# Where npm cannot be reached, D3_HOME may name a copy of that package: a folder with LICENSE and dist/d3.min.js.
if [ -z "${D3_HOME:-}" ] && [ ! -f "$top/d3/dist/d3.min.js" ]; then
  mkdir -p "$top/d3"
  provide node nodejs=20
  (cd "$top/d3" && micromamba run -p "$top/node" npm pack d3@5.16.0 >&2 && tar -xf d3-*.tgz --strip-components=1)
  rm -rf "$top/node"
fi

export D3_HOME=${D3_HOME:-$top/d3}
export CMAKE_INCLUDE_PATH=$D3_HOME/dist CUDA_HOME=$top/headers/targets/x86_64-linux
export PKG_CONFIG_PATH=$top/headers/lib/pkgconfig:$top/pmix/lib/pkgconfig
