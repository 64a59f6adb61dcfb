"""Exports the benchmarks' unit of time: stock YOLOv8n, untrained, int8, at 256 by 224."""

import argparse
import contextlib
import tempfile
from pathlib import Path

import numpy as np
from ultralytics import YOLO
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import YAML

from export import INPUT_PX, quantise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the ONNX file to write")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        layout = Path(folder, "one-class-yolov8n.yaml")
        YAML.save(layout, yaml_model_load("yolov8n.yaml") | {"nc": 1})
        with contextlib.chdir(folder):
            exported = YOLO(layout).export(format="onnx", imgsz=INPUT_PX, opset=17)
        full = Path(folder, exported)
        noise = np.random.default_rng(0).integers(0, 256, (4, *INPUT_PX, 3), np.uint8)
        quantise(full, out, iter(noise))


if __name__ == "__main__":
    main()
