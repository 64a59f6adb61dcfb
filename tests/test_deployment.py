"""The ROS packages, the archive, and the files that deploy them."""

import ast
import os
import re
import subprocess
import tarfile
from pathlib import Path

import yaml

import live
from programs import table

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_colcon_builds_the_messages_alone(tmp_path):
    plain = os.environ | {"AMENT_PREFIX_PATH": os.environ["ROS_PREFIX"]}
    run(ROOT / "scripts/colcon.sh", tmp_path, "floret_interfaces", env=plain)
    show = "import floret_interfaces.msg as m; print(m.__file__, m.CutReport.CUT)"
    printed = run("bash", "-c", f". {tmp_path}/local_setup.bash && python -c '{show}'")
    assert printed.startswith(str(tmp_path)) and printed.endswith(" 1\n")


def test_the_archive_holds_the_ros_package_and_runs_the_demo_with_nothing_else(tmp_path):
    with tarfile.open(run(ROOT / "scripts/package.sh", tmp_path).strip()) as archive:
        archive.extractall(tmp_path / "opt", filter="data")
    (prefix,) = (tmp_path / "opt").iterdir()
    run(prefix / "bin/floret", "demo", "--plants", "3", cwd=tmp_path, env={})
    assert table(tmp_path / "out/demo/heads.csv")
    assert str(ROOT) not in run("/usr/bin/ldd", prefix / "lib/floret/floret", env={"PATH": "/bin"})
    find = "import ament_index_python as a; print(a.get_package_share_directory('floret'))"
    share = Path(run("bash", "-c", f'. {prefix}/local_setup.bash && python -c "{find}"').strip())
    assert share.is_relative_to(prefix)
    ros = os.environ["ROS_PREFIX"]
    # Of the overlay, only what stands in for a real Jazzy's own messages.
    (tmp_path / "jazzy").mkdir()
    for library in Path(os.environ["ROS_OVERLAY"]).glob("lib/lib*_msgs__*"):
        (tmp_path / "jazzy" / library.name).symlink_to(library)
    start = f"export LD_LIBRARY_PATH={ros}/lib:{tmp_path}/jazzy; unset ORT_DYLIB_PATH; "
    start += f". {prefix}/local_setup.bash; exec {prefix}/lib/floret/floret-node"
    with live.ros(), live.program("bash", "-c", start) as node:
        live.Tractor(node).wait_until_ready()
    for folder in ("launch", "config", "models"):
        assert {p.name for p in (share / folder).iterdir()} == {
            p.name for p in (ROOT / folder).glob("[!_]*")
        }


def test_each_parameter_file_and_argument_that_a_launch_file_names_exists():
    """`floret params check` sees to those in the profiles."""
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("parameters", "cutter"))
    known = set(re.findall(r"`([\w.]+)`", pages))
    sources = {path.name: path.read_text() for path in (ROOT / "launch").glob("*.py")}
    arguments = set(re.findall(r'Argument\(\s*"(\w+)"', "".join(sources.values())))
    of_zed = {"camera_model", "ros_params_override_path", "publish_tf", "publish_map_tf"}
    keys, files = set(), set()
    for source in sources.values():
        parts = list(ast.walk(ast.parse(source)))
        keys |= {key.value for part in parts if isinstance(part, ast.Dict) for key in part.keys}
        files |= set(re.findall(r'"(?:config/)?([\w/.-]+\.(?:yaml|xml|rviz|py))"', source))
    assert {"use_sim_time", "seed"} <= keys - of_zed <= known | arguments
    for name in files - {"launch/zed_camera.launch.py"}:
        assert name in sources or (ROOT / "config" / name).is_file(), name
    assert len(files) > 10
    displays = yaml.safe_load((ROOT / "config/floret.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    topics = [display["Topic"]["Value"] for display in displays if "Topic" in display]
    assert topics and all(
        f"`{topic.replace('floret', '~')}`" in (ROOT / "docs/node.md").read_text()
        for topic in topics
    )
