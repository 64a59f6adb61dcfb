import json
from pathlib import Path

import pytest
from PIL import Image

from bags import COLOR, DEPTH, depth_mm, rgb
from programs import floret, json_lines, nearest, replay, table

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="module")
def still(drive, truth, tmp_path_factory):
    """The frame in which the least hidden head passes under the camera, and that head."""
    head = min(truth, key=lambda head: float(head["hidden_fraction"]))
    poses = [(m.pose.pose.position.x, ns) for topic, ns, m in drive if topic == "/odom"]
    passing_ns = next(ns for x_m, ns in poses if x_m > float(head["x_m"]))
    frame = {topic: m for topic, ns, m in drive if ns < passing_ns}
    folder = tmp_path_factory.mktemp("still")
    Image.fromarray(rgb(frame[COLOR])).save(folder / "color.png")
    Image.fromarray(depth_mm(frame[DEPTH])).save(folder / "depth.png")
    camera = {"width": 1280, "height": 720, "fx": 920, "fy": 920, "cx": 640, "cy": 360}
    (folder / "camera.json").write_text(json.dumps(camera))
    return folder, head


def measure(folder, *options):
    files = ["--color", folder / "color.png", "--depth", folder / "depth.png"]
    done = floret("measure", *files, "--camera", folder / "camera.json", "--json", *options)
    return json_lines(done.stdout)


def test_the_demo_says_what_it_cut_and_leaves_a_picture_of_each_head(tmp_path):
    floret("demo", "--plants", 5, "--out", tmp_path)
    printed = floret("demo", "--plants", 3, "--out", tmp_path).stdout
    heads = table(tmp_path / "heads.csv")
    assert printed.count("cut, grade") == sum(head["decision"] == "cut" for head in heads) > 0
    assert [Image.open(p).size for p in tmp_path.glob("head-*.jpg")] == [(1280, 720)] * len(heads)


def test_measure_answers_each_box_in_order_and_says_when_it_cannot_tell(still):
    folder, head = still
    (found,) = measure(folder)
    assert found["diameter_mm"] == pytest.approx(float(head["diameter_mm"]), rel=0.04)
    outside, boxed = measure(
        folder, "--box", "-90,0,-10,80", "--box", ",".join(map(str, found["box"]))
    )
    assert (outside["diameter_mm"], outside["reason"]) == (None, "box_too_small")
    assert boxed["diameter_mm"] == pytest.approx(found["diameter_mm"], rel=0.04)


def test_measure_takes_its_scale_from_a_reference_when_there_is_no_depth(still):
    folder, head = still
    card_px = 100 * 920 / (1000 - 1000 * float(head["z_m"]))
    options = ["--reference", f"0,0,{card_px},20", "--reference-mm", 100, "--json"]
    (found,) = json_lines(floret("measure", "--color", folder / "color.png", *options).stdout)
    assert found["diameter_mm"] == pytest.approx(float(head["diameter_mm"]), rel=0.06)


def test_detect_names_a_bad_picture_and_still_answers_for_the_others(still, tmp_path):
    (tmp_path / "bad.JPG").write_text("not a picture")
    done = floret("detect", tmp_path, still[0] / "color.png", "--json", exit_code=1)
    (line,) = json_lines(done.stdout)
    assert "bad.JPG" in done.stderr and "on cpu, chosen by auto" in done.stderr
    assert [sorted(found) for found in line["detections"]] == [["box", "class", "score"]]


@pytest.mark.parametrize(
    ("options", "env", "exit_code", "hint"),
    [
        (["--set", "detector.device=cuda"], {}, 1, "detector.device is cuda"),
        (["--set", "detector.device=tensorrt"], {}, 1, "detector.device is tensorrt"),
        (["--set", "detector.minscore=0.5"], {}, 2, "detector.min_score"),
        (["--model", __file__], {}, 1, "ONNX export"),
        ([], {"ORT_DYLIB_PATH": "absent.so"}, 1, "Set ORT_DYLIB_PATH"),
    ],
)
def test_a_detector_that_cannot_start_says_why(still, options, env, exit_code, hint):
    done = floret("detect", still[0] / "color.png", *options, env=env, exit_code=exit_code)
    assert hint in done.stderr


def test_the_float_model_finds_what_the_int8_model_does(still):
    def box(*options):
        done = floret("detect", still[0] / "color.png", "--json", *options)
        return json.loads(done.stdout)["detections"][0]["box"]

    full = Path(__file__).parents[1] / "models/broccoli-float.onnx"
    assert box("--model", full) == pytest.approx(box(), abs=11)  # half a cell of the finest grid


def test_a_scale_fitted_to_a_caliper_sheet_removes_a_bias(simulated, results, truth, tmp_path):
    biased = tmp_path / "biased"
    heads, _ = replay(simulated, biased, "--set", "sizing.scale=1.06")
    # The row is short, so each head stands for three.
    header, *rows = (biased / "heads.csv").read_text().splitlines()
    copies = [f"{copy}0{row}" for copy in (1, 2, 3) for row in rows]
    (biased / "heads.csv").write_text("\n".join([header, *copies]))
    real_mm = {
        h["id"]: nearest(truth, float(h["x_m"]), float(h["y_m"]))["diameter_mm"] for h in heads
    }
    sheet = [
        f"{copy}0{id_};{mm.replace('.', ',')}" for copy in (1, 2, 3) for id_, mm in real_mm.items()
    ]
    (tmp_path / "calipers.csv").write_text("\n".join(["Row 4", "Head;Diameter (mm)", *sheet]))

    printed = floret("eval", "sizing", biased, tmp_path / "calipers.csv", "--out", tmp_path).stdout
    bias_mm = float(
        next(line for line in printed.splitlines() if line.startswith("all")).split()[3]
    )
    assert 6 < bias_mm < 12 and "<circle" in (tmp_path / "sizing.svg").read_text()
    corrected, _ = replay(simulated, tmp_path / "corrected", "--params", tmp_path / "scale.yaml")
    errors_mm = [float(head["diameter_mm"]) - float(real_mm[head["id"]]) for head in corrected]
    assert abs(sum(errors_mm) / len(errors_mm)) < 1


def test_a_fitted_mass_model_is_used_and_warns_outside_its_range(still, tmp_path):
    rows = [f"{mm},{0.02 * mm**2}" for mm in range(20, 45)]
    (tmp_path / "weighed.csv").write_text("\n".join(["diameter_mm,mass_g", *rows]))
    assert (
        "saved: power law"
        in floret("mass", "fit", tmp_path / "weighed.csv", "--out", tmp_path).stdout
    )
    folder, setting = still[0], f"mass.model={tmp_path / 'mass-model.json'}"
    (found,) = measure(folder, "--set", setting)
    assert found["mass_g"] == pytest.approx(0.02 * found["diameter_mm"] ** 2, rel=0.003)
    options = ["--reference", "0,0,200,20", "--reference-mm", 100, "--set", setting]
    assert "20 to 44 mm" in floret("measure", "--color", folder / "color.png", *options).stderr


def test_files_stored_by_version_1_still_open(still):
    stored = FIXTURES / "v1"
    options = [
        "--params",
        stored / "params.yaml",
        "--set",
        f"mass.model={stored / 'mass-model.json'}",
    ]
    (found,) = measure(still[0], *options)
    assert found["mass_g"] == pytest.approx(3 * found["diameter_mm"], rel=0.002)
