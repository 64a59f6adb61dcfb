"""`floret calibrate` and `floret doctor`."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation

from live import running_node
from programs import floret, json_lines

ROOT = Path(__file__).parents[1]
BOARD = ["--corners", "9x6", "--square-mm", 25]
# What each real file must be read as, or why it must be refused.
FILES = {
    "ros/ost-1024x768.yaml": ["1024x768, fx 971.647, fy 972.963, cx 501.846", "[0.12921, -0.37013"],
    "ros/ost-1280x720.yaml": ["1280x720, fx 913.835, fy 913.389, cx 633.409, cy 356.335"],
    "ros/zed-left.yaml": ["1280x720, fx 696.263, fy 696.715, cx 664.583"],
    "ros/zed-right.yaml": ["1280x720, fx 697.561, fy 697.422, cx 619.175"],
    "ros/ost-fisheye.yaml": ["fisheye lens"],
    "ros/ost-fisheye.txt": ["fisheye lens"],
    "zed/SN1010.conf": ["2208x1242, fx 1401.790, fy 1401.790, cx 1158.080, cy 646.310"],
    "zed/SN1267.conf": ["672x376, fx 350.179, fy 350.179, cx 349.218", "baseline 120.0"],
    "zed/SN29788442.conf": [
        "1280x720, fx 527.535",
        "0.00875, -0.00010, 0.00023, -0.00428], baseline 120.3",
    ],
    "realsense/d435i-color-camera_info.yaml": ["1280x720, fx 923.281, fy 923.604, cx 636.695"],
    "realsense/d405-open3d-intrinsic.json": ["1280x720, fx 653.763, fy 652.116, cx 643.484"],
    "opencv/stereo-intrinsics.yml": ["no size, fx 534.803, fy 534.803, cx 335.686", "[0.29589, "],
    "chessboard/left_intrinsics.yml": ["640x480, fx 535.916", "-0.00028, 0.23839]"],
}


def saved(path):
    return yaml.safe_load(path.read_text())["/**"]["ros__parameters"]


def test_every_real_calibration_file_loads_or_is_refused_for_a_true_reason(data):
    folder = data / "calibration"
    present = {
        str(p.relative_to(folder)) for p in folder.glob("*/*") if p.suffix not in (".jpg", ".csv")
    }
    assert present == FILES.keys()
    for name, texts in FILES.items():
        done = floret("calibrate", "show", folder / name, exit_code=int("fisheye" in name))
        assert all(text in done.stdout + done.stderr for text in texts), name
    pair = [
        f"camera.{key}calibration={folder}/ros/zed-{eye}.yaml"
        for key, eye in [("", "left"), ("right_", "right")]
    ]
    assert "0.516" in floret("doctor", "--set", pair[0], "--set", pair[1], exit_code=1).stdout


def test_the_nominal_files_and_those_of_earlier_releases_load():
    shown = floret(
        "calibrate",
        "show",
        *(ROOT / "calibration").iterdir(),
        ROOT / "tests/fixtures/v1/intrinsics.yaml",
    ).stdout
    assert (
        "1280x720, fx 924.000" in shown
        and "1920x1080, fx 1060.000" in shown
        and "640x480, fx 532." in shown
    )
    files = [
        ROOT / f"tests/fixtures/v1/{name}.yaml" for name in ("mount", "clock", "cutter", "depth")
    ]
    assert (
        "changes from the defaults: 11"
        in floret("doctor", *(word for file in files for word in ("--params", file))).stdout
    )


def test_real_chessboard_pictures_give_the_published_focal_length(data, tmp_path):
    done = floret(
        "calibrate", "intrinsics", data / "calibration/chessboard", *BOARD, "--out", tmp_path
    )
    fx, _, cx, _, fy, cy, *_ = yaml.safe_load((tmp_path / "intrinsics.yaml").read_text())[
        "camera_matrix"
    ]["data"]
    assert [fx, fy, cx, cy] == pytest.approx([535.92, 535.92, 342.28, 235.57], rel=0.01)
    assert float(re.search(r"residual: ([\d.]+) px", done.stdout)[1]) < 0.3
    assert Image.open(tmp_path / "intrinsics.jpg").size == (640, 480)
    assert f"fx {fx:.3f}" in floret("calibrate", "show", tmp_path / "intrinsics.yaml").stdout


def test_a_bent_board_too_few_views_and_a_miscounted_board_are_refused(data, tmp_path):
    folder = shutil.copytree(data / "calibration/chessboard", tmp_path / "bent")
    for path in sorted(folder.glob("*.jpg"))[::2]:
        rows = enumerate(np.asarray(Image.open(path)))
        path.chmod(0o644)
        Image.fromarray(
            np.array([np.roll(row, round(6 * np.sin(y / 40)), 0) for y, row in rows])
        ).save(path)
    out = ["--out", tmp_path / "out"]
    assert (
        "flat, stiff board"
        in floret("calibrate", "intrinsics", folder, *BOARD, *out, exit_code=1).stderr
    )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["intrinsics-refused.jpg"]
    one = folder / "left02.jpg"
    assert (
        "only 1 different"
        in floret("calibrate", "intrinsics", one, *BOARD, *out, exit_code=1).stderr
    )
    squares = ["--corners", "10x7", "--square-mm", 25]
    assert (
        "inner corners"
        in floret("calibrate", "intrinsics", one, *squares, *out, exit_code=1).stderr
    )


def test_depth_that_reads_5_percent_long_is_found_against_a_board(data, tmp_path):
    """F30. The picture is real, and the depth is that of the board's published pose."""
    source = data / "calibration/chessboard"
    text = (source / "left_intrinsics.yml").read_text().replace("!!opencv-matrix", "")
    published = yaml.safe_load(text.split("---")[1])
    pose = np.array(published["extrinsic_parameters"]["data"][:6])
    k = np.reshape(published["camera_matrix"]["data"], (3, 3))
    k1, k2, _, _, k3 = published["distortion_coefficients"]["data"]
    seen = (
        np.dstack([*np.meshgrid(range(640), range(480)), np.ones((480, 640))]) @ np.linalg.inv(k).T
    )
    rays = seen.copy()
    for _ in range(10):
        r2 = (rays[..., :2] ** 2).sum(2, keepdims=True)
        rays[..., :2] = seen[..., :2] / (1 + r2 * (k1 + r2 * (k2 + r2 * k3)))
    normal = Rotation.from_rotvec(pose[:3]).apply([0, 0, 1])
    for name in ("color", "depth"):
        (tmp_path / "board" / name).mkdir(parents=True)
    shutil.copy(source / "left01.jpg", tmp_path / "board/color")
    Image.fromarray((1050 * (pose[3:] @ normal) / (rays @ normal)).round().astype("u2")).save(
        tmp_path / "board/depth/left01.png"
    )
    options = ["--set", f"camera.calibration={source / 'left_intrinsics.yml'}", "--out", tmp_path]
    floret("calibrate", "depth", tmp_path / "board", *BOARD, *options)
    assert saved(tmp_path / "depth.yaml")["camera.depth_scale"] == pytest.approx(
        1 / 1.05, abs=0.002
    )
    wrong_board = ["--corners", "9x6", "--square-mm", 30]
    assert (
        "--square-mm"
        in floret(
            "calibrate", "depth", tmp_path / "board", *wrong_board, *options, exit_code=1
        ).stderr
    )


