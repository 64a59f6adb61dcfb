#!/usr/bin/env bash
# Installs the ROS 2 Jazzy wheels into $ROS_PREFIX and repairs them for use from
# Rust and CMake. Does nothing while the pins and this script are unchanged.
set -euo pipefail

root=${PIXI_PROJECT_ROOT:?run this with: pixi run setup-ros}
prefix=${ROS_PREFIX:?run this with: pixi run setup-ros}
pins=$root/scripts/ros-jazzy-pins.txt
stamp=$({ cat "$pins" "$0"; echo "$prefix"; } | sha256sum)
[[ -f $prefix/.stamp && $(<"$prefix/.stamp") == "$stamp" ]] && exit 0

uv venv --quiet --clear --python "$CONDA_PREFIX/bin/python3.11" "$prefix"
# Copies, not hard links: the repairs below must not reach uv's shared cache.
uv pip install --quiet --system-certs --python "$prefix" --link-mode copy --no-deps -r "$pins"
site=$prefix/lib/python3.11/site-packages

# 1. The libraries' RPATHs miss the bundled OpenSSL, spdlog, yaml and others once
#    installed. Their names are hashed, so they cannot shadow the conda ones.
for lib in "$site"/ros_*.libs/*; do
    ln -sfr "$lib" "$prefix/lib/"
done

# 2. r2r links rmw_implementation, but the wheels have Fast DDS built in instead.
ln -sf librmw_fastrtps_cpp.so "$prefix/lib/librmw_implementation.so"

# 3. librcl*.so list the Python message bindings as needed. They never call them,
#    and those need libpython symbols that a Rust process does not have.
for lib in "$prefix"/lib/librcl*.so; do
    [[ $lib == *_generator_py.so ]] && continue
    for needed in $(patchelf --print-needed "$lib"); do
        if [[ $needed == *_generator_py.so ]]; then
            patchelf --remove-needed "$needed" "$lib"
        fi
    done
done

# 4. The CMake exports name the wheel builder's Python and NumPy headers, and
#    CMake refuses imported targets whose include folders do not exist.
builder=/opt/python/cp311-cp311
grep -rlZF --include='*.cmake' "$builder" "$prefix/share" | xargs -0 sed -i \
    -e "s|$builder/include|$CONDA_PREFIX/include|g" \
    -e "s|$builder/lib|$prefix/lib|g"

# 5. In a binary without OpenCV the wheels would load the system's older C++
#    runtime first, and ONNX Runtime would then fail with "CXXABI_... not found".
ln -sf "$CONDA_PREFIX"/lib/{libstdc++.so.6,libgcc_s.so.1} "$prefix/lib/"

echo "$stamp" >"$prefix/.stamp"
