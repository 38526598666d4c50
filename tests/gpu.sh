#!/bin/bash
# Usage: tests/gpu.sh [BUNDLE.tar.gz]          (build/bundle.tar.gz by default; share/packaging/bundle.sh makes one)
# Runs the GPU tests and benchmarks from a bundle, on a machine with an NVIDIA GPU. It installs nothing, and needs
# this folder, nvcc, cc, and a python3 with pytest and h5py. PyTorch, compute-sanitizer and nsys are used if they are there.
# Ends with 0 if all passed, 1 if something failed, 2 if it could not start, and 3 if there is no GPU but the rest worked.
set -euo pipefail
tests=$(dirname "$(realpath "$0")")
bundle=${1:-$tests/../build/bundle.tar.gz}
python=${PYTHON:-python3}
export PYTHONUNBUFFERED=1 PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin

refuse() { echo "tests/gpu.sh: $1" >&2 && exit 2; }
if [ $# -gt 1 ] || [[ $bundle == -* ]]; then sed -n '2,/^set /s/^# //p' "$0" >&2 && exit 2; fi
[ -f "$bundle" ] || refuse "there is no $bundle. Make it with share/packaging/bundle.sh, and bring it here"
for tool in nvcc cc; do command -v $tool >/dev/null || refuse "$tool is not on the PATH. Load the CUDA toolkit and a compiler"; done
"$python" -c "import h5py, pytest" 2>/dev/null || refuse "$python lacks pytest or h5py. Install them, or set PYTHON to one that has them"
nvcc=$(realpath "$(command -v nvcc)")
export CUDA_HOME=${CUDA_HOME:-${nvcc%/bin/nvcc}}

# The tests take it for a build, once their programs are in it.
MEMTRACE_BUILD=$(mktemp -d)
export MEMTRACE_BUILD
trap 'rm -rf "$MEMTRACE_BUILD"' EXIT
if ! tar -C "$MEMTRACE_BUILD" --strip-components=1 -xzf "$bundle" || [ ! -x "$MEMTRACE_BUILD/bin/memtrace" ]; then
  refuse "$bundle is not a bundle of memtrace. Make one with share/packaging/bundle.sh"
fi
programs=$MEMTRACE_BUILD/tests
mkdir -p "$programs"/{devices,bench}
nvcc -x cu -std=c++17 -g -O1 -w "$tests/devices/device_program.cpp" -o "$programs/devices/on_gpu" -ldl
nvcc -x cu -std=c++17 -g -O1 -w "$tests/devices/loop.cpp" -o "$programs/devices/loop_gpu" -ldl
cc -O2 -g -pthread "$tests/bench/loop.c" -o "$programs/bench/loop"
cc -O2 -shared -fPIC "$tests/bench/pass_through.c" -o "$programs/bench/libpass_through.so" -ldl

has_gpu=true
(: </dev/nvidiactl) 2>/dev/null || has_gpu=false
if $has_gpu; then nvidia-smi --query-gpu=name,driver_version,mig.mode.current --format=csv || true; fi
echo "$("$MEMTRACE_BUILD/bin/memtrace" --version), $(nvcc --version | grep -o 'release [0-9.]*'), $(nproc) cores, Linux $(uname -r)"

# The limits add up to under ten minutes, and one step's failure does not cost the others.
failed=()
step() {
  echo "== $1, after $SECONDS s"
  timeout --kill-after=5 "${@:2}" || failed+=("$1")
}
step doctor 30 "$MEMTRACE_BUILD/bin/memtrace" doctor
step tests 270 "$python" -B -m pytest -vv -rsf --tb=short "$tests/jobs/test_devices.py" -k '[gpu] or -gpu]'
step "CUDA loop" 120 "$python" -B "$tests/bench/bench.py" "$MEMTRACE_BUILD" cuda
step threads 120 "$python" -B "$tests/bench/bench.py" "$MEMTRACE_BUILD" all_cores

echo "== Done after $SECONDS s"
$has_gpu || echo "There is no NVIDIA GPU here (/dev/nvidiactl cannot be opened), so no GPU test and no CUDA loop has run."
[ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}" && exit 1; }
$has_gpu || exit 3
