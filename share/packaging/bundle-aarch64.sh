# shellcheck shell=bash
# For bundle.sh, on Debian 12 for x86-64: the cross compiler and the libraries are Debian's, and need its glibc 2.36.
share/packaging/debian-packages.sh arm
root=$PWD/build-aarch64/root
compiled_in=(libcli11-dev cppzmq-dev nlohmann-json3-dev libxxhash-dev libiberty-dev)
share/packaging/arm-root.sh "$root" "${compiled_in[@]}" base-files libstdc++-12-dev libopenmpi-dev libpmix-dev libmpich-dev libhdf5-dev \
  libspdlog-dev libdw-dev libzmq3-dev libprotobuf-dev opencl-c-headers zlib1g-dev libncurses-dev
export preset=aarch64 build=$PWD/build-aarch64/build libraries=$root/usr/lib/aarch64-linux-gnu STRIP=aarch64-linux-gnu-strip

# CUDA's headers are the same for both processors.
# shellcheck source=/dev/null
top=$PWD/build-conda source share/packaging/conda-headers.sh
unset PKG_CONFIG_PATH

add_package_licence() { install -D "$root/usr/share/doc/$1/copyright" "${licences:?}/$1/copyright"; }

add_licence_of() {
  add_package_licence "$(basename "$(grep -l "/$(basename "$1")\$" "$root"/lists/* | head -1)")"
}

add_licences_of_what_is_compiled_in() {
  for package in "${compiled_in[@]}"; do add_package_licence "$package"; done
  cp -r "$root/usr/share/common-licenses" "$licences"
  install -D "$D3_HOME/LICENSE" "$licences/d3/LICENSE"
}
