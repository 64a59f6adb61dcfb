"""A ZED-2, through its ROS driver."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    ResetLaunchConfigurations,
)
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    driver = PathJoinSubstitution([FindPackageShare("zed_wrapper"), "launch/zed_camera.launch.py"])
    settings = {
        "ros_params_override_path": LaunchConfiguration("driver_params"),
        # The driver's own odometry would fight the vehicle's.
        "publish_tf": "false",
        "publish_map_tf": "false",
    }
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "driver_params", default_value=str(HERE.parent / "config/drivers/zed.yaml")
            ),
            IncludeLaunchDescription(
                str(HERE / "node.launch.py"), launch_arguments=[("profile", "zed2.yaml")]
            ),
            # It has a `namespace` of its own, so it must not see the node's arguments.
            GroupAction(
                [
                    ResetLaunchConfigurations(settings),
                    IncludeLaunchDescription(driver, launch_arguments=[("camera_model", "zed2")]),
                ]
            ),
        ]
    )
