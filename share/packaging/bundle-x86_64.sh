# shellcheck shell=bash
# For bundle.sh: the compiler and the libraries are conda-forge's, which ask for nothing later than glibc 2.17.
tools=$PWD/build-conda/tools
[ "${CONDA_PREFIX:-}" = "$tools" ] || exec share/packaging/conda.sh share/packaging/bundle.sh "${out:?}"
export preset=conda build=$PWD/build-conda/build libraries=$tools/lib

# Takes the conda-meta record of a package.
add_package_licence() {
  local package folder
  package=${licences:?}/$(basename "$1" .json)
  folder=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$1")
  mkdir -p "$package"
  cp "$folder/info/about.json" "$package"  # names the licence, and where the source is
  [ ! -d "$folder/info/licenses" ] || cp -r "$folder/info/licenses/." "$package"
}

add_licence_of() {
  add_package_licence "$(grep -lF "\"$(realpath --relative-to "$tools" "$1")\"" "$tools"/conda-meta/*.json | head -1)"
}

# GCC's is for libiberty.
add_licences_of_what_is_compiled_in() {
  for package in cli11 cppzmq nlohmann_json xxhash gcc_impl_linux-64; do
    add_package_licence "$tools/conda-meta/$package"-[0-9]*.json
  done
  install -D "$D3_HOME/LICENSE" "$licences/d3/LICENSE"
}
