#!/usr/bin/env bash
# Builds the command-line tool if need be, and runs it in the caller's folder.
set -euo pipefail

cargo build --release --locked --manifest-path "$PIXI_PROJECT_ROOT/Cargo.toml" --package floret --features realsense
cd "$INIT_CWD"
exec "$CARGO_TARGET_DIR/release/floret" "$@"
