#!/bin/sh
# Usage: find-cuda-headers.sh [OLDEST_VERSION]
# Prints the folder with the newest cuda.h, among the toolkits' and the one that install-deps.sh
# fetches: the shim sees only the calls that its headers declare. Prints nothing if all are too old.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpushim
needed=${1:-13000} newest=
for folder in "${CUDA_HOME:-/usr/local/cuda}/include" /usr/local/cuda*/include /usr/include \
  "$cache/headers/nvidia/cu13/include"; do
  version=$(sed -n 's/^#define CUDA_VERSION \([0-9]*\).*/\1/p' "$folder/cuda.h" 2>/dev/null)
  if [ "${version:-0}" -ge "$needed" ]; then
    newest=$folder needed=$((version + 1))
  fi
done
[ -z "$newest" ] || echo "$newest"
