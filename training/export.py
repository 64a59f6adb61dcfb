"""Exports a checkpoint as the two starter models: float for a GPU, int8 for a CPU."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxslim
import torch
from onnxruntime import quantization

from network import CLASS_NAMES, Network
from photos import Pixels
from tiles import Tiles

# Height and width for the central half of a 16:9 image. The graph takes any multiples of 32.
INPUT_PX = [256, 224]
CALIBRATION_TILES = 256


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterator[Pixels]) -> None:
        self.inputs = (
            {"images": rgb.transpose(2, 0, 1)[None] / np.float32(255)} for rgb in pictures
        )

    def get_next(self) -> object:
        return next(self.inputs, None)


def export_float(checkpoint: Path, path: Path) -> None:
    network = Network(pretrained=False)
    network.load_state_dict(torch.load(checkpoint)["average"])
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, *INPUT_PX),),
        path,
        dynamo=False,
        opset_version=17,
        input_names=["images"],
        output_names=["output0", "output1"],
        dynamic_axes={"images": {2: "height", 3: "width"}},
    )
    model = onnxslim.slim(onnx.load(path))
    # The keys that Ultralytics writes, so that its own tools load the file too.
    metadata = {
        "description": "Floret's starter broccoli detector",
        "license": "AGPL-3.0; see the model card for the terms of its training data",
        "task": "segment",
        "stride": 32,
        "batch": 1,
        "channels": 3,
        "imgsz": INPUT_PX,
        "names": CLASS_NAMES,
    }
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)


def decoding_nodes(model: onnx.ModelProto) -> list[str]:
    """All that follows the last learned layers. There, boxes and scores share one tensor, and
    one 8-bit scale for both would round every score to zero."""
    feeds_a_layer: set[str] = set()
    names = []
    for node in reversed(model.graph.node):
        learned = node.op_type == "Conv" and "dfl" not in node.name
        if learned or feeds_a_layer.intersection(node.output):
            feeds_a_layer.update(node.input)
        else:
            names.append(node.name)
    return names


def quantise(full: Path, small: Path, pictures: Iterator[Pixels]) -> None:
    quantization.quantize_static(
        full,
        small,
        Calibration(pictures),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=decoding_nodes(onnx.load(full)),
        # The mean of each picture's extremes, so that one freak value does not set a scale.
        extra_options={"CalibMovingAverage": True},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for train.py")
    parser.add_argument("--simulated", type=Path, required=True, help="as for train.py")
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the two models")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.out) as staging:
        full, small = Path(staging, "broccoli-float.onnx"), Path(staging, "broccoli-int8.onnx")
        export_float(args.checkpoint, full)
        tiles = Tiles(args.data, args.simulated)
        quantise(full, small, (tiles.draw(random.Random(-n)).rgb for n in range(CALIBRATION_TILES)))
        for path in (full, small):
            path.replace(args.out / path.name)


if __name__ == "__main__":
    main()
