#!/usr/bin/env bash
# Builds each package under interfaces/ (in name order) into $ROS_OVERLAY, unless
# nothing changed. They are ordinary ament packages; plain CMake spares us colcon.
set -euo pipefail

root=${PIXI_PROJECT_ROOT:?run this with: pixi run interfaces}
overlay=${ROS_OVERLAY:?run this with: pixi run interfaces}
stamp=$({
    cat "$ROS_PREFIX/.stamp" "$0"
    find "$root/interfaces" "$root/scripts/stand-ins" -type f -exec sha256sum {} + | sort
} | sha256sum)
[[ -f $overlay/.stamp && $(<"$overlay/.stamp") == "$stamp" ]] && exit 0

rm -rf "$overlay" "$root/build/interfaces"
# The wheels lack tf2_msgs and vision_msgs, which a real ROS install has.
for package in "$root"/interfaces/*/ "$root"/scripts/stand-ins/*/; do
    build=$root/build/interfaces/$(basename "$package")
    cmake -S "$package" -B "$build" -G Ninja -Wno-dev --log-level=WARNING \
        -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
        -DCMAKE_INSTALL_PREFIX="$overlay" -DCMAKE_PREFIX_PATH="$overlay;$ROS_PREFIX" \
        -DPython3_EXECUTABLE="$ROS_PREFIX/bin/python"
    cmake --build "$build" -- --quiet
    cmake --install "$build" >"$build/install.log"
done

# r2r does not notice an edited .msg file: it keeps the old struct layout and
# then publishes garbage without any error. Make it generate its bindings again.
if [[ -d $CARGO_TARGET_DIR ]]; then
    for profile in dev release; do
        cargo clean --quiet --manifest-path "$root/Cargo.toml" \
            --profile "$profile" -p r2r -p r2r_msg_gen
    done
fi

echo "$stamp" >"$overlay/.stamp"
