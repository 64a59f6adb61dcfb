"""Plays a bag to the node in real time. `floret replay` is quicker, and needs no ROS."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration

HERE = Path(__file__).parent


def generate_launch_description() -> LaunchDescription:
    # A recorded plan is not marked as simulated, so a cutter must never hear it.
    play = ["--clock", "200", "--delay", "2", "--exclude-regex", ".*/floret/(plan|report|arm)$"]
    settings = {"profile": "bag.yaml", "use_sim_time": "true"}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder"),
            DeclareLaunchArgument("rate", default_value="1.0"),
            IncludeLaunchDescription(
                str(HERE / "node.launch.py"), launch_arguments=settings.items()
            ),
            ExecuteProcess(
                cmd=[
                    "ros2",
                    "bag",
                    "play",
                    LaunchConfiguration("bag"),
                    "--rate",
                    LaunchConfiguration("rate"),
                    *play,
                ],
                output="screen",
            ),
        ]
    )
