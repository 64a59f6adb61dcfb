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

# First, so that colcon's setup files put these libraries on the path.
cmake --install "$root/build/interfaces/floret_interfaces" --prefix "$prefix" >/dev/null
"$root/scripts/colcon.sh" "$prefix" floret >&2

native=$prefix/lib/floret/native
programs=("$prefix"/lib/floret/floret*)
mkdir "$native"
bundle() {
    local name real
    for name; do
        [[ ! -e $native/$name ]] || continue
        real=$(find "$CONDA_PREFIX/lib" -maxdepth 2 -name "$name" -exec realpath {} \; -quit)
        [[ $real ]] || continue
        [[ -e $native/${real##*/} ]] || cp "$real" "$native/"
        [[ -e $native/$name ]] || ln -s "${real##*/}" "$native/$name"
        bundle $(patchelf --print-needed "$real")
    done
}
bundle libonnxruntime.so $(patchelf --print-needed "$prefix/lib/floret/floret")
# RPATH, unlike RUNPATH, goes before the LD_LIBRARY_PATH that ROS sets.
patchelf --force-rpath --set-rpath '$ORIGIN/native' "${programs[@]}"

mkdir -p "$out"
tar --create --use-compress-program 'gzip -1' --directory "$work" --file "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
