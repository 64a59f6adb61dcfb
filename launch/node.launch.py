"""One Floret node. The other launch files include this one, and pass their arguments on to it."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import EnvironmentVariable, LaunchConfiguration
from launch_ros.actions import Node

CONFIG = Path(__file__).parents[1] / "config"


def node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    files = [CONFIG / given["profile"]] * bool(given["profile"])
    files += [
        Path(name.strip()).expanduser() for name in given["params"].split(",") if name.strip()
    ]
    # launch_ros would only warn, and run on the defaults.
    if missing := [str(file) for file in files if not file.is_file()]:
        raise RuntimeError(f"there is no parameter file {', '.join(missing)}; check params:=")
    given["files"] = files  # for the launch file that included this one
    is_simulated, respawns = (
        IfCondition(given[name]).evaluate(context) for name in ("use_sim_time", "respawn")
    )
    return [
        Node(
            package="floret",
            executable="floret-node",
            name="floret",
            namespace=given["namespace"],
            parameters=[*files, *[{"use_sim_time": True}] * is_simulated],
            output="screen",
            respawn=respawns,
            respawn_delay=2.0,
            on_exit=None if respawns else Shutdown(reason="the Floret node has stopped"),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    profiles = "FASTRTPS_DEFAULT_PROFILES_FILE"
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "params",
                default_value="",
                description="Your parameter files, with commas between; later ones win",
            ),
            DeclareLaunchArgument(
                "profile",
                default_value="",
                description="A file in config/, which comes before those",
            ),
            DeclareLaunchArgument("namespace", default_value="/"),
            DeclareLaunchArgument("use_sim_time", default_value="false"),
            DeclareLaunchArgument(
                "respawn",
                default_value="false",
                description="If the node stops, start it again in place of ending the launch",
            ),
            DeclareLaunchArgument("rviz", default_value="false"),
            SetEnvironmentVariable(
                profiles, EnvironmentVariable(profiles, default_value=str(CONFIG / "fastdds.xml"))
            ),
            OpaqueFunction(function=node),
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=LaunchConfiguration("namespace"),
                arguments=["--display-config", str(CONFIG / "floret.rviz")],
                parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time")}],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )
