"""Times Ultralytics on the GPU, on the frames that `gpu_check --save DIR` wrote.

    python tests/peer_gpu.py DIR

Each time is from a frame in main memory to its boxes, and masks if any, in main memory.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxslim
import torch
from ultralytics import YOLO

MODELS = Path(__file__).parents[1] / "models"
PASSES = 5


def report(name, peer, frames, **options):
    times_ms, heads = [], 0
    for frame in frames * (1 + PASSES):
        started = time.perf_counter()
        (result,) = peer.predict(frame, device=0, verbose=False, conf=0.4, iou=0.5, **options)
        heads += len(result.cpu().boxes)
        times_ms.append(1e3 * (time.perf_counter() - started))
    median_ms, p99_ms = np.percentile(times_ms[len(frames) :], [50, 99])
    print(f"| {name} | {heads // (1 + PASSES)} | {median_ms:.2f} | {p99_ms:.2f} |")


def plain_starter(path, precision="half"):
    """Without the output that Ultralytics does not know, and with the size that Floret uses."""
    model = onnx.load(MODELS / f"broccoli-{precision}.onnx")
    del model.graph.output[2]
    *_, height, width = model.graph.input[0].type.tensor_type.shape.dim
    height.dim_value, width.dim_value = 256, 224
    onnx.save(onnxslim.slim(model), path)
    return path


def main():
    frames = [cv2.imread(str(path)) for path in sorted(Path(sys.argv[1]).glob("*.ppm"))]
    bands = [np.ascontiguousarray(frame[:, 320:960]) for frame in frames]
    print(f"| Ultralytics on {torch.cuda.get_device_name()} | heads | median, ms | p99, ms |")
    print("| --- | --- | --- | --- |")
    # No trained weights are at hand. These find nothing, which spares the peer its NMS.
    report("YOLOv8n, PyTorch, half, 640", YOLO("yolov8n.yaml"), frames, quantize=16)
    with tempfile.TemporaryDirectory() as folder:
        same = YOLO(plain_starter(Path(folder, "starter.onnx")), task="segment")
        report("Floret's half file and crop", same, bands)
        providers = same.predictor.model.session.get_providers()
        assert providers[0] == "CUDAExecutionProvider", "the peer fell back to the CPU"


if __name__ == "__main__":
    main()
