"""A D435, through its ROS driver or, with driver:=false, inside the node."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.conditions import IfCondition, UnlessCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    node, driver = str(HERE / "node.launch.py"), LaunchConfiguration("driver")
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "driver", default_value="true", description="Start realsense2_camera"
            ),
            DeclareLaunchArgument(
                "driver_params", default_value=str(HERE.parent / "config/drivers/realsense.yaml")
            ),
            IncludeLaunchDescription(
                node, launch_arguments=[("profile", "d435.yaml")], condition=IfCondition(driver)
            ),
            IncludeLaunchDescription(
                node,
                launch_arguments=[("profile", "d435-direct.yaml")],
                condition=UnlessCondition(driver),
            ),
            Node(
                package="realsense2_camera",
                executable="realsense2_camera_node",
                name="camera",
                namespace="/camera",
                parameters=[LaunchConfiguration("driver_params")],
                output="screen",
                respawn=True,
                respawn_delay=2.0,
                condition=IfCondition(driver),
            ),
        ]
    )
