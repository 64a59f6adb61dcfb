"""Trains the starter detector with Ultralytics' loss. Run it again to resume."""

import argparse
import math
import random
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.ops import crop_mask, xyxy2xywh
from ultralytics.utils.torch_utils import ModelEMA

from network import Network
from tiles import TILE_PX, Tiles

BATCH = 16
WARM_UP_STEPS = 100
CHECKPOINT_STEPS = 100
MASKS_PER_STEP = 64
MASK_GAIN = 10


def draw_batch(tiles: Tiles, rng: random.Random) -> dict[str, Tensor]:
    drawn = [tiles.draw(rng) for _ in range(BATCH)]
    heads = [(index, head) for index, tile in enumerate(drawn) for head in tile.heads]
    boxes = torch.tensor([head.box() for _, head in heads]) / TILE_PX
    masks = torch.from_numpy(np.stack([head.mask for _, head in heads])) / 255
    return {
        "img": torch.from_numpy(np.stack([tile.rgb for tile in drawn])).permute(0, 3, 1, 2) / 255,
        "batch_idx": torch.tensor([index for index, _ in heads]),
        "cls": torch.zeros(len(heads), 1),
        "bboxes": xyxy2xywh(boxes),
        "masks": functional.avg_pool2d(masks, 2),
        "outlined": torch.tensor([head.outlined for _, head in heads]),
    }


def mask_loss(
    raw: dict[str, Tensor], batch: dict[str, Tensor], assigned: Tensor, head_of_anchor: Tensor
) -> Tensor:
    """Sizing reads the rim to a fraction of a cell, so masks are scored at twice their resolution,
    and a little beyond their boxes. Heads that have only a box are left out."""
    image, anchor = assigned.nonzero(as_tuple=True)
    head = (
        torch.searchsorted(batch["batch_idx"], image.contiguous()) + head_of_anchor[image, anchor]
    )
    chosen = batch["outlined"][head].nonzero()[:, 0]
    chosen = chosen[torch.randperm(len(chosen))[:MASKS_PER_STEP]]
    image, anchor, head = image[chosen], anchor[chosen], head[chosen]
    weights = raw["mask_coefficient"][image, :, anchor]
    logits = torch.einsum("nc,nchw->nhw", weights, raw["proto"].contiguous()[image])
    logits = functional.interpolate(logits[None], scale_factor=2, mode="bilinear")[0]
    errors = functional.binary_cross_entropy_with_logits(
        logits, batch["masks"][head], reduction="none"
    )
    centre, size = (batch["bboxes"][head] * logits.shape[-1]).chunk(2, dim=1)
    reach = 0.6 * size + 3
    near: Tensor = crop_mask(
        torch.ones_like(errors), torch.cat([centre - reach, centre + reach], dim=1)
    )
    return ((errors * near).sum((1, 2)) / near.sum((1, 2))).sum() / max(len(head), 1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds broccoli/, backgrounds/")
    parser.add_argument("--simulated", type=Path, required=True, help="holds images/, masks/")
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--rate", type=float, default=1.5e-3, help="peak learning rate")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--bfloat16", action="store_true", help="faster where the CPU has it")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(1)
    tiles = Tiles(args.data, args.simulated)
    model = Network(pretrained=True).train()
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    criterion = v8DetectionLoss(model)
    backbone = list(model.model[0].parameters())
    rest = [p for p in model.model[1:].parameters() if p.requires_grad]
    # The backbone learns slowly, to keep what ImageNet taught it.
    shares = [0.3, 1.0]
    groups = [{"params": backbone}, {"params": rest}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
    average = ModelEMA(model, decay=0.998, tau=500)
    trained_s = 0.0
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        average.ema.load_state_dict(saved["average"])
        average.updates, trained_s = saved["step"], saved["trained_s"]

    started_s, losses = time.monotonic() - trained_s, []
    for step in range(average.updates + 1, args.steps + 1):
        decay = 0.02 + 0.98 * math.cos(step / args.steps * math.pi / 2) ** 2
        for group, share in zip(optimiser.param_groups, shares, strict=True):
            group["lr"] = args.rate * share * decay * min(1, step / WARM_UP_STEPS)
        batch = draw_batch(tiles, random.Random(step))
        with torch.autocast("cpu", enabled=args.bfloat16):
            raw = model(batch["img"])
        raw = {name: part if name == "feats" else part.float() for name, part in raw.items()}
        assignment, detection_loss, _ = criterion.get_assigned_targets_and_loss(raw, batch)
        loss = torch.cat([detection_loss, MASK_GAIN * mask_loss(raw, batch, *assignment[:2])[None]])
        optimiser.zero_grad()
        torch.autograd.backward(loss.sum())
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10, foreach=True)
        optimiser.step()
        average.update(model)
        losses.append(loss.detach().numpy())
        if step % CHECKPOINT_STEPS == 0 or step == args.steps:
            trained_s = time.monotonic() - started_s
            state = {"model": model, "optimiser": optimiser, "average": average.ema}
            saved = {name: part.state_dict() for name, part in state.items()}
            partial = args.checkpoint.with_suffix(".partial")
            torch.save(saved | {"step": step, "trained_s": trained_s}, partial)
            partial.replace(args.checkpoint)
            print(f"step {step}, {trained_s:.0f} s, box/class/dfl/mask loss", np.mean(losses, 0))
            losses.clear()


if __name__ == "__main__":
    main()
