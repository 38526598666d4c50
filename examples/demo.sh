#!/bin/bash
# Installs what is missing, builds memtrace, profiles a leaking MPI program on 4 ranks, and prints the report.
set -euo pipefail
cd "$(dirname "$0")/.."

share/packaging/debian-packages.sh build
cmake -S . -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)"

# These let the demo run as root, and on fewer than four cores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
set -x
mpirun -n 4 build/bin/memtrace --force -o build/demo.h5 build/examples/halo_leak
build/bin/memtrace report build/demo.h5
