#!/usr/bin/env bash
# Stands in for rustc. Only Floret's crates count coverage, so that the fuzzer's time goes on them.
set -euo pipefail

if [[ ${CARGO_PKG_NAME:-} == floret-* ]]; then
    exec "$@" -Cdebug-assertions -Coverflow-checks -Copt-level=2 -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}
fi
exec "$@"
