#!/bin/bash
set -euo pipefail
export top=$PWD/build-conda
# shellcheck source=/dev/null
source share/packaging/conda-headers.sh
export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig:$PKG_CONFIG_PATH
unset CFLAGS CXXFLAGS CPPFLAGS  # they would harden the runtime's fast path, and slow it

cmake --preset conda -DCMAKE_PREFIX_PATH="$PREFIX" -DMEMTRACE_EXAMPLES=OFF
cmake --build --preset conda --parallel "$CPU_COUNT"
cmake --install build-conda/build --prefix "$PREFIX"
patchelf --remove-rpath "$PREFIX"/lib/libmemtrace*.so
