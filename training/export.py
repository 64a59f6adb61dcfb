"""Writes a trained network as ONNX in three precisions, and checks them against it."""

import logging
import random
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxslim
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization
from safetensors.torch import save_file
from torch import Tensor, nn
from torchvision.ops import roi_align

import tiles
from network import FORMAT_VERSION, PROTOTYPES, Network
from photos import Pixels, Source, has_outlines
from streamline import streamline
from tiles import Tile

# Height and width for the central half of a 16:9 image. The graph takes any multiples of 32.
INPUT_PX = [256, 224]
PRECISIONS = ("float", "half", "int8")
APPEARANCE_CHANNELS = 48
CHECKED_TILES = 16
STRIP_TILES = 16
# How far the float file's boxes, in pixels, and scores may lie from PyTorch's.
TOLERANCES = (0.1, 0.001)


def as_images(drawn: list[Tile]) -> Tensor:
    return torch.from_numpy(np.stack([tile.rgb for tile in drawn])).permute(0, 3, 1, 2) / 255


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

    def __init__(self, network: Network, drawn: list[Tile], with_masks: bool) -> None:
        super().__init__()
        self.network, self.with_masks = network.eval(), with_masks
        means = torch.cat([self.head_means(drawn[at : at + 32]) for at in range(0, len(drawn), 32)])
        variances, axes = torch.linalg.eigh(means.T.cov().nan_to_num())
        variances = variances.clamp(min=1e-6 * variances.max().item() + 1e-12)
        weights = (axes / variances.sqrt())[:, -APPEARANCE_CHANNELS:].T
        self.whiten = nn.Conv2d(weights.shape[1], APPEARANCE_CHANNELS, 1)
        state = {"weight": weights[..., None, None], "bias": -weights @ means.mean(0).nan_to_num()}
        self.whiten.load_state_dict(state)

    @torch.no_grad()
    def head_means(self, drawn: list[Tile]) -> Tensor:
        features = self.network(as_images(drawn))[2]
        boxes = [torch.tensor([h.box() for h in t.heads]).reshape(-1, 4).float() for t in drawn]
        pooled: Tensor = roi_align(features, boxes, 2, spatial_scale=1 / 16, aligned=True)
        return pooled.permute(0, 2, 3, 1).flatten(0, 2)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        candidates, prototypes, features = self.network(images)
        # Masks that nothing taught would give wrong sizes, where a box alone gives fair ones.
        if not self.with_masks:
            return candidates[:, :-PROTOTYPES], self.whiten(features)
        return candidates, prototypes, self.whiten(features)


def export_float(exported: Exported, classes: list[str], path: Path) -> None:
    # Tracing warns of each shape that it reads, though the graph keeps them free.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            exported,
            (torch.zeros(1, 3, *INPUT_PX),),
            path,
            dynamo=False,
            opset_version=17,
            input_names=["images"],
            output_names=["output0", *["output1"] * exported.with_masks, "appearance"],
            dynamic_axes={"images": {2: "height", 3: "width"}},
        )
    model = onnxslim.slim(onnx.load(path))
    # The keys that Ultralytics writes, so that its own tools load the file too.
    metadata = {
        "description": "A broccoli detector trained with Floret",
        "license": "AGPL-3.0; see the model card for the terms of its training data",
        "task": "segment" if exported.with_masks else "detect",
        "stride": 32,
        "batch": 1,
        "channels": 3,
        "imgsz": INPUT_PX,
        "names": dict(enumerate(classes)),
    }
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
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
    # It advises a simplification that the file has had already.
    logging.getLogger().setLevel(logging.ERROR)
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


def strips(drawn: list[Tile]) -> Iterator[Pixels]:
    """Most single tiles have no head of a given size, so the mean of their highest scores on that
    grid is low, and int8 would clip every score to it. A strip of many has one."""
    for at in range(0, len(drawn), STRIP_TILES):
        yield np.vstack([tile.rgb for tile in drawn[at : at + STRIP_TILES]])


def halve(full: Path, half: Path) -> None:
    """The layers run in float16. Decoding does not, or boxes would move in steps of a pixel."""
    model = onnx.load(full)
    graph, decoding = model.graph, set(decoding_nodes(model))
    layers = [node for node in graph.node if node.name not in decoding]
    weights = {name for node in layers if node.op_type == "Conv" for name in node.input[1:]}
    for tensor in graph.initializer:
        if tensor.name in weights:
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    made = {name for node in layers for name in node.output} | {"images"}
    read = {name for node in graph.node if node.name in decoding for name in node.input}
    read |= {output.name for output in graph.output}
    nodes = [helper.make_node("Cast", ["images"], ["images_half"], to=TensorProto.FLOAT16)]
    for node in graph.node:
        nodes.append(node)
        if node.name not in decoding:
            casts = [name for name in node.output if name in read]
            for names in (node.input, node.output):
                names[:] = [f"{name}_half" if name in made else name for name in names]
            nodes += [
                helper.make_node("Cast", [f"{n}_half"], [n], to=TensorProto.FLOAT) for n in casts
            ]
    outlets = list(graph.input), list(graph.output)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, *outlets, list(graph.initializer)))
    onnx.save(model, half)


@torch.no_grad()
def misfit(exported: Exported, path: Path, drawn: list[Tile], classes: int) -> tuple[float, float]:
    """The largest difference from PyTorch in each tile's best box, in pixels, and in any score."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # As Floret runs it.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    boxes_px, scores = [], []
    for image in as_images(drawn).contiguous()[:, None]:
        wanted = exported(image)[0][0].numpy()
        errors = abs(session.run(["output0"], {"images": image.numpy()})[0][0] - wanted)
        boxes_px.append(errors[:4, wanted[4 : 4 + classes].max(0).argmax()].max())
        scores.append(errors[4 : 4 + classes].max())
    return float(np.max(boxes_px)), float(np.max(scores))


def export(
    network: Network, sources: list[Source], classes: list[str], tile_count: int, folder: Path
) -> dict[str, tuple[float, float]]:
    """Writes the files into `folder`, and returns each precision's misfit."""
    rng = random.Random("export")
    drawn = [tiles.draw(rng, sources) for _ in range(tile_count)]
    exported = Exported(network, drawn, has_outlines(sources)).eval()
    paths = {precision: folder / f"broccoli-{precision}.onnx" for precision in PRECISIONS}
    export_float(exported, classes, paths["float"])
    halve(paths["float"], paths["half"])
    quantise(paths["float"], paths["int8"], strips(drawn[: tile_count // 2]))
    streamline(paths["int8"])
    state = network.state_dict().items()
    # Kernels are nearly all of the file, and lose nothing that further training would notice.
    small = {name: (part.half() if part.dim() == 4 else part).contiguous() for name, part in state}
    save_file(small, folder / "broccoli.safetensors", {"format_version": FORMAT_VERSION})
    checked = drawn[-CHECKED_TILES:]
    misfits = {name: misfit(exported, path, checked, len(classes)) for name, path in paths.items()}
    if not np.less_equal(misfits["float"], TOLERANCES).all():
        raise SystemExit(
            "the export differs from the network by {:.3g} px and {:.3g} in score, so it was not "
            "kept; use the versions that pixi.toml pins".format(*misfits["float"])
        )
    return misfits