def test_a_wrong_mount_and_clock_are_recovered_and_the_node_takes_the_files(tmp_path):
    rig = [
        "--mount-deg",
        "4,-7,95",
        "--clock-offset-ms",
        85,
        "--bare",
        "--scenario",
        "d435-stop-and-go",
    ]
    floret("simulate", *rig, "--seed", 2004, "--plants", 25, "--out", tmp_path / "bag")
    truth = json.loads((tmp_path / "bag/truth_rig.json").read_text())
    for job in ("mount", "clock"):
        assert "residual" in floret("calibrate", job, tmp_path / "bag", "--out", tmp_path).stdout
        assert "<circle" in (tmp_path / f"{job}.svg").read_text()
    mount, clock = saved(tmp_path / "mount.yaml"), saved(tmp_path / "clock.yaml")
    assert mount["mount.height_m"] == pytest.approx(truth["position_m"][2], abs=0.005)
    turn_deg = [mount[f"mount.{axis}_deg"] for axis in ("roll", "pitch", "yaw")]
    assert turn_deg == pytest.approx(truth["turn_deg"], abs=0.5)
    assert clock["motion.clock_offset_s"] == pytest.approx(truth["clock_offset_s"], abs=0.005)
    assert clock["motion.odometry_scale"] == pytest.approx(truth["odometry_scale"], abs=0.02)
    with running_node(
        "--params-file", tmp_path / "mount.yaml", "--params-file", tmp_path / "clock.yaml"
    ) as tractor:
        assert tractor.arm().success


