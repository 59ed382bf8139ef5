#!/bin/bash
# Usage: threads.sh BUILD PRELOADS
# Runs the threaded scenarios of tests/e2e/clients. A race ends one with status 66.
set -euo pipefail
build=$1 preloads=$2
traces=$(mktemp -d)
trap 'rm -rf "$traces"' EXIT

# `check SETTING SCENARIO [ARGUMENT]`
check() {
  echo "  TSAN $*"
  rm -rf "${traces:?}"/*
  # This sanitizer cannot find its shadow memory under the wider address randomisation of new kernels.
  local fixed=(setarch -R)
  "${fixed[@]}" true 2>/dev/null || fixed=()
  timeout 300 "${fixed[@]}" env "$1" GPUSHIM_DIR="$traces" GPUSHIM_TRACE_SIZE=1M GPUSHIM_QUIET=1 \
    TSAN_OPTIONS="suppressions=$(dirname "$0")/suppressions.txt" \
    LD_LIBRARY_PATH="$build/sim" LD_PRELOAD="$preloads" \
    "$build/tests/clients/${client:-host}" "${@:2}" >/dev/null
  # With no trace the shim was idle, and the run proves nothing.
  "$build/gpushim" report "$traces" >/dev/null
}

check GPUSHIM_BLAME=window busy_threads
check GPUSHIM_BLAME=markers busy_threads
check GPUSHIM_BLAME=sync busy_threads
check GPUSHIM_LIMIT=1G busy_threads
check GPUSHIM_BLAME=window threads_start_at_once
check GPUSHIM_BLAME=window short_lived_threads 200
check GPUSHIM_BLAME=window forks_while_launching 5
check CUDASIM_FAULT=kernel=work,nth=500 threads_meet_one_fault
client=churn check GPUSHIM_BLAME=window fills_the_heap 5000
