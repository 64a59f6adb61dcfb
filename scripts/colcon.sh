#!/usr/bin/env bash
# Builds the ROS packages against whichever ROS is sourced, and installs them in PREFIX.
# Usage: colcon.sh PREFIX [PACKAGE...]
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
prefix=$(realpath -m "${1:?give the folder to install in}")
packages=("${@:2}")
((${#packages[@]})) || packages=(floret_interfaces floret)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A package that is left out must come from the ROS that is sourced.
paths=()
for package in "${packages[@]}"; do
    paths+=("$(find "$root/interfaces" "$root/ros" -mindepth 1 -maxdepth 1 -name "$package")")
done
colcon --log-base "$work/log" build --merge-install --base-paths "${paths[@]}" \
    --build-base "$work/build" --install-base "$prefix" --event-handlers console_direct+ \
    --cmake-args -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF --no-warn-unused-cli \
    -DPython3_EXECUTABLE="$(command -v python3)"
