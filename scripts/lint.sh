#!/usr/bin/env bash
set -euo pipefail

cargo fmt --all --check
cargo clippy --release --locked --workspace --all-features --all-targets -- --deny warnings
ruff format --check
ruff check
hadolint docker/Dockerfile
