#!/usr/bin/env bash
# The Rust tests, then the built programs as their users call them.
set -euo pipefail

cargo test --release --locked --workspace --lib --tests
python -m pytest "$@"
