"""A node for each row, in a namespace of its own. Each computer launches its own rows."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)

HERE = Path(__file__).parent


def nodes(context: LaunchContext) -> list[GroupAction]:
    rows = [row.strip(" /") for row in context.launch_configurations["rows"].split(",")]
    if "" in rows or len(set(rows)) < len(rows):
        raise RuntimeError(f"rows is {rows}; give each row a name of its own")
    node = str(HERE / "node.launch.py")
    settings = [{"namespace": f"/{row}", "profile": "rows.yaml", "respawn": "true"} for row in rows]
    return [
        GroupAction([IncludeLaunchDescription(node, launch_arguments=own.items())])
        for own in settings
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "rows",
                default_value="row1,row2",
                description="Their namespaces, with commas between",
            ),
            DeclareLaunchArgument(
                "params",
                default_value="",
                description="Your parameter files, with a section for each row",
            ),
            OpaqueFunction(function=nodes),
        ]
    )
