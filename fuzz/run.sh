#!/usr/bin/env bash
# Fuzzes the named targets, or all of them, for FUZZ_SECONDS of CPU time each.
set -euo pipefail
cd "$(dirname "$0")"

work=$CARGO_TARGET_DIR/fuzz
# So that the libraries are the product's own versions.
cp ../Cargo.lock .
RUSTC_WRAPPER=$PWD/instrument.sh cargo build --release --target-dir "$work"
python seeds.py "$work/corpus"

scratch=$(mktemp --directory --tmpdir=/dev/shm)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"
# With no sanitizer, libFuzzer cannot watch malloc. Past this, an allocation aborts.
ulimit -d $((1536 << 10))
(($#)) || set -- $(ls "$work/corpus")
for target; do
    # libFuzzer counts wall time, but stops cleanly on SIGUSR1.
    FLORET_FUZZ_TARGET=$target TMPDIR=$scratch "$work/release/floret-fuzz" "$work/corpus/$target" \
        -timeout=10 -rss_limit_mb=1024 -close_fd_mask=2 -print_final_stats=1 \
        -artifact_prefix="$work/$target-" &
    while kill -0 $! 2>/dev/null && (($(ps -o times= $!) + 0 < ${FUZZ_SECONDS:-600})); do sleep 1; done
    kill -USR1 $! 2>/dev/null || true
    wait $!
done
