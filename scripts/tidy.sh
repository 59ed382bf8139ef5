#!/bin/bash
# Usage: tidy.sh SCRATCH_FOLDER SOURCE FLAG...
# Runs clang-tidy, unless the very same text, headers, flags and checks have passed before.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpushim
tools=$cache/envs/clang-tidy
scratch=$1 source=$2
shift 2
# conda-forge's clang would look for conda's own C++ library. A later --target overrides this one.
flags=("--target=$(uname -m)-linux-gnu" -w "$@")

clang() { "$tools/bin/clang-22" --driver-mode=g++ "${flags[@]}" "$@"; }
digest() { cat "$tools/.recipe" - "$@" <<<"${flags[*]}" | b2sum --length 160 | cut -d' ' -f1; }

mkdir -p "$scratch" "$cache/tidy"
text=$(mktemp -p "$scratch")
trap 'rm -f "$text"' EXIT
clang -E -frewrite-includes "$source" >"$text"
configs=(.clang-tidy)
[ ! -e "${source%%/*}/.clang-tidy" ] || configs+=("${source%%/*}/.clang-tidy")
passed=$cache/tidy/$(digest "${configs[@]}" "$text")
[ ! -e "$passed" ] || exit 0

echo "  TIDY $source"
# Parsing GoogleTest would be most of a test's time.
if grep -q '^#include <gtest/gtest.h>' "$text"; then
  header=$scratch/$(digest tests/precompiled.h)
  (
    flock 9
    [ -e "$header.pch" ] ||
      clang -fpch-instantiate-templates -Xclang -fno-pch-timestamp -x c++-header tests/precompiled.h \
        -o "$header.pch"
  ) 9>"$header.lock"
  flags+=(-include-pch "$header.pch")
fi
"$tools/bin/clang-tidy" --quiet "$source" -- "${flags[@]}"
touch "$passed"
