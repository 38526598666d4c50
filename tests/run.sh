#!/bin/bash
# Usage: tests/run.sh [--full [PART...]]
# Installs what is missing, builds, and runs the tests. --full adds the slow parts, or runs only those named.
# Without root, or off Debian, it installs from conda-forge and runs the tests that need nothing else. The parts are:
#   programs    CPython's test suite, a parallel make and HPCC, with and without memtrace
#   codes       the memory of PyTorch, Quantum ESPRESSO, OpenFOAM and LAMMPS, with and without memtrace, and its verdicts;
#               PyTorch's tensors, and ITT's tasks
#   devices     the vendors' current headers, and the device tests built with them; LLVM's offload runtime and Intel's SYCL
#   limits      the peak and the advice against a real control group, in an emulated machine
#   numa        local and remote memory, in an emulated machine with two nodes
#   kernel      the OOM killer, control groups, Slurm, Yama, hidepid, huge pages and NFS, in an emulated machine
#   soak        500 attaches to one job
#   slurm       a job that reaches its time limit
#   predict     LAMMPS with a growing box
#   generated   the score of the leak verdict, on 10,000 generated programs
#   suite       the scored suite of leaks, with heaptrack and valgrind beside memtrace
#   pythons     other versions of CPython, from conda-forge through micromamba
#   mpis        the same jobs under each MPI and torchrun, from conda-forge too
#   cross       the bundle for AArch64, and the core job tests on an emulated machine of that kind
#   large       50 million blocks, 2 million stacks and 100,000 simulated ranks
#   viewing     the packages, a build from a clone, pprof, promtool and other readers
#   bundle      the bundle in Debian 11 and 13 and on glibc 2.17, as a user without rights
#   containers  Apptainer, in an emulated machine
#   recipe      the conda package
#   sanitizers  the tests under ASan and UBSan, and the ledger's under TSan
#   fuzz        each libFuzzer target for FUZZ_SECONDS (default 60)
#   bench       the benchmarks
set -euo pipefail
cd "$(dirname "$0")/.."
source share/packaging/provide.sh
python=/usr/bin/python3

build() {
  local preset=$1
  shift
  cmake --preset "$preset" --log-level=WARNING -DMEMTRACE_WERROR="${CI:-OFF}"
  cmake --build --preset "$preset" --parallel "$(nproc)" "$@"
}

# Installed, the package would enable a service. Without it, the one test that needs it skips.
unpack_sshd() {
  [ -x /usr/sbin/sshd ] || [ -d build/sshd ] || [ "$(id -u)" != 0 ] ||
    (cd build && apt-get download -qq openssh-server && dpkg -x openssh-server_*.deb sshd) || true
}

# The same goes for Slurm and munge.
unpack_slurm() {
  [ "$(id -u)" != 0 ] || tests/cluster/unpack-slurm.sh build/slurm
}

# CUDA's stand-ins need nvml.h, which not every toolkit has. Without it, their tests skip.
fetch_nvml_header() {
  [ -d build/nvml ] || ! command -v micromamba >/dev/null ||
    micromamba create -q -y --no-deps -p "$PWD/build/nvml" -c conda-forge cuda-nvml-dev || true
}

# For the one test on glibc 2.17 that is quick. Without it, that skips.
fetch_old_glibc() {
  [ -d build/sysroot ] || ! command -v micromamba >/dev/null ||
    micromamba create -q -y -p "$PWD/build/sysroot" -c conda-forge sysroot_linux-64=2.17 || true
}

routine() {
  fetch_nvml_header
  fetch_old_glibc
  build release
  unpack_sshd
  unpack_slurm
  ctest --test-dir build --verbose
}

# The other job tests need Debian's tools, or root.
portable() {
  cmake --preset conda --log-level=WARNING -DMEMTRACE_TESTS=ON
  cmake --build --preset conda --parallel "$(nproc)"
  ctest --test-dir build-conda/build --output-on-failure -E jobs
  MEMTRACE_BUILD=$PWD/build-conda/build python3 -B -m pytest -n 2 -m "not full" -k "not valgrind" \
    tests/jobs/test_{bad_input,processes,rules,totals,transparency}.py
}

programs() {
  build release
  "$python" -B -m pytest -m full tests/jobs/test_{real_programs,signals}.py
}

codes() {
  build release
  "$python" -B -m pytest -m full -s tests/jobs/test_{footprint,frameworks,holders,real_names,real_verdicts,regions}.py
}

devices() {
  build release
  tests/devices/unpack-vendors.sh build/vendors
  local vendors=$PWD/build/vendors cuda=$PWD/build/vendors/targets/x86_64-linux/include
  cmake -S tests/devices -B "$vendors/devices" --log-level=WARNING -DCMAKE_INCLUDE_PATH="$vendors/include" -DNVCC=OFF \
    -DCUDA_INCLUDE_DIR="$cuda" -DCUPTI_INCLUDE_DIR="$cuda" -DLEVEL_ZERO_LIBRARY="$vendors/lib/libze_loader.so.1" \
    -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined  # the loader needs a later libstdc++
  cmake --build "$vendors/devices" --parallel "$(nproc)"
  ln -sf "$vendors"/lib/{libze_*.so.1,libstdc++.so.6,libgcc_s.so.1} "$vendors/devices/stand_ins"
  MEMTRACE_TEST_DEVICES=$vendors/devices "$python" -B -m pytest tests/jobs/test_{vendor_headers,devices,offload}.py
}

limits() {
  build release
  "$python" -B -m pytest -m full -s tests/jobs/test_owners.py
}

numa() {
  build release
  "$python" -B -m pytest -m full tests/jobs/test_arrays.py
}