def test_a_crop_is_no_bare_ground_and_a_steady_drive_shows_no_clock(simulated, tmp_path):
    for job, reason in [("mount", "not bare"), ("clock", "stop and start")]:
        assert reason in floret("calibrate", job, simulated, "--out", tmp_path, exit_code=1).stderr
    assert not list(tmp_path.glob("*.yaml"))


def write_strikes(path, heading_deg=0.0, side_mm=0.0, slip_mm=0.0):
    """Of a cutter 20 mm nearer than its drawing, 8 mm low and 40 ms late."""
    with open(path, "w", newline="") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerows(
            [
                ["Strikes, row 4"],
                ["Speed (km/h)", "Side (mm)", "Ahead (mm)", "Left (mm)", "Above (mm)"],
            ]
        )
        for index, (kmh, y_mm) in enumerate([(k, y) for k in (1, 3) for y in (-220, 0, 220)]):
            turn = np.radians(heading_deg)
            miss_mm = [
                20 + 40 * kmh / 3.6 - turn * y_mm,
                side_mm - turn * 1500 + slip_mm * (index == 3),
                -8,
            ]
            sheet.writerow([kmh, y_mm, *(f"{mm:.1f}".replace(".", ",") for mm in miss_mm)])
    return path


@pytest.mark.parametrize(("heading_deg", "side_mm"), [(0.5, 0), (-0.4, 30)])
def test_a_sheet_of_strikes_gives_the_cutters_offset_heading_and_delay(
    tmp_path, heading_deg, side_mm
):
    sheet = write_strikes(tmp_path / "strikes.csv", heading_deg, side_mm)
    floret("calibrate", "cutter", sheet, "--out", tmp_path)
    found = saved(tmp_path / "cutter.yaml")
    assert found.pop("cutter.heading_deg") == pytest.approx(heading_deg, abs=0.02)
    expected = {
        "distance_m": 1.48,
        "side_offset_m": side_mm / 1e3,
        "height_offset_m": -0.008,
        "delay_s": 0.04,
    }
    assert found == pytest.approx(
        {"format_version": 1} | {f"cutter.{k}": v for k, v in expected.items()}, abs=0.001
    )
    again = ["--params", tmp_path / "cutter.yaml", "--out", tmp_path]
    assert "another --out" in floret("calibrate", "cutter", sheet, *again, exit_code=1).stderr


def test_a_misread_strike_is_named(tmp_path):
    sheet = write_strikes(tmp_path / "strikes.csv", slip_mm=80)
    assert "number 4" in floret("calibrate", "cutter", sheet, "--out", tmp_path, exit_code=1).stderr


def test_the_doctor_passes_a_sound_rig_and_advises_for_the_speed():
    checks = json_lines(
        floret("doctor", "--json", "--set", "mount.height_m=1", "--speed-kmh", 2).stdout
    )
    found = {check["subject"]: (check["verdict"], check["finding"]) for check in checks}
    assert [found[name][0] for name in ("parameters", "runtime", "model", "mount")] == ["ok"] * 4
    assert "3.6 ms" in found["exposure"][1]


@pytest.mark.parametrize(
    ("setting", "subject", "remedy"),
    [
        ("grade.min_diamter_mm=90", "parameters", "did you mean"),
        ("format_version=2", "parameters", "newer Floret"),
        ("detector.model=absent.onnx", "model", "set detector.model"),
        ("detector.device=tensorrt", "GPU", "set detector.device"),
        (f"camera.calibration={ROOT / 'config/d435.yaml'}", "calibration", "give a ROS"),
        ("camera.source=realsense", "camera", "check its cable"),
        ("ORT_DYLIB_PATH", "runtime", "Set ORT_DYLIB_PATH"),
    ],
)
def test_each_failed_line_of_the_doctor_says_what_to_do(setting, subject, remedy):
    options, env = (["--set", setting], None) if "=" in setting else ([], {setting: "absent.so"})
    checks = json_lines(floret("doctor", "--json", *options, exit_code=1, env=env).stdout)
    (failed,) = (check for check in checks if check["verdict"] == "fail")
    assert failed["subject"] == subject and remedy in failed["finding"]
