"""Times Floret beside Ultralytics with ByteTrack and NumPy sizing, in turn, on the same frames.

    pixi run peers [--seed N] [--plants N] [--rounds N]

Everything doubtful favours the peer. Its frames are in memory as BGR already. No trained YOLOv8n is
at hand, and an untrained one finds nothing, which spares it its NMS. The simulator's true boxes are
then handed to its tracker, so its accuracy is that of a perfect detector.
"""

import argparse
import contextlib
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxslim
import torch
from rosbags.highlevel import AnyReader
from ultralytics import YOLO
from ultralytics.engine.results import Boxes
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import LOGGER, YAML

from bags import COLOR, DEPTH, depth_mm, rgb
from peer_gpu import plain_starter

# OpenVINO and NNCF send nothing if they cannot import this.
sys.modules["openvino_telemetry"] = None

ROOT = Path(__file__).parents[1]
BAND = slice(320, 960)
EXPORTS = {
    "PyTorch": None,
    "ONNX": {"format": "onnx"},
    "OpenVINO": {"format": "openvino"},
    "OpenVINO int8": {"format": "openvino", "quantize": 8, "data": "calibration.yaml"},
}


def floret(*arguments):
    command = [os.environ["FLORET"], *map(str, arguments)]
    quiet = os.environ | {"RUST_LOG": "error"}
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, env=quiet).stdout


class Row:
    def __init__(self, bag):
        self.colors, self.depths = [], []
        with AnyReader([bag]) as reader:
            for connection, _, raw in reader.messages():
                message = reader.deserialize(raw, connection.msgtype)
                if connection.topic == COLOR:
                    self.colors.append(np.ascontiguousarray(rgb(message)[..., ::-1]))
                elif connection.topic == DEPTH:
                    self.depths.append(depth_mm(message))
                elif connection.topic.endswith("camera_info"):
                    self.focal_px = message.k[0]
        lines = map(json.loads, (bag / "truth.jsonl").read_text().splitlines())
        self.views = [[head for head in line["heads"] if head["id"] is not None] for line in lines]
        self.boxes = [
            torch.tensor([[*h["box"], 0.9, 0] for h in heads]).reshape(-1, 6)
            for heads in self.views
        ]
        with open(bag / "truth.csv") as file:
            self.truth = {int(head["id"]): head for head in csv.DictReader(file)}


class Peer:
    def __init__(self, model, row, is_cropped, **options):
        self.model, self.row, self.is_cropped, self.options = model, row, is_cropped, options
        self.index, self.frames_ms, self.inference_ms = 0, [], []
        # It is called before the tracker.
        model.add_callback("on_predict_postprocess_end", self.note_boxes)

    def note_boxes(self, predictor):
        (result,) = predictor.results
        if not self.is_cropped:
            result.boxes = Boxes(self.row.boxes[self.index], result.orig_shape)
        self.boxes = result.boxes.data.numpy()[:, :4]

    def drive(self):
        """Each track's views, as a frame, the middle of its box, and a diameter."""
        tracks, left_px = defaultdict(list), BAND.start * self.is_cropped
        for index, (color, depth) in enumerate(zip(self.row.colors, self.row.depths, strict=True)):
            self.index = index
            began = time.perf_counter()
            image = color[:, BAND] if self.is_cropped else color
            (result,) = self.model.track(
                image,
                persist=True,
                tracker="bytetrack.yaml",
                conf=0.4,
                iou=0.5,
                verbose=False,
                **self.options,
            )
            for track in result.boxes.data.numpy() if result.boxes.is_track else []:
                # The tracker's own boxes keep the shape that a head had as it came into view.
                nearest = np.abs(self.boxes - track[:4]).sum(1).argmin()
                (x0, y0, x1, y1), id_ = self.boxes[nearest], track[4]
                x0, x1 = x0 + left_px, x1 + left_px
                patch = depth[max(int(y0), 0) : int(y1) : 4, max(int(x0), 0) : int(x1) : 4]
                if y0 > 4 and y1 < 716 and (read := patch[patch > 0]).size:
                    size_mm = (x1 - x0) * np.median(read) / self.row.focal_px
                    tracks[id_].append((self.index, complex(x0 + x1, y0 + y1) / 2, size_mm))
            self.frames_ms.append(1e3 * (time.perf_counter() - began))
            self.inference_ms.append(result.speed["inference"])
        self.model.predictor.trackers[0].reset()
        return tracks

    def heads(self):
        """The true id of each track, or None, and its diameter."""
        for views in self.drive().values():
            ids = Counter(self.head_at(index, middle) for index, middle, _ in views)
            yield ids.most_common(1)[0][0], statistics.median(mm for *_, mm in views)

    def head_at(self, index, px):
        for head in self.row.views[index]:
            x0, y0, x1, y1 = head["box"]
            if x0 <= px.real <= x1 and y0 <= px.imag <= y1:
                return head["id"]
        return None


