#!/bin/bash
# Usage: install-deps.sh GROUP...
# Installs what those groups need and this machine lacks. Prints nothing when nothing is lacking.
set -euo pipefail

scripts=$(dirname "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpushim

# Prints a group's needs: Debian's packages, and @NAME for a function below, which is run after them.
needs() {
  case $1 in
    build) echo g++ make python3 patchelf libunwind-dev libdw-dev libelf-dev libfmt-dev \
      libcli11-dev nlohmann-json3-dev zlib1g-dev @cuda_headers ;;

    test) echo libgtest-dev libgmock-dev librapidcheck-dev ;;

    conda) echo ca-certificates python3 @micromamba ;;

    lint) echo git clang-format-14 shellcheck "$(needs conda)" ;;

    hosts) echo default-jdk-headless nodejs libpython3.11-testsuite openmpi-bin ;;

    bench) echo libbenchmark-dev valgrind ;;

    user) echo chromium fonts-dejavu-core fonts-liberation man-db zsh fish jq ;;

    sanitize) echo clang libclang-rt-dev ;;

    arm) echo g++-aarch64-linux-gnu ;;

    test-arm) echo qemu-user-static "$(needs arm) $(needs conda)" ;;

    windows) echo g++-mingw-w64-x86-64-posix libz-mingw-w64-dev ;;

    test-windows) echo wine wine64 "$(needs windows) $(needs conda)" ;;

    ci) echo ccache ;;

    *) fail "there is no group named '$1'" ;;
  esac
}

fail() {
  echo "install-deps.sh: $*" >&2
  exit 1
}

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$1" 2>/dev/null) =~ (^| )installed ]]
}

debian_packages() {
  local package lacking=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "install-deps.sh: without apt, I assume that you have the equivalents of: $*" >&2
    return
  fi
  for package; do
    is_installed "$package" || lacking+=("$package")
  done
  [ ${#lacking[@]} -gt 0 ] || return 0

  local by_hand="as root, run: apt-get update && apt-get install ${lacking[*]}"
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || fail "packages are lacking and there is no sudo; $by_hand"
    as_root=(sudo)
  fi
  echo "  APT  ${lacking[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  # One broken source fails the update, though the packages may come from another.
  "${apt[@]}" update || true
  "${apt[@]}" install --yes --no-install-recommends "${lacking[@]}" >/dev/null ||
    fail "could not install packages; $by_hand"
}

# `python_packages FOLDER PACKAGE...`: the folder appears only once it is whole.
python_packages() {
  local folder=$cache/$1
  shift
  python3 -m pip --version >/dev/null 2>&1 || debian_packages python3-pip
  echo "  PIP  $*"
  rm -rf "$folder" "$folder.new"
  python3 -m pip install --quiet --disable-pip-version-check --no-deps --target "$folder.new" "$@" ||
    fail "could not install $* from PyPI"
  mv "$folder.new" "$folder"
}

# An older toolkit's will do on a machine that cannot fetch these.
cuda_headers() {
  [ -z "${CUDA_INCLUDE:-}" ] && [ -z "$("$scripts/find-cuda-headers.sh" 13020)" ] || return 0
  (python_packages headers nvidia-cuda-{runtime,crt,profiler-api}==13.2.86) && return
  local older
  older=$("$scripts/find-cuda-headers.sh")
  [ -n "$older" ] || exit 1
  echo "install-deps.sh: using the headers in $older; CUDA_INCLUDE=$older spares the attempt" >&2
}

# Debian 12 has no package of it, and its makers publish none on PyPI. Their library is there.
micromamba() {
  ! PATH=$PATH:$cache/micromamba/bin type -P micromamba >/dev/null || return 0
  python_packages rattler py-rattler==0.28.0
  echo "  CONDA micromamba"
  rm -rf "$cache/micromamba" "$cache/rattler/prefix"
  PYTHONPATH=$cache/rattler python3 "$scripts/install_micromamba.py" micromamba=2.9.0 \
    "$cache/rattler/prefix" "$cache/rattler/downloads" ||
    fail "could not install micromamba from conda-forge; put one on PATH"
  mv "$cache/rattler/prefix" "$cache/micromamba"
  rm -rf "$cache/rattler"
}

[ $# -gt 0 ] || fail "usage: install-deps.sh GROUP..."
packages=() steps=()
for group; do
  items=$(needs "$group")
  for item in $items; do
    if [[ $item == @* ]]; then steps+=("${item#@}"); else packages+=("$item"); fi
  done
done

# apt refuses a second update rather than wait for the first.
mkdir -p "$cache"
exec 9>"$cache/.install-deps.lock"
flock 9
export PIP_ROOT_USER_ACTION=ignore
debian_packages "${packages[@]}"
for step in "${steps[@]}"; do
  "$step"
done
