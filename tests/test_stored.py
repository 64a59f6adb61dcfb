"""What users stored with version 1 opens whole, and what a later release stored is named as that.

The log's, the incident's and the calibrations' fixtures are opened beside their other tests.
"""

import json
import shutil
from pathlib import Path

import pytest
from std_srvs.srv import Trigger

from live import running_node
from programs import floret, json_lines, replay, table

STORED = Path(__file__).with_name("fixtures") / "v1"
RESULTS, TRUTH = STORED / "results", STORED / "simulated"


@pytest.fixture(scope="module")
def row(tmp_path_factory):
    """The drive that the stored results are of."""
    folder = tmp_path_factory.mktemp("row")
    floret("simulate", "--seed", 2101, "--plants", 2, "--out", folder)
    return folder


def test_results_and_truth_are_scored_as_they_were():
    harvest = json.loads(floret("eval", "harvest", RESULTS, TRUTH, "--json").stdout)
    assert (harvest["found"], harvest["right_cuts"], harvest["wrong_cuts"]) == (2, 1, 0)
    tracking = json.loads(floret("eval", "tracking", RESULTS, TRUTH, "--json").stdout)
    assert tracking["HOTA"] == pytest.approx(0.8407, abs=1e-4)
    pairs = json_lines(floret("compare", RESULTS, RESULTS, "--all", "--json").stdout)
    assert [pair["first"]["diameter_mm"] for pair in pairs] == [144.2, 223.1]


def test_a_caliper_sheet_with_slips_in_it_has_those_heads_named(tmp_path):
    (tmp_path / "calipers.csv").write_text("id,diameter_mm\n1,143\n3,\n2,22.3\n14,150\n")
    printed = floret("eval", "sizing", RESULTS, tmp_path / "calipers.csv", "--out", tmp_path).stdout
    assert [line.split(": ")[1] for line in printed.splitlines() if "check" in line] == [
        "head 2 is 22.3 mm in the sheet, and 223.1 in the run",
        "head 14 has no size in the run",
    ]


def test_detections_and_tuned_values_give_the_same_heads_again(row, tmp_path):
    files = ["--params", TRUTH / "params.yaml", "--params", STORED / "tuned.yaml"]
    heads, summary = replay(row, tmp_path, "--detections", RESULTS / "detections.jsonl", *files)
    for now, then in zip(heads, table(RESULTS / "heads.csv"), strict=True):
        assert float(now["diameter_mm"]) == pytest.approx(float(then["diameter_mm"]), abs=3)
    names = ["mount.height_m", "grade.min_diameter_mm", "grade.leave_classes"]
    assert [summary["parameters"][name] for name in names] == [1, 112, ["overripe"]]


def test_an_oversize_cut_is_right_if_the_run_was_told_to_make_it(row, tmp_path):
    replay(row, tmp_path, "--set", "grade.cut_oversize=true")
    harvest = json.loads(floret("eval", "harvest", tmp_path, row, "--json").stdout)
    assert (harvest["right_cuts"], harvest["wrong_cuts"]) == (2, 0)


def as_version_2(name, folder):
    """With a field that this release does not have."""
    stored, copy = STORED / name, folder / name
    if stored.suffix == ".json":
        text = json.dumps({"laser_w": 3} | json.loads(stored.read_text()) | {"format_version": 2})
    else:
        text = stored.read_text().replace("format_version: 1", "format_version: 2")
    copy.write_text(text)
    return copy


def test_a_later_releases_files_are_refused_by_their_version(row, tmp_path):
    results, out = shutil.copytree(RESULTS, tmp_path / "results"), ["--out", tmp_path / "out"]
    as_version_2("results/summary.json", tmp_path)
    for command in [
        ["compare", RESULTS, results],
        ["eval", "harvest", results, TRUTH],
        ["eval", "tracking", results, TRUTH],
        ["replay", row, *out, "--detections", results / "detections.jsonl"],
        ["replay", row, *out, "--set", f"mass.model={as_version_2('mass-model.json', tmp_path)}"],
        ["params", "check", as_version_2("tuned.yaml", tmp_path)],
        ["calibrate", "show", as_version_2("intrinsics.yaml", tmp_path)],
    ]:
        done = floret(*command, exit_code=1)
        assert "newer Floret" in done.stderr + done.stdout, command


def test_saving_adds_to_an_earlier_releases_tuning_and_never_rewrites_a_later_ones(tmp_path):
    tuned = Path(shutil.copy(STORED / "tuned.yaml", tmp_path))
    with running_node("-p", f"tuning.file:={tuned}") as tractor:
        assert tractor.call(Trigger, "save").success and "112" in tuned.read_text()
        later = as_version_2("tuned.yaml", tmp_path).read_text()
        assert "newer Floret" in tractor.call(Trigger, "save").message
    assert tuned.read_text() == later
