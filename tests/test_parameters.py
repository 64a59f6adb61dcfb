"""The running node's parameters, through rclpy's own client, and `floret params`."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import yaml
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.parameter_client import AsyncParameterClient
from std_srvs.srv import SetBool, Trigger

from live import program, ros_arguments, running_node
from programs import BUILT, floret, nearest, replay, table

ROOT = Path(__file__).parents[1]
RIG = ros_arguments({"mount.height_m": 1, "cutter.cycle_s": 0})


class Tuner:
    def __init__(self, tractor, node="floret"):
        self.tractor, self.client = tractor, AsyncParameterClient(tractor.node, node)
        tractor.wait_for(self.client.services_are_ready)

    def ask(self, service, *arguments):
        answer = getattr(self.client, service)(*arguments)
        self.tractor.wait_for(answer.done)
        return answer.result()

    def get(self, *names):
        return [
            parameter_value_to_python(value) for value in self.ask("get_parameters", names).values
        ]

    def set(self, values, service="set_parameters_atomically"):
        """The reason for refusing, which is empty if there is none."""
        answer = self.ask(service, [Parameter(name, value=value) for name, value in values.items()])
        results = getattr(answer, "results", None) or [answer.result]
        assert all(result.successful != bool(result.reason) for result in results)
        return "".join(result.reason for result in results)


def another(descriptor, value, folder):
    """A good value that is not the present one."""
    chosen = {
        "detector.model": str(ROOT / "models/broccoli-float.onnx"),
        "detector.device": "cpu",
        "mass.model": str(ROOT / "tests/fixtures/v1/mass-model.json"),
        "roi.exclusion_mask": str(ROOT / "docs/head.jpg"),
        "tracking.cues": "position",
        "grade.diameter": "longest",
        "camera.source": "webcam",
        "grade.bounds_mm": [120.0, 170.0],
    }
    if descriptor.name in chosen:
        return chosen[descriptor.name]
    for limits in descriptor.floating_point_range:
        return limits.from_value if value is None else value + (limits.to_value - value or -1) / 100
    match value:
        case bool():
            return not value
        case int():
            return value + 1
        case list():
            return ["a", "b", "c"]
    return str(folder / "other")


def test_every_parameter_is_listed_described_got_and_set(tmp_path):
    """F10."""
    documented = re.findall(
        r"^\| `([\w.]+)` \|.*?\|.*?\| (.*?) \|", (ROOT / "docs/parameters.md").read_text(), re.M
    )
    with running_node() as tractor:
        events, tuner = [], Tuner(tractor)
        listening = tractor.node.create_subscription(
            ParameterEvent, "/parameter_events", events.append, 1000
        )
        tractor.wait_for(lambda: listening.get_publisher_count() == 2)
        names = tuner.ask("list_parameters").result.names
        assert names == [name for name, _ in documented] + ["use_sim_time"]
        assert tuner.ask("list_parameters", ["gnss"], 1).result.names == ["gnss.x_m", "gnss.y_m"]
        descriptors, types = (
            tuner.ask("describe_parameters", names).descriptors,
            tuner.ask("get_parameter_types", names).types,
        )
        changed = {}
        for descriptor, kind, value in zip(descriptors, types, tuner.get(*names), strict=True):
            name, new = descriptor.name, another(descriptor, value, tmp_path)
            assert descriptor.description and kind == (0 if value is None else descriptor.type)
            assert descriptor.read_only == (
                dict(documented).get(name, "at start-up") == "at start-up"
            )
            assert tuner.set({name: value}) == "", name
            pair = {"reference.length_mm": new, "reference.length_px": new}
            reason = tuner.set(pair if name in pair else {name: new})
            assert ("at start-up" in reason) if descriptor.read_only else not reason, name
            assert tuner.get(name) == [value if reason else new]
            changed |= {} if reason else {name: new}
        tractor.wait_for(
            lambda: sum(len(event.changed_parameters) for event in events) >= len(changed)
        )
    heard = {
        p.name: parameter_value_to_python(p.value)
        for e in events
        if e.node == "/floret"
        for p in e.changed_parameters
    }
    assert heard == changed and len(changed) > 40
    band = descriptors[names.index("grade.min_diameter_mm")]
    assert band.floating_point_range[0].to_value == 400 and "In mm" in band.additional_constraints


def test_a_bad_value_or_pair_is_refused_whole_with_the_reason():
    band = ["grade.min_diameter_mm", "grade.max_diameter_mm"]
    with running_node(*RIG) as tractor:
        tuner = Tuner(tractor)
        tractor.arm()
        for values, hint in [
            ({band[1]: 180, band[0]: 190}, "must be below grade.max_diameter_mm"),
            ({band[1]: 180, "grade.min_diamter_mm": 90}, 'did you mean "grade.min_diameter_mm"'),
            ({band[0]: "90"}, "without quotes"),
            ({band[0]: float("nan")}, "from 20 to 400"),
            ({band[0]: 90, "cutter.arms": 2}, "disarm"),
            ({band[0]: 90, "mass.model": "absent.json"}, "floret mass fit"),
        ]:
            assert hint in tuner.set(values)
            assert tuner.get(*band) == [100, 200]
        assert tuner.set({band[0]: 210, band[1]: 260}, "set_parameters") == ""
        assert "from 20" in tuner.set({band[0]: 1, band[1]: 250}, "set_parameters")
        assert tuner.get(*band) == [210.0, 250.0]


def test_a_changed_band_holds_from_the_next_head_and_is_saved_logged_and_replayed(
    drive, truth, simulated, tmp_path
):
    settings = {
        "log.file": tmp_path / "log.sqlite",
        "tuning.file": tmp_path / "tuned.yaml",
        "cutter.distance_m": 0.5,
    }
    with running_node("-p", "cutter.cycle_s:=0", *ros_arguments(settings)) as tractor:
        tuner = Tuner(tractor)
        assert not tractor.arm().success
        assert (
            tuner.set(
                {"mount.height_m": 1, "grade.min_diameter_mm": 300, "grade.max_diameter_mm": 400}
            )
            == ""
        )
        assert tractor.arm().success
        band = [Parameter("grade.min_diameter_mm", value=30)]
        change = lambda: tuner.client.set_parameters(band)  # noqa: E731
        tractor.play(drive, midway=change)
        saved = tractor.call(Trigger, "save")
        incident = Path(tractor.call(Trigger, "record").message)
    targets = {target.head_id: target for plan in tractor.plans for target in plan.targets}
    offered = [nearest(truth, t.crown_ground.x, t.crown_ground.y) for t in targets.values()]
    assert 0 < len(offered) < len(truth) - 2 and offered == truth[-len(offered) :]

    assert saved.message == str(tmp_path / "tuned.yaml")
    _, summary = replay(simulated, tmp_path / "out", "--params", saved.message)
    assert summary["targets"] == len(truth) and summary["parameters"]["mount.height_m"] == 1
    repeated, published = re.findall(
        r"\d+", floret("replay", incident, "--out", tmp_path / "out").stdout
    )[:2]
    assert (
        repeated == published and "min_diameter_mm: 30.0" in (incident / "params.yaml").read_text()
    )
    assert "is under grade.min_diameter_mm, 300." in (tmp_path / "out/report.html").read_text()
    floret("log", tmp_path / "log.sqlite", "--out", tmp_path / "log")
    assert "grade.min_diameter_mm 30.0" in (tmp_path / "log/harvest.html").read_text()


def test_a_value_tuned_back_to_its_default_outlasts_restarts_and_no_other_file_is_replaced(
    tmp_path,
):
    rig, tuned = tmp_path / "rig.yaml", tmp_path / "tuned.yaml"
    rig.write_text(
        f"floret: {{ros__parameters: {{grade.cut_oversize: true, tuning.file: {tuned}}}}}"
    )
    for files, change in [([rig], {"grade.cut_oversize": False}), ([rig], {"gnss.y_m": 2})]:
        with running_node(*(word for file in files for word in ("--params-file", file))) as tractor:
            tuner = Tuner(tractor)
            assert tuner.set(change) == "" and tractor.call(Trigger, "save").success
            assert tuner.set({"tuning.file": str(rig)}) == ""
            assert "would be lost" in tractor.call(Trigger, "save").message
    values = {"format_version": 1, "gnss.y_m": 2, "grade.cut_oversize": False}
    assert yaml.safe_load(tuned.read_text()) == {"/floret": {"ros__parameters": values}}
    assert "gnss" not in (tmp_path / "tuned.yaml.old").read_text()


def test_a_new_model_loads_while_plans_go_on_and_a_bad_one_leaves_the_old(short, tmp_path):
    # Reading a pipe takes until something is written to it.
    os.mkfifo(model := tmp_path / "new.onnx")
    with running_node(
        *RIG, "-p", f"log.file:={tmp_path / 'log.sqlite'}", "-p", "detector.device:=cpu"
    ) as tractor:
        tuner = Tuner(tractor)
        tractor.arm()
        assert "could not be loaded" in tuner.set({"detector.model": str(ROOT / "README.md")})
        loading = tuner.client.set_parameters([Parameter("detector.model", value=str(model))])
        tractor.play(short[:121])
        assert tuner.get("detector.model") == [""] and not loading.done()
        tractor.wait_for(lambda: tractor.plans[-1].targets and tractor.said("detector"))
        assert "built-in" in tractor.said("detector")[-1] and not loading.done()
        # The same network, under a class that is never cut.
        weights = (ROOT / "models/broccoli-int8.onnx").read_bytes()
        model.write_bytes(weights.replace(b"'broccoli'", b"'immature'"))
        tractor.wait_for(loading.done)
        tractor.play(short[121:])
        tractor.wait_for(lambda: "new.onnx on cpu" in tractor.said("detector")[-1])
    floret("log", tmp_path / "log.sqlite", "--out", tmp_path)
    first, *_, last = table(tmp_path / "harvest.csv")
    assert last["decision"] == "unwanted_class" != first["decision"]
    assert first["model_sha256"] != last["model_sha256"]


def test_two_rows_take_their_own_sections_and_share_a_log_with_no_id_in_common(short, tmp_path):
    (file := tmp_path / "rows.yaml").write_text(f"""
