"""The node with a simulated harvester and its cutter. It ends with the row."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch_ros.actions import Node

HERE = Path(__file__).parent


def simulator(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    row = {
        "scenario": given["scenario"],
        "seed": int(given["seed"]),
        "plants": int(given["plants"]),
    }
    return [
        Node(
            package="floret",
            executable="floret-simulator",
            namespace=given["namespace"],
            # The node's files, so that both have the same cutter.
            parameters=[*given["files"], row],
            output="screen",
            on_exit=Shutdown(reason="the row has ended"),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    settings = {"profile": "simulator.yaml", "use_sim_time": "true"}
    return LaunchDescription(
        [
            DeclareLaunchArgument("scenario", default_value="d435-1kmh"),
            DeclareLaunchArgument("seed", default_value="1"),
            DeclareLaunchArgument("plants", default_value="12"),
            IncludeLaunchDescription(
                str(HERE / "node.launch.py"), launch_arguments=settings.items()
            ),
            OpaqueFunction(function=simulator),
        ]
    )
