#!/bin/bash
# Installs what is missing, builds memtrace, profiles a leaking MPI program on 4 ranks, and prints the report.
# Without root, or off Debian, it installs from conda-forge, in build-conda.
set -euo pipefail
cd "$(dirname "$0")/.."

source share/packaging/provide.sh
provide build examples/demo.sh
if in_conda; then
  build="build-conda/build"
  cmake --preset conda --log-level=WARNING
else
  build=build
  cmake -S . -B build --log-level=WARNING
fi
cmake --build $build --parallel "$(nproc)"

# These let the demo run as root, and on fewer than four cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
set -x
# With a core for each rank, fewer steps would end before the 3 s that a verdict needs.
mpirun -n 4 $build/bin/memtrace --force -o $build/demo.h5 $build/examples/halo_leak 1000
$build/bin/memtrace report $build/demo.h5
