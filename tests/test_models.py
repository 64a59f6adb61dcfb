"""Model files as their makers export them, and the runtimes that open them."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from bags import COLOR, rgb
from live import running_node
from programs import BUILT, floret, json_lines
from training_environment import REPOSITORY, python


@pytest.fixture(scope="module")
def picture(drive, tmp_path_factory):
    frames = [message for topic, _, message in drive if topic == COLOR]
    path = tmp_path_factory.mktemp("picture") / "row.png"
    Image.fromarray(rgb(frames[len(frames) // 2])).save(path)
    return path


@pytest.fixture(scope="module")
def exports(picture, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    python("tests/peer_models.py", "yolo", picture, folder)
    return folder


def detect(picture, *options, **how):
    done = floret("detect", picture, "--json", "--set", "roi.width_fraction=1", *options, **how)
    return json_lines(done.stdout)[0]["detections"]


def assert_as_peer(folder, name, model=None, tolerance_px=1):
    case = json.loads((folder / "cases.json").read_text())[name]
    options = ["--model", folder / f"{model or name}.onnx"]
    ours = detect(case["picture"], *options, "--set", f"detector.min_score={case['min_score']}")
    assert len(ours) == len(case["found"]) > 0
    size_px = Image.open(case["picture"]).size * 2
    for *box, score, class_name in case["found"]:
        errors_px = [np.abs(np.clip(box, 0, size_px) - one["box"]).max() for one in ours]
        same = ours[np.argmin(errors_px)]
        assert min(errors_px) <= tolerance_px
        assert (same["class"], same["score"]) == (class_name, pytest.approx(score, abs=0.02))


@pytest.mark.parametrize("name", ["starter-square", "starter-wide", "starter-int8", "v8-any-size"])
def test_f31_a_wide_picture_gives_the_boxes_of_ultralytics_at_any_input_shape(exports, name):
    assert_as_peer(exports, name)


@pytest.mark.parametrize(
    "name",
    [
        "v8-1-class-640",
        "v8-2-classes-416",
        "11-3-classes-wide",
        "11-segment",
        "v8-half",
        "11-all-half",
        "v8-coco-416",
        "coco-unnamed",
    ],
)
def test_f32_layout_size_type_and_classes_come_from_the_file(exports, name):
    assert_as_peer(exports, name)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("pose", "(1, 56, 84)"),
        ("oriented", "(1, 6, 84)"),
        ("classifier", "(1, 1)"),
        # Nothing says that class 0 is a person.
        ("nms-unnamed", "[1, 300, 6]"),
    ],
)
def test_f32_another_layout_is_refused_with_its_shape(exports, picture, name, shape):
    done = floret("detect", picture, "--model", exports / f"{name}.onnx", exit_code=1)
    assert shape in done.stderr and "not a layout that Floret reads" in done.stderr


@pytest.mark.parametrize(
    "name", ["v8-nms-coco", "v8-nms-segment", "26-end-to-end", "26-end-to-end-segment"]
)
def test_f33_rows_that_the_graph_chose_are_read_as_corners(exports, name):
    assert_as_peer(exports, name)


def test_f33_padding_rows_are_not_heads_even_with_no_threshold(exports, picture):
    options = ["--model", exports / "v8-nms-segment.onnx", "--set", "detector.min_score=0"]
    found = detect(picture, *options)
    assert 0 < len(found) < 300 and all(one["score"] > 0.7 for one in found)


@pytest.mark.parametrize("name", ["faster-rcnn", "faster-rcnn-coco"])
def test_faster_rcnn_gives_torchvisions_boxes(exports, name):
    assert_as_peer(exports, name)


def test_detr_gives_the_broccoli_of_the_transformers_pipeline(data, tmp_path):
    stall = sorted((data / "broccoli/market-heads/images").iterdir())[0]
    python("tests/peer_models.py", "detr", stall, tmp_path)
    for name in ("detr-small", "detr-large"):
        # The pipeline drops the fraction of each coordinate.
        assert_as_peer(tmp_path, name, "detr", tolerance_px=1.05)


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_f34_a_gpu_that_is_asked_for_and_absent_stops_the_start(picture, device):
    options = ["--set", f"detector.device={device}"]
    done = floret("detect", picture, *options, env={"CUDA_VISIBLE_DEVICES": ""}, exit_code=1)
    assert f"detector.device is {device}, which cannot be used" in done.stderr
    assert "ONNX Runtime" in done.stderr
    assert not done.stdout


def test_f34_auto_falls_back_and_names_the_device_in_use(picture):
    done = floret("detect", picture, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "on cpu, chosen by auto as CUDA cannot be used" in done.stderr


def runtime(version, folder):
    """The library in that release's Python package."""
    install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", folder, f"onnxruntime=={version}"], check=True)
    return str(folder / f"onnxruntime/capi/libonnxruntime.so.{version}")


def test_f35_a_runtime_that_is_missing_old_or_something_else_is_named(picture, tmp_path):
    old = [runtime(version, tmp_path / version) for version in ("1.20.1", "1.22.0")]
    for path in (str(tmp_path / "absent.so"), __file__, "libm.so.6", *old):
        done = floret("detect", picture, env={"ORT_DYLIB_PATH": path}, exit_code=1)
        assert path in done.stderr and "1.23 or later" in done.stderr


@pytest.mark.parametrize("version", ["1.23.0", "1.24.2", "1.27.0"])
def test_f36_a_run_ends_cleanly_by_itself_and_by_interrupt(picture, short, tmp_path, version):
    env = {"ORT_DYLIB_PATH": runtime(version, tmp_path)}
    assert detect(picture, env=env)
    command = [BUILT / "floret", "detect", "--json", *[picture] * 5000]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        printed = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        printed += process.stdout.read()
    assert process.returncode == -signal.SIGINT
    assert all(line["detections"] for line in json_lines(printed))
    with running_node(env=os.environ | env) as tractor:
        tractor.play(short[:41])
        tractor.wait_for(lambda: tractor.plans[-1].frames_processed)
    assert tractor.process.returncode == 0


def test_f37_a_file_replaced_under_its_name_gives_the_new_models_boxes(exports, tmp_path):
    shutil.copy(exports / "cases.json", tmp_path)
    for name in ("starter-square", "starter-wide", "v8-2-classes-416"):
        shutil.copy(exports / f"{name}.onnx", tmp_path / "best.onnx")
        assert_as_peer(tmp_path, name, "best")


def test_the_half_starter_finds_what_the_float_one_does(picture):
    half, full = (
        np.array([one["box"] for one in detect(picture, "--model", REPOSITORY / "models" / name)])
        for name in ("broccoli-half.onnx", "broccoli-float.onnx")
    )
    assert half == pytest.approx(full, abs=1) and len(full) > 0
