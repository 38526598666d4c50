#!/bin/bash
# Usage: debian-packages.sh GROUP...     (build, test, full, arm, lint)
# Installs the groups' missing packages through apt, as root or with sudo. Otherwise it says what to install, and ends with 3.
set -euo pipefail

declare -A groups=(
  [build]="g++ make cmake pkg-config openmpi-bin libopenmpi-dev libpmix-dev libhdf5-dev libcli11-dev libspdlog-dev
           libfmt-dev nlohmann-json3-dev libdw-dev libiberty-dev libxxhash-dev libzmq3-dev cppzmq-dev
           libprotobuf-dev protobuf-compiler libmpich-dev opencl-c-headers zlib1g-dev libncurses-dev node-d3"
  [test]="gfortran libgtest-dev libgmock-dev python3-pytest python3-pytest-xdist
          python3-h5py python3-mpi4py python3-numpy hdf5-tools valgrind
          strace iproute2 lammps lammps-examples libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0
          time libdebuginfod1 openssh-client libwrap0 libjson-c5 libyaml-0-2 libdbus-1-3
          pocl-opencl-icd ocl-icd-opencl-dev libamdhip64-dev librocm-smi-dev libtrilinos-kokkos-dev
          libhsa-runtime-dev libze-dev libgomp-plugin-nvptx1 libgomp-plugin-amdgcn1
          chromium chromium-driver python3-selenium tmux groff-base musl-tools libc6-i386"
  [full]="clang libclang-rt-dev libomp-dev heaptrack gdb hpcc libpython3.11-testsuite
          golang-go libdevel-nytprof-perl environment-modules dpkg-dev file git quantum-espresso-data
          quantum-espresso gromacs qemu-system-x86 qemu-system-arm busybox-static cpio debootstrap
          libeigen3-dev libarmadillo-dev libboost-dev python3-petsc4py-real libevent-core-2.1-7 libtirpc3 libsqlite3-0"
  [arm]="g++-aarch64-linux-gnu make cmake pkg-config protobuf-compiler qemu-user mmdebstrap patchelf"
  [lint]="git clang-format clang-tidy shellcheck black flake8 python3-mypy"
)

missing=()
for group in "$@"; do
  for package in ${groups[$group]}; do
    status=$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) || true
    [[ $'\n'$status == *$'\n'installed* ]] || missing+=("$package")
  done
done
[ ${#missing[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "This is not a Debian system. Install your system's equivalents of these packages, then build with cmake:" >&2
  echo "  ${missing[*]}" >&2
  exit 3
fi
as_root=()
if [ "$(id -u)" != 0 ]; then
  as_root=(sudo)
  if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
    echo "Packages are missing, and you may not install them. Ask an administrator to run:" >&2
    echo "  apt-get install --no-install-recommends ${missing[*]}" >&2
    exit 3
  fi
fi

# Without what they recommend, none of these packages brings a daemon.
echo "Installing: ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
