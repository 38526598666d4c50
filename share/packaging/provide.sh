# shellcheck shell=bash
# Sourced at the top of the checkout, by a script that builds.

in_conda() { [ "${CONDA_PREFIX:-}" = "$(pwd -P)/build-conda/tools" ]; }

# Usage: provide "GROUP..." COMMAND...
# Installs Debian's packages. Where that cannot be, it runs the command anew with conda-forge's, and does not return.
provide() {
  local groups status=0
  read -ra groups <<<"$1"
  shift
  in_conda || share/packaging/debian-packages.sh "${groups[@]}" || status=$?
  [ "$status" = 3 ] || return "$status"
  echo "Using conda-forge's packages instead, in build-conda." >&2
  exec share/packaging/conda.sh "$@"
}
