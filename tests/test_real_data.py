"""Real photographs that the model never saw, real depth, and real weighed produce.

`pytest -s` prints the figures that the docs quote.
"""

import contextlib
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.ensemble import BaggingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from programs import floret, json_lines, table


def labelled_boxes(image):
    """Corners in pixels, from YOLO boxes or polygons."""
    size_px = np.array(Image.open(image).size)
    for line in (image.parents[1] / "labels" / f"{image.stem}.txt").read_text().splitlines():
        points = np.array(line.split()[1:], float).reshape(-1, 2) * size_px
        if len(points) == 2:
            points = points[0] + np.outer([-0.5, 0.5], points[1])
        yield np.concatenate([points.min(0), points.max(0)])


def detect(paths, *options):
    done = floret("detect", *paths, "--json", "--set", "roi.width_fraction=1", *options)
    return [line["detections"] for line in json_lines(done.stdout)]


def ap50(labels, name):
    """By pycocotools. `labels` maps each picture to its boxes."""

    def entry(image_id, box):
        x0, y0, x1, y1 = map(float, box)
        area = (x1 - x0) * (y1 - y0)
        return {
            "image_id": image_id,
            "category_id": 1,
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "area": area,
        }

    real = [entry(i, box) for i, boxes in enumerate(labels.values()) for box in boxes]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": i} for i in range(len(labels))],
        "categories": [{"id": 1}],
        "annotations": [a | {"id": i, "iscrowd": 0} for i, a in enumerate(real, 1)],
    }
    per_image = enumerate(detect(labels, "--set", "detector.min_score=0.001"))
    found = [entry(i, d["box"]) | {"score": d["score"]} for i, ds in per_image for d in ds]
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        scores = COCOeval(truth, truth.loadRes(found), "bbox")
        scores.evaluate()
        scores.accumulate()
        scores.summarize()
    print(f"\n{name}: AP50 {scores.stats[1]:.3f} on {len(labels)} pictures, {len(real)} heads")
    return scores.stats[1]


def test_the_drone_block_that_was_left_out(data, tmp_path):
    # At 2.5 mm a pixel, a tile is 0.8 m square: what a D435 sees down the row from 1 m.
    side_px, labels = 320, {}
    for image in sorted((data / "broccoli/utokyo-uav-2020/images").glob("grid_x1[2-5]_*")):
        boxes, picture = list(labelled_boxes(image)), Image.open(image)
        for corner in np.ndindex(4, 4):
            x_px, y_px = side_px * np.array(corner)
            path = tmp_path / f"{image.stem}_{x_px}_{y_px}.png"
            picture.crop((x_px, y_px, x_px + side_px, y_px + side_px)).save(path, compress_level=1)
            clipped = ((box - [x_px, y_px] * 2).clip(0, side_px) for box in boxes)
            labels[path] = [box for box in clipped if min(box[2:] - box[:2]) >= 5]
    assert ap50(labels, "drone, columns 12 to 15") >= 0.90


def test_the_close_range_group_that_was_left_out(data):
    images = sorted((data / "broccoli/wur-close-range/images").glob("realsense_*"))
    assert ap50({image: list(labelled_boxes(image)) for image in images}, "close range") >= 0.75


def measured(folder):
    """Each labelled object, with what `floret measure` makes of its box."""
    rows = table(folder / "truth.csv")
    for color in sorted((folder / "color").iterdir()):
        objects = [row for row in rows if row["frame"] == color.stem]
        boxes = [f"--box={row['x0']},{row['y0']},{row['x1']},{row['y1']}" for row in objects]
        files = ["--depth", folder / f"depth/{color.stem}.png", "--camera", folder / "camera.json"]
        done = floret("measure", "--color", color, *files, *boxes, "--json")
        yield from zip(objects, json_lines(done.stdout), strict=True)


