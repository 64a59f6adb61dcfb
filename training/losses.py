"""What is added to Ultralytics' detection loss: masks, and a teacher's features."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils.ops import crop_mask

from network import doubled

MASKS_PER_TILE = 4
TEACHER = "facebook/dinov2-small"
# The teacher costs more than the whole network, so it sees only one tile in this many.
TILES_PER_LESSON = 4


def mask_loss(
    raw: dict[str, Tensor], batch: dict[str, Tensor], assigned: Tensor, head_of_anchor: Tensor
) -> Tensor:
    """Sizing reads the rim to a fraction of a cell, so masks are scored at twice their resolution,
    and a little beyond their boxes. Heads that have only a box are left out."""
    # For a batch with no head, Ultralytics gives these as floats.
    head_of_anchor = head_of_anchor.long()
    image, anchor = assigned.nonzero(as_tuple=True)
    head = (
        torch.searchsorted(batch["batch_idx"], image.contiguous()) + head_of_anchor[image, anchor]
    )
    chosen = batch["outlined"][head].nonzero()[:, 0]
    chosen = chosen[torch.randperm(len(chosen))[: MASKS_PER_TILE * len(assigned)]]
    if len(chosen) == 0:
        return raw["proto"].new_zeros(())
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
    return ((errors * near).sum((1, 2)) / near.sum((1, 2))).mean()


class Lesson(nn.Module):
    """Asks the backbone to predict DINOv2's features, so that it keeps seeing more than the few
    labelled scenes need. It is not part of the exported model."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        from transformers import AutoModel  # Slow to import, and seldom needed.

        teacher: Any = AutoModel.from_pretrained(TEACHER)
        # As a method, the teacher stays out of the checkpoint and the optimiser.
        self.teach = teacher.eval().to(device).forward
        self.guess = nn.Sequential(nn.Conv2d(96 + 128, 512, 1), nn.GELU(), nn.Conv2d(512, 384, 1))
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=device)[:, None, None]
        self.deviation = torch.tensor([0.229, 0.224, 0.225], device=device)[:, None, None]

    def forward(self, images: Tensor, features: list[Tensor]) -> Tensor:
        images, *features = (part[::TILES_PER_LESSON] for part in (images, *features))
        guess = self.guess(torch.cat([features[2], doubled(features[3])], 1)).flatten(2).mT
        with torch.no_grad():
            # Its patches are 14 px, and the backbone's cells 16.
            shrunk = functional.interpolate(images, scale_factor=14 / 16, mode="bilinear")
            wanted = self.teach((shrunk - self.mean) / self.deviation).last_hidden_state[:, 1:]
        return 1 - functional.cosine_similarity(guess.float(), wanted.float(), dim=2).mean()
