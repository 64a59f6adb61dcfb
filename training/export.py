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
from torch import Tensor, nn
from torchvision.ops import roi_align

from network import CLASS_NAMES, Network
from photos import Pixels
from tiles import Tiles

# Height and width for the central half of a 16:9 image. The graph takes any multiples of 32.
INPUT_PX = [256, 224]
CALIBRATION_TILES = 256
WHITENING_TILES = 600
APPEARANCE_CHANNELS = 48


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pictures: Iterator[Pixels]) -> None:
        self.inputs = (
            {"images": rgb.transpose(2, 0, 1)[None] / np.float32(255)} for rgb in pictures
        )

    def get_next(self) -> object:
        return next(self.inputs, None)


class Exported(nn.Module):
    """The network, with its features whitened over heads. What all heads share then cancels, and
    the cosine between two heads' features measures what they do not."""

    def __init__(self, network: Network, tiles: Tiles) -> None:
        super().__init__()
        self.network = network.eval()
        means = torch.cat([self.head_means(tiles, seed) for seed in range(WHITENING_TILES)])
        variances, axes = torch.linalg.eigh(means.T.cov())
        weights = (axes / variances.sqrt())[:, -APPEARANCE_CHANNELS:].T
        self.whiten = nn.Conv2d(weights.shape[1], APPEARANCE_CHANNELS, 1)
        state = {"weight": weights[..., None, None], "bias": -weights @ means.mean(0)}
        self.whiten.load_state_dict(state)

    @torch.no_grad()
    def head_means(self, tiles: Tiles, seed: int) -> Tensor:
        tile = tiles.draw(random.Random(-seed))
        features = self.network(torch.from_numpy(tile.rgb).permute(2, 0, 1)[None] / 255)[2]
        boxes = torch.tensor([head.box() for head in tile.heads]).reshape(-1, 4).float()
        pooled: Tensor = roi_align(features, [boxes], 2, spatial_scale=1 / 16, aligned=True)
        return pooled.permute(0, 2, 3, 1).flatten(0, 2)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        candidates, prototypes, features = self.network(images)
        return candidates, prototypes, self.whiten(features)


def export_float(checkpoint: Path, tiles: Tiles, path: Path) -> None:
    network = Network(pretrained=False)
    network.load_state_dict(torch.load(checkpoint)["average"])
    torch.onnx.export(
        Exported(network, tiles).eval(),
        (torch.zeros(1, 3, *INPUT_PX),),
        path,
        dynamo=False,
        opset_version=17,
        input_names=["images"],
        output_names=["output0", "output1", "appearance"],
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
        tiles = Tiles(args.data, args.simulated)
        export_float(args.checkpoint, tiles, full)
        quantise(full, small, (tiles.draw(random.Random(-n)).rgb for n in range(CALIBRATION_TILES)))
        for path in (full, small):
            path.replace(args.out / path.name)


if __name__ == "__main__":
    main()
