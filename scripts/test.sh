#!/usr/bin/env bash
# The Rust tests, then the built programs as their users call them.
set -euo pipefail

# The ignored tests are those that need real data.
cargo test --release --locked --workspace --all-features --lib --tests -- ${FLORET_TEST_DATA:+--include-ignored}
python -m pytest "$@"