kernel() {
  build release
  unpack_slurm
  tests/cluster/unpack-nfs.sh build/nfs
  "$python" -B -m pytest -m full -s tests/jobs/test_kernel.py
}

soak() {
  build release
  "$python" -B -m pytest -m full -s tests/jobs/test_attach_mpi.py
}

slurm() {
  build release
  unpack_slurm
  "$python" -B -m pytest -m full tests/jobs/test_slurm.py
}

predict() {
  build release
  "$python" -B -m pytest -m full -s tests/jobs/test_peak.py
}

generated() {
  build release --target score_generated
  build/tests/generated/score_generated 2000000 10000
}

suite() {
  build release
  "$python" -B tests/suite/score.py --peers
}

pythons() {
  build release
  local interpreters=
  for version in 3.10 3.12 3.13 3.14; do
    [ -d "build/python$version" ] || micromamba create -q -y -p "$PWD/build/python$version" -c conda-forge "python=$version"
    interpreters+=:$PWD/build/python$version/bin/python3
  done
  MEMTRACE_PYTHONS=$interpreters "$python" -B -m pytest tests/jobs/test_python.py tests/jobs/test_holders.py -k python
}

mpis() {
  build release
  unpack_slurm
  local name packages
  while read -r name packages; do
    # shellcheck disable=SC2086
    [ -d "build/mpis/$name" ] || micromamba create -q -y -p "$PWD/build/mpis/$name" -c conda-forge $packages </dev/null
  done <<LIST
openmpi5 openmpi=5 mpi4py python=3.12
mpich5 mpich=5 mpi4py python=3.12
mvapich mvapich
impi impi_rt
torch pytorch-cpu
LIST
  "$python" -B -m pytest -m full tests/jobs/test_every_mpi.py
}

cross() {
  build release
  share/packaging/bundle.sh --aarch64 build/bundle-aarch64.tar.gz
  "$python" -B -m pytest -m full tests/jobs/test_aarch64.py
}

large() {
  build release
  "$python" -B -m pytest -m full tests/jobs/test_scale.py
}

viewing() {
  build release
  # Installed, it would add a user and enable a service.
  [ -d build/prometheus ] || (cd build && apt-get download -qq prometheus && dpkg -x prometheus_*.deb prometheus && rm prometheus_*.deb)
  "$python" -B -m pytest -m full tests/jobs/test_{export,packages,html,jobs}.py
}

other_debians() {
  for suite in "$@"; do tests/cluster/debian-root.sh "$suite" "build/roots/$suite"; done
}

bundle() {
  build release
  other_debians bullseye trixie
  share/packaging/bundle.sh build/bundle.tar.gz
  "$python" -B -m pytest -m full tests/jobs/test_bundle.py
}

containers() {
  build release
  other_debians bullseye
  [ -d build/apptainer ] || micromamba create -q -y -p "$PWD/build/apptainer" -c conda-forge apptainer=1.4
  share/packaging/bundle.sh build/bundle.tar.gz
  "$python" -B -m pytest -m full tests/jobs/test_{apptainer,obstacles}.py
}

recipe() {
  [ -d build/rattler ] || micromamba create -q -y -p "$PWD/build/rattler" -c conda-forge rattler-build
  micromamba run -p "$PWD/build/rattler" rattler-build build -c conda-forge --output-dir build/conda \
    --recipe share/packaging/conda-recipe
}

sanitizers() {
  build sanitizers
  ctest --test-dir build-sanitizers --output-on-failure -E jobs
  # The helpers have no terminal, so their reports go to files.
  local logs=$PWD/build-sanitizers/reports
  rm -rf "$logs" && mkdir "$logs"
  ASAN_OPTIONS=log_path=$logs/asan:verify_asan_link_order=0 UBSAN_OPTIONS=log_path=$logs/ubsan \
    MEMTRACE_BUILD=$PWD/build-sanitizers "$python" -B -m pytest tests/jobs/test_{attach_mpi,faults,hosts,leaks,mpi,oom,processes,symbols}.py -m "not full"
  if grep -r "" "$logs"; then return 1; fi
  build threads --target runtime_tests
  setarch -R build-threads/tests/runtime_tests --gtest_filter='Ledger.CanBeRead*'
}

fuzz() {
  local targets=(arguments ledger proc stream)
  build fuzz --target "${targets[@]/#/fuzz_}"
  for target in "${targets[@]}"; do
    mkdir -p "build-fuzz/corpus/$target"
    "build-fuzz/tests/fuzz/fuzz_$target" -max_total_time="${FUZZ_SECONDS:-60}" -timeout=10 -verbosity=0 -print_final_stats=1 \
      -artifact_prefix=build-fuzz/ "build-fuzz/corpus/$target" "tests/fuzz/corpus/$target"
  done
}

bench() {
  build release
  "$python" -B tests/bench/bench.py build
}

all=(routine programs codes devices limits numa kernel soak slurm predict generated suite pythons mpis cross large viewing bundle containers recipe sanitizers fuzz bench)
parts=(routine)
packages=(build test)
if [ "${1:-}" = --full ]; then
  shift
  packages+=(full)
  parts=("$@")
  [ $# -gt 0 ] || parts=("${all[@]}")
elif [ $# -gt 0 ]; then
  parts=(usage)
fi
for part in "${parts[@]}"; do
  [[ " ${all[*]} " == *" $part "* ]] || { sed -n '2,/^set /s/^# //p' tests/run.sh >&2 && exit 2; }
done
if [ ${#packages[@]} = 2 ]; then
  provide "${packages[*]}" --tests tests/run.sh
  ! in_conda || parts=(portable)
else
  share/packaging/debian-packages.sh "${packages[@]}"
fi
for part in "${parts[@]}"; do "$part"; done
