#!/bin/bash
# Usage: bundle.sh [--aarch64] OUT.tar.gz
# Makes an archive of all of memtrace that needs nothing of a host but glibc 2.17. It needs micromamba, and no root.
# The one for AArch64 needs glibc 2.36, and is made on Debian 12 for x86-64.
set -euo pipefail
processor=x86_64
[ "${1:-}" != --aarch64 ] || { processor=aarch64 && shift; }
if [ $# != 1 ] || [[ $1 != *.tar.gz ]]; then
  sed -n '2,4s/^# //p' "$0" >&2
  exit 2
fi
out=$(realpath -m "$1")
touch "$out.part" && rm "$out.part"  # before the long build
cd -P "$(dirname "$0")/../.."
# shellcheck source=/dev/null
source "share/packaging/bundle-$processor.sh"

cmake --preset "${preset:?}" --log-level=WARNING -DMEMTRACE_TESTS=OFF
cmake --build "${build:?}" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
name=memtrace-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
top=$build/staged/$name
rm -rf "$build/staged"
cmake --install "$build" --prefix "$top" >/dev/null
private=$top/lib/memtrace
licences=$top/share/doc/memtrace/licences
mkdir -p "$private" "$licences"

# All that a file needs but glibc. DT_RPATH, unlike DT_RUNPATH, comes before the user's LD_LIBRARY_PATH.
add_libraries_of() {
  local soname
  for soname in $(patchelf --print-needed "$1"); do
    if [[ $soname =~ ^(ld-linux|lib(c|m|dl|rt|pthread|resolv|util)\.so) ]] || [ -e "$private/$soname" ]; then continue; fi
    "$STRIP" --strip-unneeded "${libraries:?}/$soname" -o "$private/$soname"
    add_licence_of "$libraries/$soname"
    add_libraries_of "$private/$soname"
  done
  patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to "$(dirname "$1")" "$private")" "$1"
}

for program in "$top"/bin/* "$top"/libexec/memtrace/*; do
  [ "$(head -c 4 "$program")" != $'\x7fELF' ] || add_libraries_of "$program"
done
# What goes into the user's program brings nothing with it.
patchelf --remove-rpath "$top"/lib/*.so
add_licences_of_what_is_compiled_in

chmod -R a+rX "$top"
tar -C "$build/staged" --owner=0 --group=0 --sort=name -czf "$out" "$name"
echo "Wrote $out ($(du -m "$out" | cut -f1) MiB). Unpack it anywhere, and run $name/bin/memtrace doctor"
