# From the repository's root: docker build --file docker/Dockerfile --target cpu (or cuda) .

FROM ros:jazzy-ros-base AS base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /src
COPY interfaces interfaces
COPY ros ros
# ROS keeps only the newest version of each package, so they cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths interfaces ros --ignore-src --default-yes \
    && apt-get install --yes --no-install-recommends python3-pip \
    && rm -rf /var/lib/apt/lists/*

FROM base AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends rustup \
    && rm -rf /var/lib/apt/lists/* \
    && rustup toolchain install 1.100.1 --profile minimal \
    && rustup default 1.100.1
COPY . .
# hadolint ignore=SC1091
RUN source /opt/ros/jazzy/setup.bash \
    && scripts/colcon.sh /opt/floret

FROM base AS runtime
COPY --from=build /opt/floret /opt/floret
COPY docker/entrypoint.sh /entrypoint.sh
ENV ORT_DISABLE_TELEMETRY=1 ROS_HOME=/data
VOLUME /data
WORKDIR /data
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "floret", "d435.launch.py"]
# ros2 launch stops its nodes in good order only on this one.
STOPSIGNAL SIGINT

# ONNX Runtime's wheels are its makers' own builds, and hold the library.
FROM runtime AS cuda
RUN pip install --no-cache-dir --target /opt/onnx "onnxruntime-gpu[cuda,cudnn]==1.27.0"
ENV ORT_DYLIB_PATH=/opt/onnx/onnxruntime/capi/libonnxruntime.so.1.27.0 \
    LD_LIBRARY_PATH=/opt/onnx/nvidia/cu13/lib:/opt/onnx/nvidia/cudnn/lib \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
RUN pip install --no-cache-dir --no-deps --target /opt/onnx onnxruntime==1.24.2
ENV ORT_DYLIB_PATH=/opt/onnx/onnxruntime/capi/libonnxruntime.so.1.24.2
