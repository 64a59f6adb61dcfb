"""Exports models with their makers' tools, and notes the boxes that those tools find.

    python tests/peer_models.py yolo|detr PICTURE DIR

It runs in the training environment. The networks other than DETR and the starter are untrained,
so their boxes mean nothing, but a reader of the same file must find the same ones.
"""

import contextlib
import json
import sys
import warnings
from functools import partialmethod
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from onnxruntime.transformers.float16 import convert_float_to_float16
from PIL import Image
from ultralytics import YOLO
from ultralytics.nn.backends.onnx import ONNXBackend
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import ROOT, YAML

REPOSITORY = Path(__file__).parents[1]
COCO = YAML.load(ROOT / "cfg/datasets/coco.yaml")["names"]
BROCCOLI = 50
WIDE = {"imgsz": [384, 640]}
SMALL = {"imgsz": [192, 320]}
# Each is a layout, a number of classes, and the options of its export.
YOLOS = {
    "v8-1-class-640": ("yolov8", 1, {"imgsz": 640}),
    "v8-2-classes-416": ("yolov8", 2, {"imgsz": 416}),
    "v8-coco-416": ("yolov8", 80, {"imgsz": 416}),
    "v8-any-size": ("yolov8", 1, {"imgsz": 416, "dynamic": True}),
    "v8-half": ("yolov8", 1, SMALL | {"quantize": 16}),
    "v8-nms-coco": ("yolov8", 80, SMALL | {"nms": True}),
    "v8-nms-segment": ("yolov8-seg", 2, SMALL | {"nms": True, "conf": 0.7}),
    "11-3-classes-wide": ("yolo11", 3, WIDE),
    "11-segment": ("yolo11-seg", 2, SMALL),
    "26-end-to-end": ("yolo26", 80, SMALL | {"nms": False}),
    "26-end-to-end-segment": ("yolo26-seg", 1, SMALL | {"nms": False}),
}
REFUSED = {"pose": "yolov8-pose", "oriented": "yolov8-obb", "classifier": "yolov8-cls"}


def untrained(layout, classes):
    path = Path(f"{layout}.yaml").with_stem(f"thin-{layout}")
    YAML.save(
        path,
        yaml_model_load(f"{layout}.yaml") | {"nc": classes, "scales": {"n": [0.33, 0.125, 1024]}},
    )
    torch.manual_seed(0)
    return YOLO(path)


