#!/bin/bash
# Usage: bundle.sh OUT.tar.gz
# Makes an archive of all of memtrace that needs nothing of a host but glibc 2.17. It needs micromamba, and no root.
set -euo pipefail
if [ $# != 1 ] || [[ $1 != *.tar.gz ]]; then
  sed -n '2,3s/^# //p' "$0" >&2
  exit 2
fi
out=$(realpath -m "$1")
touch "$out.part" && rm "$out.part"  # before the long build
cd -P "$(dirname "$0")/../.."
tools=$PWD/build-conda/tools
[ "${CONDA_PREFIX:-}" = "$tools" ] || exec share/packaging/conda.sh share/packaging/bundle.sh "$out"

build=$PWD/build-conda/build
cmake --preset conda --log-level=WARNING -DMEMTRACE_TESTS=OFF
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
name=memtrace-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
top=$build/staged/$name
rm -rf "$build/staged"
cmake --install "$build" --prefix "$top" >/dev/null
private=$top/lib/memtrace
licences=$top/share/doc/memtrace/licences
mkdir -p "$private" "$licences/d3"

# Takes the conda-meta record of a package.
add_licence() {
  local package folder
  package=$(basename "$1" .json)
  folder=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$1")
  mkdir -p "$licences/$package"
  cp "$folder/info/about.json" "$licences/$package"  # names the licence, and where the source is
  [ ! -d "$folder/info/licenses" ] || cp -r "$folder/info/licenses/." "$licences/$package"
}

# DT_RPATH, unlike DT_RUNPATH, comes before the user's LD_LIBRARY_PATH.
# shellcheck disable=SC2016
for program in "$top"/bin/* "$top"/libexec/memtrace/*; do
  [ "$(head -c 4 "$program")" = $'\x7fELF' ] || continue
  while read -r soname _ path _; do
    if [[ $path != "$tools"/* ]] || [ -e "$private/$soname" ]; then continue; fi
    "$STRIP" --strip-unneeded "$path" -o "$private/$soname"
    patchelf --force-rpath --set-rpath '$ORIGIN' "$private/$soname"
    add_licence "$(grep -lF "\"$(realpath --relative-to "$tools" "$path")\"" "$tools"/conda-meta/*.json | head -1)"
  done < <(env -u LD_LIBRARY_PATH ldd "$program")
  patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to "$(dirname "$program")" "$private")" "$program"
done
# What goes into the user's program brings nothing with it.
patchelf --remove-rpath "$top"/lib/*.so

# These are compiled in. GCC's is for libiberty.
for package in cli11 cppzmq nlohmann_json xxhash gcc_impl_linux-64; do
  add_licence "$tools/conda-meta/$package"-[0-9]*.json
done
cp "$D3_HOME/LICENSE" "$licences/d3"

chmod -R a+rX "$top"
tar -C "$build/staged" --owner=0 --group=0 --sort=name -czf "$out" "$name"
echo "Wrote $out ($(du -m "$out" | cut -f1) MiB). Unpack it anywhere, and run $name/bin/memtrace doctor"