def test_apples_in_real_depth(data):
    results = list(measured(data / "rgbd/apples-azure-kinect"))
    sized = [(row, line) for row, line in results if line["diameter_mm"]]
    real_mm = np.array([float(row["diameter_mm"]) for row, _ in sized])
    read_mm = np.array([line["diameter_mm"] for _, line in sized])
    is_sphere = np.array([row["class"] == "sphere" for row, _ in sized])
    scale = np.mean(real_mm[is_sphere] / read_mm[is_sphere])
    error_mm, corrected_mm = np.abs(read_mm - real_mm), np.abs(scale * read_mm - real_mm)
    print(f"\nsized {len(sized)} of {len(results)}; mean error {error_mm.mean():.1f} mm,", end=" ")
    print(
        f"bias {np.mean(read_mm - real_mm):+.1f} mm; scaled by the spheres' {scale:.3f},", end=" "
    )
    print(f"the apples' is {corrected_mm[~is_sphere].mean():.1f} mm")
    assert len(sized) >= 0.9 * len(results)
    # These guard against getting worse. docs/figures.md says why the first is not lower.
    assert error_mm.mean() < 9 and corrected_mm[~is_sphere].mean() < 6


def test_cans_and_a_bowl_get_a_size_or_a_reason(data):
    lines = [line for _, line in measured(data / "rgbd/ycb-round-objects")]
    assert len(lines) == 4
    assert all((line["diameter_mm"] is None) == ("reason" in line) for line in lines)


def peer_error_percent(regressor, diameter_mm, mass_g):
    """scikit-learn's error with the same folds and the same standardised logarithms."""
    x, y, errors = np.log(diameter_mm)[:, None], np.log(mass_g), []
    for fold in range(10):
        held = np.arange(len(y)) % 10 == fold
        z = (x - x[~held].mean()) / x[~held].std()
        mean, sd = y[~held].mean(), y[~held].std()
        predicted = regressor.fit(z[~held], (y[~held] - mean) / sd).predict(z[held])
        errors.extend(abs(np.exp(predicted * sd + mean) / mass_g[held] - 1))
    return 100 * np.mean(errors)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "name", ["broccoli-utokyo-diameter-mass", "clementine", "lettuce", "potato", "tomato-cherry"]
)
def test_mass_errors_are_within_a_tenth_of_scikit_learns(data, tmp_path, name):
    path = data / f"mass/{name}.csv"
    printed = floret("mass", "fit", path, "--out", tmp_path).stdout
    ours = {
        family: float(percent) for family, percent in re.findall(r"  (\S.*?) +([\d.]+) %", printed)
    }
    columns = ["diameter_max_mm", "diameter_min_mm"] if "broccoli" in name else ["diameter_mm"]
    rows = [
        (np.mean([float(row[c]) for c in columns]), float(row["mass_g"])) for row in table(path)
    ]
    diameter_mm, mass_g = np.array(sorted(rows, key=lambda row: row[0])).T
    tree = DecisionTreeRegressor(min_samples_leaf=int(np.clip(0.9 * len(rows) // 12, 2, 8)))
    peers = {
        "power law": LinearRegression(),
        "support-vector regression": SVR(gamma=0.5),
        "bagged trees": BaggingRegressor(tree, n_estimators=30, random_state=0),
        "Gaussian process": GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel()),
    }
    theirs = {
        family: peer_error_percent(peer, diameter_mm, mass_g) for family, peer in peers.items()
    }
    print(f"\n{name}:", ", ".join(f"{f} {ours[f]:.1f} ({theirs[f]:.1f})" for f in peers))
    assert ours == pytest.approx(theirs, rel=0.1)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("broccoli-swiss-harvest-mass", "diameter_mm"),
        ("broccoli-utokyo-2022-diameters", "diameter_mm"),
    ],
)
def test_a_table_that_lacks_a_needed_column_is_refused(data, tmp_path, name, hint):
    done = floret("mass", "fit", data / f"mass/{name}.csv", "--out", tmp_path, exit_code=1)
    assert hint in done.stderr and name in done.stderr


def test_tracking_metrics_equal_trackevals(data):
    names = ["TUD-Campus", "TUD-Stadtmitte"]
    files = [data / "mot" / name / file for name in names for file in ("test.txt", "gt.txt")]
    lines = json_lines(floret("eval", "tracking", *files, "--json").stdout)
    expected = json.loads((data / "mot/expected.json").read_text())
    for line, name in zip(lines, [*names, "COMBINED"], strict=True):
        for metric in ("HOTA", "DetA", "AssA", "LocA", "MOTA", "IDF1", "IDSW"):
            assert line[metric] == pytest.approx(expected[name][metric], abs=2e-6), (name, metric)