/**:
  ros__parameters: {{mount.height_m: 1, log.file: {tmp_path / "log.sqlite"}, grade.confidence: 0.7}}
/*/floret:
  ros__parameters: {{grade.confidence: 0.9}}
row2:
  floret:
    ros__parameters:
      grade: {{min_diameter_mm: 120}}
""")
    with (
        running_node("--params-file", file) as tractor,
        program(
            BUILT / "floret-node",
            "--ros-args",
            "--params-file",
            file,
            "-r",
            "__ns:=/row2",
            "-p",
            "floret:gnss.x_m:=2",
            "-p",
            "other:gnss.y_m:=3",
        ),
    ):
        names = ["grade.confidence", "grade.min_diameter_mm", "gnss.x_m", "gnss.y_m"]
        assert Tuner(tractor).get(*names) == [0.7, 100, 0, 0]
        assert Tuner(tractor, "/row2/floret").get(*names) == [0.9, 120, 2, 0]
        assert (
            tractor.arm().success and tractor.call(SetBool, "/row2/floret/arm", data=True).success
        )
        tractor.wait_for(
            lambda: all(p.get_subscription_count() == 2 for p in tractor.publishers.values())
        )
        tractor.play(short)
        tractor.idle(time.time_ns() + 300_000_000)
        assert tractor.call(Trigger, "/row2/floret/save").message.endswith("tuned/row2/floret.yaml")
    floret("log", tmp_path / "log.sqlite", "--out", tmp_path)
    runs = {(head["node"], head["run_id"]) for head in table(tmp_path / "harvest.csv")}
    assert sorted(dict(runs)) == ["/floret", "/row2/floret"] and len(set(dict(runs).values())) == 2


def test_files_are_printed_checked_and_compared(tmp_path):
    assert "defaults: 0" in floret("params", "check", *(ROOT / "config").glob("*.yaml")).stdout
    name = 'Brocoli "d’été": #1'  # noqa: RUF001
    options = [
        "--params",
        ROOT / "config/simulator.yaml",
        "--set",
        f"grade.leave_classes={json.dumps([name])}",
    ]
    (shown := tmp_path / "shown.yaml").write_text(floret("params", "show", *options).stdout)
    assert yaml.safe_load(shown.read_text())["/**"]["ros__parameters"]["grade.leave_classes"] == [
        name
    ]
    (line,) = floret("params", "diff", ROOT / "config/simulator.yaml", shown).stdout.splitlines()
    assert line.startswith('grade.leave_classes: ["immature"')

    sections = (
        "/a/floret: {ros__parameters: {gnss.x_m: 1}}\n/b/floret: {ros__parameters: {gnss.x_m: 99}}"
    )
    (rows := tmp_path / "rows.yaml").write_text(sections)
    assert (
        f"/b/floret: {rows}: gnss.x_m is 99" in floret("params", "check", rows, exit_code=1).stderr
    )
    assert "--node" in floret("params", "show", "--params", rows, exit_code=1).stderr
    assert (
        "gnss.x_m: 1.0" in floret("params", "show", "--params", rows, "--node", "a/floret").stdout
    )


def test_the_example_operator_tunes_arms_and_saves_paths_that_hold_in_any_folder(tmp_path):
    def operate(*words):
        command = [sys.executable, ROOT / "examples/operate.py", *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    tuned, stored = tmp_path / "tuned.yaml", ROOT / "tests/fixtures/v1"
    with running_node("-p", f"tuning.file:={tuned}", cwd=stored) as tractor:
        assert "mount is unknown" in operate("arm").stderr
        done = operate("mount.height_m=1", "mass.model=mass-model.json", "arm", "save")
        assert done.stdout.splitlines()[-2:] == ["armed", str(tuned)], done.stderr
        tractor.wait_for(lambda: tractor.plans[-1].armed)
    saved = yaml.safe_load(tuned.read_text())["/floret"]["ros__parameters"]
    assert saved["mass.model"] == str(stored / "mass-model.json")


def test_a_pasted_space_and_a_quoted_version_are_named_as_the_cause(tmp_path):
    for line, cause in [
        ("gnss.x_m:\N{NO-BREAK SPACE}1", "line 3 has a no-break space"),
        ("format_version: '1'", "must be a number, without quotes"),
    ]:
        path = tmp_path / "rig.yaml"
        path.write_text(f"/**:\n  ros__parameters:\n    {line}\n    gnss.y_m: 1\n")
        assert cause in floret("params", "check", path, exit_code=1).stderr
