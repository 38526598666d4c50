#!/bin/bash
# Usage: tests/run.sh [--full [PART...]]
# Installs what is missing, builds, and runs the tests. --full adds the slow parts, or runs only those named:
#   programs    CPython's test suite, a parallel make and HPCC, with and without memtrace
#   sanitizers  the tests under ASan and UBSan, and the ledger's under TSan
#   fuzz        each libFuzzer target for FUZZ_SECONDS (default 60)
#   bench       the benchmarks
set -euo pipefail
cd "$(dirname "$0")/.."
python=/usr/bin/python3

build() {
  local preset=$1
  shift
  cmake --preset "$preset" --log-level=WARNING -DMEMTRACE_WERROR="${CI:-OFF}"
  cmake --build --preset "$preset" --parallel "$(nproc)" "$@"
}

routine() {
  build release
  ctest --test-dir build --verbose
}

programs() {
  build release
  "$python" -B -m pytest -m full tests/jobs
}

sanitizers() {
  build sanitizers
  ctest --test-dir build-sanitizers --output-on-failure -E jobs
  # The helpers have no terminal, so their reports go to files.
  local logs=$PWD/build-sanitizers/reports
  rm -rf "$logs" && mkdir "$logs"
  ASAN_OPTIONS=log_path=$logs/asan:verify_asan_link_order=0 UBSAN_OPTIONS=log_path=$logs/ubsan \
    MEMTRACE_BUILD=$PWD/build-sanitizers "$python" -B -m pytest tests/jobs/test_{faults,hosts,mpi,processes,symbols}.py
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

parts=(routine)
packages=(build test)
if [ "${1:-}" = --full ]; then
  shift
  packages+=(full)
  parts=("$@")
  [ $# -gt 0 ] || parts=(routine programs sanitizers fuzz bench)
elif [ $# -gt 0 ]; then
  parts=(usage)
fi
for part in "${parts[@]}"; do
  [[ $part =~ ^(routine|programs|sanitizers|fuzz|bench)$ ]] || { sed -n '2,7s/^# //p' tests/run.sh >&2 && exit 2; }
done
share/packaging/debian-packages.sh "${packages[@]}"
for part in "${parts[@]}"; do "$part"; done
