#!/usr/bin/env bash
set -euo pipefail

cargo fmt --all --check
cargo clippy --release --locked --workspace --all-features --all-targets -- --deny warnings
cp Cargo.lock fuzz/
cargo fmt --manifest-path fuzz/Cargo.toml --check
cargo clippy --release --manifest-path fuzz/Cargo.toml --no-default-features -- --deny warnings
ruff format --check
ruff check
hadolint docker/Dockerfile
