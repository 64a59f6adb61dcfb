<?xml version="1.0"?>
<package format="3">
  <name>floret</name>
  <version>0.1.0</version>
  <description>Finds and sizes broccoli heads, and tells a cutter which to cut.</description>
  <maintainer email="maintainers@example.com">Floret maintainers</maintainer>
  <license>Apache-2.0</license>
  <license>The starter model has terms of its own; see share/floret/models/README.md</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>clang</buildtool_depend>
  <buildtool_depend>pkg-config</buildtool_depend>
  <build_depend>libclang-dev</build_depend>

  <depend>diagnostic_msgs</depend>
  <depend>floret_interfaces</depend>
  <depend>geometry_msgs</depend>
  <depend>libopencv-dev</depend>
  <depend>librealsense2</depend>
  <depend>nav_msgs</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_interfaces</depend>
  <depend>rosgraph_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>tf2_msgs</depend>
  <depend>vision_msgs</depend>
  <depend>visualization_msgs</depend>

  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>realsense2_camera</exec_depend>
  <exec_depend>ros2launch</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
