#!/usr/bin/env bash
# Sourced by pixi, in place of a ROS setup.bash. Search paths are replaced, not
# extended, to keep out any other ROS install.

# r2r and OpenCV build again when this changes, and the colcon build goes without it.
unset CMAKE_PREFIX_PATH
# The environment's own compiler finds its libraries, and has the programs find them too.
export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-cc
export LIBCLANG_PATH=$CONDA_PREFIX/lib
export ORT_DYLIB_PATH=$CONDA_PREFIX/lib/libonnxruntime.so
# Later builds of ONNX Runtime report to its makers unless told not to.
export ORT_DISABLE_TELEMETRY=1
export CARGO_TARGET_DIR=$PIXI_PROJECT_ROOT/build/cargo

export ROS_PREFIX=$PIXI_PROJECT_ROOT/build/ros-jazzy
export ROS_OVERLAY=$PIXI_PROJECT_ROOT/build/ros-overlay

export ROS_DISTRO=jazzy
export PATH=$ROS_PREFIX/bin:$PATH
export AMENT_PREFIX_PATH=$ROS_OVERLAY:$ROS_PREFIX
export LD_LIBRARY_PATH=$ROS_OVERLAY/lib:$ROS_PREFIX/lib
export PYTHONPATH=$ROS_OVERLAY/lib/python3.11/site-packages
export FASTRTPS_DEFAULT_PROFILES_FILE=$PIXI_PROJECT_ROOT/config/fastdds.xml
export RMW_IMPLEMENTATION=rmw_fastrtps_cpp
export ROS_AUTOMATIC_DISCOVERY_RANGE=${ROS_AUTOMATIC_DISCOVERY_RANGE:-LOCALHOST}
export ROS_LOG_DIR=$PIXI_PROJECT_ROOT/build/ros-log

# r2r generates bindings for these packages only and does not follow their
# dependencies. It needs rosgraph_msgs and service_msgs itself.
IDL_PACKAGE_FILTER=$(paste -sd ';' "$PIXI_PROJECT_ROOT/ros/floret/messages.txt")
export IDL_PACKAGE_FILTER
