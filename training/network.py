"""The starter network: YOLOv8's neck and segment head on an ImageNet-pretrained backbone.

A few dozen close-range photographs cannot teach a backbone what texture is, so it starts from
MobileNetV4. ReLU replaces SiLU because ONNX Runtime folds it into an int8 convolution.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.cfg import get_cfg
from ultralytics.nn.modules import SPPF, C2f, Conv, Detect, Segment

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
PROTOTYPES = 8
FORMAT_VERSION = "1"
STARTER = Path(__file__).parents[1] / "models/broccoli.safetensors"


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Backbone(nn.Module):
    """RGB in 0..1 to feature maps at strides 4, 8, 16 and 32."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        source: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        self.stem = nn.Sequential(source.conv_stem, source.bn1)
        # The fifth stage only widens the features for the classifier.
        self.stages = source.blocks[:4]

    def forward(self, images: Tensor) -> list[Tensor]:
        # No ImageNet normalisation: the stem's batch norm absorbs it within a few steps.
        # Depthwise convolutions train several times slower in bfloat16 on a CPU.
        with torch.autocast("cpu", enabled=False):
            features = [self.stem(images)]
            for stage in self.stages:
                features.append(stage(features[-1]))
        return features[1:]


class Neck(nn.Module):
    """YOLOv8's path aggregation. The mask prototypes also see stride 4, for a sharp rim."""

    def __init__(self) -> None:
        super().__init__()
        self.pool = SPPF(128, 128)
        self.up16, self.up8 = C2f(128 + 96, 96), C2f(96 + 64, 64)
        self.shrink8, self.down16 = Conv(64, 64, 3, 2), C2f(64 + 96, 96)
        self.shrink16, self.down32 = Conv(96, 96, 3, 2), C2f(96 + 128, 128)
        self.context = Conv(64, 32, 1)
        self.prototypes = nn.Sequential(
            Conv(32 + 32, 16, 1), Conv(16, 16, 3), Conv(16, 16, 3), nn.Conv2d(16, PROTOTYPES, 1)
        )

    def forward(self, features: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        stride4, stride8, stride16, stride32 = features
        pooled = self.pool(stride32)
        middle = self.up16(torch.cat([doubled(pooled), stride16], 1))
        out8 = self.up8(torch.cat([doubled(middle), stride8], 1))
        out16 = self.down16(torch.cat([self.shrink8(out8), middle], 1))
        out32 = self.down32(torch.cat([self.shrink16(out16), pooled], 1))
        fine = torch.cat([doubled(self.context(out8)), stride4], 1)
        return [out8, out16, out32], self.prototypes(fine)


class Network(nn.Module):
    """In training, what Ultralytics' loss takes. Otherwise, the two outputs of its exports,
    and the backbone's features at stride 16, which tell one head from another."""

    def __init__(self, class_count: int, pretrained: bool) -> None:
        super().__init__()
        Conv.default_act = nn.ReLU()
        Detect.legacy = True  # YOLOv8's head, not YOLO11's
        head = Segment(class_count, PROTOTYPES, ch=(64, 96, 128))
        del head.proto
        head.stride = torch.tensor([8.0, 16.0, 32.0])
        head.bias_init()
        head.export = head.dynamic = True
        # Ultralytics' loss looks for these two attributes.
        self.model = nn.ModuleList([Backbone(pretrained), Neck(), head])
        self.args = get_cfg()

    def forward(self, images: Tensor) -> Any:
        backbone, neck, head = self.model
        plain = backbone(images)
        features, prototypes = neck(plain)
        candidates: Any = Detect.forward(head, features)
        if self.training:
            return candidates | {"proto": prototypes, "plain": plain}
        return candidates, prototypes, plain[2]


def starting_network(start: str, class_count: int) -> Network:
    """`start` is `starter`, `imagenet`, `scratch`, or a file of weights from an earlier run."""
    network = Network(class_count, pretrained=start == "imagenet")
    if start not in ("imagenet", "scratch"):
        path = STARTER if start == "starter" else Path(start)
        try:
            file: Any = safe_open(path, "pt")
        except (OSError, SafetensorError) as error:
            raise SystemExit(
                f"{path}: {error}; --start takes starter, imagenet, scratch, or the "
                "broccoli.safetensors of an earlier run"
            ) from None
        if (version := (file.metadata() or {}).get("format_version", "1")) != FORMAT_VERSION:
            raise SystemExit(f"{path} has format version {version}; use a newer Floret")
        own, saved = network.state_dict(), load_file(path)
        if saved.keys() != own.keys():
            raise SystemExit(f"{path} is of another network; give a broccoli.safetensors")
        # With another number of classes, the last layers start afresh.
        network.load_state_dict(own | {k: v for k, v in saved.items() if v.shape == own[k].shape})
    return network
