#!/bin/bash
# Usage: make-env.sh NAME...
# Installs test environments as <cache>/envs/NAME and prints nothing for those that are there.
# An environment counts as installed once it holds its recipe, which is written last: one that was
# interrupted, or whose pins have changed, is made again.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpushim
envs=$cache/envs
scripts=$(dirname "$0")
pins=$scripts/../tests/frameworks/envs
device_node=$scripts/../tests/standins/device_node.py
export MAMBA_ROOT_PREFIX=$cache/mamba UV_CACHE_DIR=$cache/uv

pinned() { sed 's/#.*//' "$pins/$1.txt" | xargs; }

# Prints an installer (a function below) and its packages.
recipe() {
  case $1 in
    driver-575) echo driver cuda-compat-impl=575.57.08 ;;
    driver-595) echo driver cuda-compat-impl=595.45.04 ;;
    driver-stub) echo stub cuda-driver-dev_linux-64=13.2.75 ;;
    python-3.8) echo conda 'python=3.8.20=*_cpython' ;;
    python-3.9) echo conda 'python=3.9.23=*_cpython' ;;
    python-3.10) echo conda 'python=3.10.22=*_cpython' ;;
    python-3.11) echo conda 'python=3.11.17=*_cpython' ;;
    python-3.12) echo conda 'python=3.12.15=*_cpython' ;;
    python-3.13) echo conda 'python=3.13.16=*_cp313' ;;
    python-3.14) echo conda 'python=3.14.8=*_cp314' ;;
    python-3.14t) echo conda 'python=3.14.7=*_cp314t' libstdcxx ;;
    manylinux)
      local system
      system=linux-$(uname -m | sed s/x86_//)
      echo conda "gxx_impl_$system=12.4.0" "sysroot_$system=2.28" elfutils=0.194 libunwind=1.6.2 \
        fmt=9.1.0 cli11=2.3.2 nlohmann_json=3.12.0 zlib=1.3.2 make=4.4.1
      ;;
    python-2.7-arm64) echo alone_arm64 python=2.7.15=h5a48372_1011_cpython ;;
    python-3.12-arm64) echo conda --platform linux-aarch64 'python=3.12.13=*_cpython' ;;
    python-3.12-windows) echo windows 'python=3.12.14=*_cpython' ;;
    libraries-arm64) echo debian_arm64 libunwind{8,-dev} liblzma5 libdw{1,-dev} libelf{1,-dev} \
      libfmt{9,-dev} zlib1g{,-dev} libbz2-1.0 libzstd1 ;;
    cuda-gdb) echo conda cuda-gdb=13.2.20 cuda-nvdisasm=13.2.51 cuda-cuobjdump=13.2.51 ;;
    biome) echo conda biome=2.4.10 ;;
    uv) echo conda uv=0.12.21 ;;
    clang-tidy) echo conda clang-tools=22.1.0 clang-22=22.1.0 ;;
    jax) echo jax "$(cksum <"$device_node" | tr ' ' -)" "$(pinned jax)" ;;
    torch-oldest) echo wheels_on python-3.9 "$(pinned "$1")" ;;
    transformers | notebook | compilers) echo wheels "$(pinned torch)" "$(pinned "$1")" ;;
    *)
      if [ ! -f "$pins/$1.txt" ]; then
        echo "make-env.sh: there is no environment named '$1'" >&2
        return 1
      fi
      echo wheels "$(pinned "$1")"
      ;;
  esac
}

micromamba() (
  PATH=$PATH:$cache/micromamba/bin
  type -P micromamba >/dev/null || "$scripts/install-deps.sh" conda >&2
  command micromamba "$@"
)

conda() {
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
}

driver() {
  conda "$@" --no-deps
  ln -s cuda-compat/libcuda.so.1 "$1/"
}

stub() {
  conda "$@" --no-deps
  ln -s targets/x86_64-linux/lib/stubs/libcuda.so "$1/libcuda.so.1"
}

# Wine 8's DbgHelp damages its heap on reading conda's large files of symbols.
windows() {
  conda "$@" --platform win-64
  find "$1" -name '*.pdb' -delete
}

# For a package whose dependencies conda-forge no longer has, which even --no-deps would look for.
alone_arm64() {
  local address
  address=$(micromamba search --json --override-channels --channel conda-forge \
    --platform linux-aarch64 "$2" | sed -n 's/.*"url": "\(.*\)".*/\1/p')
  conda "$1" --platform linux-aarch64 "$address"
}

# Unpacked and not installed: adding an architecture to the system would upgrade its own libc.
debian_arm64() {
  local folder=$1 package
  shift
  mkdir -p "$folder/apt/partial"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State::lists="$folder/apt" -o Dir::Cache="$folder/apt" -o Dir::State::status=/dev/null
    -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update || true
  (cd "$folder/apt" && "${apt[@]}" download "$@")
  for package in "$folder"/apt/*.deb; do
    dpkg-deb --extract "$package" "$folder"
  done
  rm -r "$folder/apt"
  if [ -d "$folder/lib" ]; then cp -a "$folder/lib" "$folder/usr"; fi
}

# The lists are complete, and leave out the dependencies that a stand-in replaces.
wheels() { wheels_on "$1" python-3.12 "${@:2}"; }

wheels_on() {
  install uv
  install "$2"
  "$envs/uv/bin/uv" venv --quiet --python "$envs/$2/bin/python" "$1"
  "$envs/uv/bin/uv" pip install --quiet --no-deps --python "$1" "${@:3}"
}

# The stand-in's checksum is in the recipe only so that a change to it remakes the environment.
jax() {
  wheels "$1" "${@:3}"
  cp "$device_node" "$1"/lib/python3*/site-packages/jax_plugins/
}

install() (
  folder=$envs/$1
  wanted=$(recipe "$1")
  exec 9>"$envs/.$1.lock"
  flock 9
  if [ "$(cat "$folder/.recipe" 2>/dev/null)" != "$wanted" ]; then
    echo "  ENV  $folder"
    rm -rf "$folder"
    read -ra words <<<"$wanted"
    "${words[0]}" "$folder" "${words[@]:1}"
    echo "$wanted" >"$folder/.recipe"
  fi
)

mkdir -p "$envs"
for name; do
  install "$name"
done