def enliven(network, picture):
    """Fresh weights give one answer everywhere. This makes scores and boxes follow the picture."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # On the straight part of the activation, rounding in the input does not grow.
            torch.nn.init.constant_(layer.weight, 0.5)
            torch.nn.init.constant_(layer.bias, 1.5)
    small = np.array(Image.open(picture).convert("RGB").resize((320, 192)))
    with torch.no_grad():
        network.train()(torch.from_numpy(small).permute(2, 0, 1)[None] / 255)
    network.eval()


def widest_gap(scores):
    """A threshold that a few of the best scores pass, and that none is near."""
    best = np.sort(scores)[::-1][3:12]
    at = np.argmax(best[:-1] - best[1:])
    return float(best[at : at + 2].mean())


def predicted(peer, picture, min_score, options):
    (result,) = peer.predict(picture, conf=min_score, **options)
    # Ultralytics keeps what lies wholly in the padding, as boxes of no area.
    rows = result.boxes.data[result.boxes.xywh[:, 2:].prod(1) > 0].tolist()
    return [[*row[:5], result.names[int(row[5])]] for row in rows]


def yolo_case(model, picture, **options):
    """Floret merges boxes that overlap by half, whatever their classes."""
    options |= {"iou": 0.5, "agnostic_nms": True, "verbose": False, "device": "cpu"}
    peer = YOLO(model)
    scores = np.array([row[4] for row in predicted(peer, picture, 1e-4, options)])
    min_score = 0.4 if "starter" in model else widest_gap(scores)
    found = predicted(peer, picture, min_score, options)
    return {"picture": str(picture), "min_score": min_score, "found": found}


def export_yolo(name, layout, classes, options, picture):
    peer = untrained(layout, classes)
    enliven(peer.model, picture)
    head = peer.model.model[-1]
    for branches in filter(None, (head.cv3, getattr(head, "one2one_cv3", None))):
        for scores in (branch[-1] for branch in branches):
            scores.weight.data -= scores.weight.data.mean(1, keepdim=True)
            scores.weight.data *= 4
            scores.bias.data[:] = -4 if classes == 80 else -1
            if classes == 80:
                scores.bias.data[[0, BROCCOLI]] = -1
    for branches in filter(None, (head.cv2, getattr(head, "one2one_cv2", None))):
        for boxes in (branch[-1] for branch in branches):
            # Boxes of about a cell seldom overlap, so a near tie cannot change which is kept.
            boxes.weight.data *= 0.3
            bins = torch.arange(head.reg_max).repeat(4)
            boxes.bias.data[:] = -1.2 * bins if head.reg_max > 1 else 0.6
    if "seg" in layout:
        # Ultralytics drops a box whose mask is empty, so every mask is made full.
        for branch in [*head.cv4, *getattr(head, "one2one_cv4", [])]:
            branch[-1].bias.data[:] = 3
    peer.model.names = COCO if classes == 80 else {n: f"kind {n}" for n in range(classes)}
    Path(peer.export(format="onnx", simplify=False, opset=17, **options)).rename(f"{name}.onnx")


def without_metadata(model, name):
    stripped = onnx.load(model)
    del stripped.metadata_props[:]
    onnx.save(stripped, name)


def starter_at(precision, size_px, name):
    """Trained weights, in the form of a plain Ultralytics export."""
    model = onnx.load(REPOSITORY / f"models/broccoli-{precision}.onnx")
    del model.graph.output[2]
    for dimension, px in zip(
        model.graph.input[0].type.tensor_type.shape.dim[2:], size_px, strict=True
    ):
        dimension.dim_value = px
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | {"imgsz": str(size_px)})
    onnx.save(model, name)


def yolo_cases(picture):
    cases = {}
    for name, (layout, classes, options) in YOLOS.items():
        export_yolo(name, layout, classes, options, picture)
        only = {"classes": [BROCCOLI]} if classes == 80 else {}
        cases[name] = yolo_case(f"{name}.onnx", picture, imgsz=options["imgsz"], **only)
    without_metadata("v8-coco-416.onnx", "coco-unnamed.onnx")
    cases["coco-unnamed"] = cases["v8-coco-416"]
    without_metadata("v8-nms-coco.onnx", "nms-unnamed.onnx")

    # As an export made on a GPU is: float16 in and out.
    onnx.save(convert_float_to_float16(onnx.load("11-segment.onnx")), "11-all-half.onnx")
    cases["11-all-half"] = yolo_case("11-all-half.onnx", picture)

    for name, size_px in {"starter-square": [416, 416], "starter-wide": [384, 640]}.items():
        starter_at("float", size_px, f"{name}.onnx")
        cases[name] = yolo_case(f"{name}.onnx", picture)
    # int8 makes much of the last bit of a resized pixel, so this picture needs no resizing.
    cv2.imwrite("shrunk.png", cv2.resize(cv2.imread(str(picture)), (448, 256)))
    starter_at("int8", [256, 448], "starter-int8.onnx")
    # Left to itself, the peer's int8 arithmetic overflows on a CPU without VNNI.
    exact = onnxruntime.SessionOptions()
    exact.add_session_config_entry("session.x64quantprecision", "1")
    opening = partialmethod(ONNXBackend.__init__, session_options=exact)
    with patch.object(ONNXBackend, "__init__", opening):
        cases["starter-int8"] = yolo_case("starter-int8.onnx", Path("shrunk.png").resolve())

    for name, layout in REFUSED.items():
        exported = untrained(layout, 1).export(format="onnx", imgsz=64, simplify=False, opset=17)
        Path(exported).rename(f"{name}.onnx")
    return cases | faster_rcnn_cases(picture)


def faster_rcnn_cases(picture):
    shrunk = Path("half-size.png").resolve()
    Image.open(picture).convert("RGB").resize((640, 360)).save(shrunk)
    image = torchvision.transforms.functional.to_tensor(Image.open(shrunk))
    cases = {}
    for name, classes, wanted in [("faster-rcnn", 2, 1), ("faster-rcnn-coco", 91, 56)]:
        torch.manual_seed(0)
        network = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
            weights_backbone=None, num_classes=classes
        )
        enliven(network.backbone, picture)
        network.roi_heads.box_predictor.cls_score.bias.data[[1, wanted]] = 4
        torch.onnx.export(network.eval(), ([image],), f"{name}.onnx", dynamo=False)
        with torch.no_grad():
            (result,) = network([image])
        boxes, scores = (result[key][result["labels"] == wanted] for key in ("boxes", "scores"))
        min_score = widest_gap(scores.numpy())
        rows = torch.column_stack([boxes, scores])[scores > min_score].tolist()
        found = [[*row, "broccoli"] for row in rows]
        cases[name] = {"picture": str(shrunk), "min_score": min_score, "found": found}
    return cases


def detr_cases(picture):
    from transformers import pipeline

    peer = pipeline("object-detection", "facebook/detr-resnet-50", device="cpu")
    torch.onnx.export(
        peer.model,
        (torch.zeros(1, 3, 256, 320), torch.ones(1, 256, 320, dtype=torch.long)),
        "detr.onnx",
        dynamo=False,
        input_names=["pixel_values", "pixel_mask"],
        output_names=["logits", "pred_boxes"],
        dynamic_axes={"pixel_values": {2: "h", 3: "w"}, "pixel_mask": {1: "h", 2: "w"}},
    )
    cases = {}
    # One is enlarged to DETR's size, and one is shrunk to it.
    for name, size_px in {"detr-small": (320, 240), "detr-large": (1920, 1080)}.items():
        path = Path(f"{name}.png").resolve()
        Image.open(picture).resize(size_px).save(path)
        every = peer(str(path), threshold=0.3)
        heads = [one for one in every if one["label"] == "broccoli"]
        found = [[*one["box"].values(), one["score"], "broccoli"] for one in heads]
        cases[name] = {"picture": str(path), "min_score": 0.3, "found": found}
    return cases


if __name__ == "__main__":
    kind, picture, folder = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3])
    with contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        cases = {"yolo": yolo_cases, "detr": detr_cases}[kind](picture)
        Path("cases.json").write_text(json.dumps(cases))
