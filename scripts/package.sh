#!/usr/bin/env bash
# Packs the programs, models and settings, with every library that they need but glibc and ROS.
# Usage: package.sh [FOLDER]
set -euo pipefail

root=${PIXI_PROJECT_ROOT:?run this with: pixi run package}
out=$(realpath -m "${1:-$root/out}")
name=floret-$("$CARGO_TARGET_DIR/release/floret" --version | cut -d ' ' -f 2)-linux-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/$name

"$root/scripts/colcon.sh" "$prefix" floret >&2
cmake --install "$root/build/interfaces/floret_interfaces" --prefix "$prefix" >/dev/null

native=$prefix/lib/floret/native
programs=("$prefix"/lib/floret/floret*)
mkdir "$native"
cp "$ORT_DYLIB_PATH" "$native/"
ldd "$prefix/lib/floret/floret" "$ORT_DYLIB_PATH" | awk '$2 == "=>" { print $1, $3 }' | sort -u |
    while read -r library path; do
        if [[ $(realpath "$path") == "$CONDA_PREFIX"/* ]]; then
            cp "$path" "$native/$library"
        fi
    done
# RPATH, unlike RUNPATH, goes before the LD_LIBRARY_PATH that ROS sets.
patchelf --force-rpath --set-rpath '$ORIGIN/native' "${programs[@]}"

mkdir -p "$out"
tar --create --use-compress-program 'gzip -1' --directory "$work" --file "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