def own_heads(row):
    floret("replay", "row", "--params", "row/params.yaml", "--out", "results")
    place = lambda head: complex(float(head["x_m"]), float(head["y_m"]))  # noqa: E731
    with open("results/heads.csv") as file:
        for head in (head for head in csv.DictReader(file) if head["diameter_mm"]):
            near = (id_ for id_, real in row.truth.items() if abs(place(real) - place(head)) < 0.12)
            yield next(near, None), float(head["diameter_mm"])


def accuracy(heads, row):
    found = [(id_, mm) for id_, mm in heads if id_ is not None]
    error_mm = statistics.mean(abs(mm - float(row.truth[id_]["diameter_mm"])) for id_, mm in found)
    count = len(dict(found))
    return f"{count} of {len(row.truth)} | {len(heads) - count} | {error_mm:.1f}"


def make_peers(row):
    YAML.save("one-class-yolov8n.yaml", yaml_model_load("yolov8n.yaml") | {"nc": 1})
    Path("images").mkdir()
    for index, color in enumerate(row.colors[::20]):
        cv2.imwrite(f"images/{index}.jpg", color)
    YAML.save(
        "calibration.yaml",
        {"path": os.getcwd(), "train": "images", "val": "images", "names": ["broccoli"]},
    )
    peers = {}
    for name, options in EXPORTS.items():
        model = YOLO("one-class-yolov8n.yaml")
        if options:
            # With no grey bars to speak of, which is 40% less work than a square.
            model = YOLO(model.export(imgsz=(384, 640), **options), task="detect")
        peers[f"YOLOv8n at 640, {name}"] = Peer(model, row, False, imgsz=(384, 640))
    same = YOLO(plain_starter(Path("starter.onnx"), "int8"), task="segment")
    boxes = YOLO(without_masks("starter.onnx", "boxes.onnx"), task="detect")
    peers["Floret's file and crop"] = Peer(same, row, True)
    return peers | {"the same, with its masks cut out": Peer(boxes, row, True)}


def without_masks(source, path):
    model = onnx.load(source)
    last = next(node for node in model.graph.node if node.output == ["output0"])
    del last.input[2:], model.graph.output[1], model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 5
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {"task": "detect"})
    onnx.save(onnxslim.slim(model), path)
    return path


def compare(seed, plants, rounds):
    floret("simulate", "--seed", seed, "--plants", plants, "--out", "row")
    row = Row(Path("row"))
    with contextlib.redirect_stdout(sys.stderr):
        peers = make_peers(row)
    subprocess.run(
        [sys.executable, ROOT / "training/yardstick.py", "yardstick.onnx"],
        check=True,
        stdout=sys.stderr,
    )
    # This pass also warms each one up.
    scores = {name: accuracy(list(peer.heads()), row) for name, peer in peers.items()}
    own, options = [], ["--params", "row/params.yaml", "--yardstick", "yardstick.onnx", "--json"]
    for _ in range(rounds):
        own.append(json.loads(floret("bench", "row", "--rounds", 1, *options)))
        assert own[-1]["frames"] == len(row.colors), "the row is over 20 s; give fewer --plants"
        for name, peer in peers.items():
            # Ultralytics leaves a core free, which suits every peer but this one.
            torch.set_num_threads(len(os.sched_getaffinity(0)) if "PyTorch" in name else 1)
            peer.drive()

    by_round = lambda times_ms: np.reshape(times_ms, (rounds + 1, -1))[1:].mean(1)  # noqa: E731
    own_ms = lambda name, key="mean_ms": np.median([run["times"][name][key] for run in own])  # noqa: E731
    rates = {
        name: np.median([run["rates"][name]["frames_per_s"] for run in own])
        for name in ("overlapped", "in turn")
    }
    print(
        "| pipeline | frames a second | ms outside inference | Floret's lead: overlapped | in turn "
        "| heads sized | extra | error, mm |"
    )
    print("|" + " --- |" * 8)
    score = accuracy(list(own_heads(row)), row)
    for name, rate in rates.items():
        outside = f"{own_ms('all but inference'):.2f}" * (name == "in turn")
        print(f"| Floret, {name} | {rate:.0f} | {outside} | | | {score} |")
    for name, peer in peers.items():
        rate = 1e3 / np.median(by_round(peer.frames_ms))
        outside_ms = np.median(by_round(peer.frames_ms) - by_round(peer.inference_ms))
        leads = " | ".join(f"{own_rate / rate:.1f}" for own_rate in rates.values())
        print(f"| {name} | {rate:.0f} | {outside_ms:.2f} | {leads} | {scores[name]} |")
    print(
        f"\n{len(row.colors)} frames; bare inference {own_ms('bare inference'):.2f} ms; "
        f"yardstick {own_ms('yardstick', 'p50_ms'):.2f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 3002, "plants": 30, "rounds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    LOGGER.setLevel("ERROR")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        compare(**vars(arguments))
