"""Endless training tiles: crops of photographs, pasted composites and simulated frames."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from photos import Outline, Photo, Pixels, log_uniform, training_photos, width_px

TILE_PX = 224
Box = tuple[float, float, float, float]


@dataclass
class Head:
    mask: Pixels
    """The visible part."""
    outlined: bool = True
    """False if the mask is only a filled box."""

    def box(self) -> Box:
        x, y, w, h = cv2.boundingRect(self.mask)
        return x, y, x + w, y + h


@dataclass
class Tile:
    rgb: Pixels
    heads: list[Head]


def crop(rng: random.Random, photo: Photo, centre_px: Outline, scale: float, shift: float) -> Tile:
    """A turned and flipped view that has `centre_px` within `shift` tile widths of its middle."""
    # A box says nothing about the head's extent at other angles.
    # Simulated frames are turned at random already.
    any_angle = not photo.boxes_only and photo.numbered is None
    degrees = rng.uniform(0, 360) if any_angle else 90 * rng.randrange(4)
    linear = cv2.getRotationMatrix2D((0, 0), degrees, scale)[:, :2]
    linear[0] *= rng.choice([-1, 1]) * log_uniform(rng, 0.88, 1.14)
    target = [TILE_PX * (0.5 + rng.uniform(-shift, shift)) for _ in range(2)]
    offset = target - linear @ centre_px
    # Labels count from pixel corners, OpenCV from pixel centres.
    matrix = np.column_stack([linear, offset + linear @ [0.5, 0.5] - 0.5])
    border = (rng.choice([114, 114, 20]),) * 3
    rgb = cv2.warpAffine(photo.rgb, matrix, (TILE_PX, TILE_PX), borderValue=border)
    heads = []
    if photo.numbered is not None:
        numbers = cv2.warpAffine(photo.numbered, matrix, rgb.shape[:2], flags=cv2.INTER_NEAREST)
        heads = [Head((numbers == n) * np.uint8(255)) for n in range(1, numbers.max() + 1)]
    for outline in photo.outlines_px:
        points = outline @ linear.T + offset
        if (points.max(0) > 0).all() and (points.min(0) < TILE_PX).all():
            inset = 0.5 * np.sign(points.mean(0) - points) - 0.5
            heads.append(Head(filled(points + inset), not photo.boxes_only))
    return Tile(np.asarray(rgb, np.uint8), heads)


def filled(points: NDArray[np.float64]) -> Pixels:
    mask = np.zeros((TILE_PX, TILE_PX), np.uint8)
    cv2.fillPoly(mask, [np.round(points).astype(np.int32)], 255)
    return mask


def around_head(rng: random.Random, photo: Photo, low_px: float, high_px: float) -> Tile:
    outline = rng.choice(photo.outlines_px)
    scale = log_uniform(rng, low_px, high_px) / max(width_px(outline), 40)
    size_px = np.array(photo.rgb.shape[1::-1], np.float32)
    scale = max(scale, 0.8 * TILE_PX / size_px.min())
    # Keep most of the view inside the photograph.
    margin_px = np.minimum(0.45 * TILE_PX / scale, size_px / 2)
    shift_px = np.array([rng.uniform(-0.45, 0.45) for _ in range(2)]) * TILE_PX / scale
    centre_px = np.clip(outline.mean(0) + shift_px, margin_px, size_px - margin_px)
    return crop(rng, photo, centre_px.astype(np.float32), scale, 0.05)


def anywhere(rng: random.Random, photo: Photo, most_zoom: float = 3) -> Tile:
    height, width = photo.rgb.shape[:2]
    view_px = min(height, width) / log_uniform(rng, 1, most_zoom)
    centre = [rng.uniform(view_px / 2, side - view_px / 2) for side in (width, height)]
    return crop(rng, photo, np.array(centre, np.float32), TILE_PX / view_px, 0)


def blob(rng: random.Random, centre_px: Outline, radius_px: float, stretch: float) -> Pixels:
    """A wavy oval, as the outline of a leaf or of a decoy."""
    angle = np.linspace(0, math.tau, 72, endpoint=False)
    waves = sum(rng.uniform(0, 0.3 / k) * np.sin(k * angle + rng.uniform(0, 7)) for k in (3, 5, 9))
    points = (stretch * np.cos(angle) + 1j * np.sin(angle)) * (1 + waves) * radius_px
    points = points * np.exp(1j * rng.uniform(0, math.tau))
    return filled(np.column_stack([points.real, points.imag]) + centre_px)


def paste(rng: random.Random, tile: Tile, rgb: Pixels, mask: Pixels) -> None:
    """Lays `rgb` over the tile, in colours near the tile's so that only texture gives it away."""
    gain = (np.array(cv2.mean(tile.rgb)[:3]) + 8) / (np.array(cv2.mean(rgb, mask)[:3]) + 8)
    gain = gain ** rng.uniform(0.4, 1) * rng.uniform(0.7, 1.25)
    gain *= [rng.uniform(0.92, 1.06), rng.uniform(0.98, 1.08), rng.uniform(0.82, 1.04)]
    shadow = cv2.blur(mask, (rng.randrange(5, 25),) * 2) * np.float32(rng.uniform(0, 0.8) / 255)
    alpha = cv2.blur(mask, (rng.choice([1, 3, 3, 5]),) * 2) * np.float32(1 / 255)
    under = cv2.blendLinear(tile.rgb, np.zeros_like(rgb), 1 - shadow, shadow)
    over = cv2.transform(rgb, np.diag(gain))
    tile.rgb = np.asarray(cv2.blendLinear(under, over, 1 - alpha, alpha), np.uint8)
    for head in tile.heads:
        head.mask = head.mask & ~mask


def photometry(rng: random.Random, rgb: Pixels) -> Pixels:
    """Another camera on another day: colour, tone, focus and noise."""
    saturation = log_uniform(rng, 0.3, 1.8)
    colour = saturation * np.eye(3) + (1 - saturation) * np.array([[0.3, 0.55, 0.15]] * 3)
    balance = np.array([[log_uniform(rng, 0.84, 1.19)] for _ in range(3)])
    exposure = (110 / (np.mean(cv2.mean(rgb)[:3]) + 5)) ** rng.random() * rng.uniform(0.65, 1.35)
    out = cv2.transform(rgb, colour * balance * exposure)
    haze = rng.uniform(0, 0.25) * rng.random()
    tone = np.linspace(0, 1, 256) ** log_uniform(rng, 0.65, 1.5) * (1 - haze) + haze
    out = cv2.LUT(out, (tone * 255).astype(np.uint8))
    focus = rng.random()
    if focus < 0.25:
        out = cv2.GaussianBlur(out, (0, 0), rng.uniform(0.4, 1.2))
    elif focus < 0.35:
        out = cv2.blur(out, (1, rng.choice([3, 5])))
    elif focus < 0.5:
        out = cv2.addWeighted(out, 1.8, cv2.blur(out, (3, 3)), -0.8, 0)
    if rng.random() < 0.3:
        noise = np.random.default_rng(rng.getrandbits(32)).integers(0, 256, out.shape, np.uint8)
        level = rng.uniform(0.01, 0.07)
        out = cv2.addWeighted(out, 1, noise, level, -128 * level)
    if rng.random() < 0.25:
        _, jpeg = cv2.imencode(".jpg", out, [cv2.IMWRITE_JPEG_QUALITY, rng.randrange(40, 95)])
        out = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return np.asarray(out, np.uint8)


class Tiles:
    """Draws tiles from every source, in fixed shares."""

    def __init__(self, data: Path, simulated: Path) -> None:
        def load(*folders: str) -> list[Photo]:
            return [photo for folder in folders for photo in training_photos(data / folder)]

        self.drone = [p for p in load("broccoli/utokyo-uav-2020") if p.outlines_px]
        self.close = load("broccoli/wur-close-range", "broccoli/ghai-samples")
        self.market = load("broccoli/market-heads")
        self.leaves = load("broccoli/brassica-negatives", "backgrounds/wur-broccoli-leaves")
        self.soil = load(
            "backgrounds/carrot-weed", "backgrounds/cwfid", "backgrounds/utokyo-uav-seedlings"
        )
        self.simulated = training_photos(simulated)

    def draw(self, rng: random.Random) -> Tile:
        sources = {
            self.drone_tile: 20,
            self.close_tile: 12,
            self.composite: 30,
            self.market_tile: 2,
            self.negative_tile: 6,
            self.simulated_tile: 40,
        }
        tile = rng.choices(list(sources), list(sources.values()))[0](rng)
        heads = [head for head in tile.heads if min(cv2.boundingRect(head.mask)[2:]) >= 5]
        return Tile(photometry(rng, tile.rgb), heads)

    def drone_tile(self, rng: random.Random) -> Tile:
        return around_head(rng, rng.choice(self.drone), 18, 120)

    def close_tile(self, rng: random.Random) -> Tile:
        return around_head(rng, rng.choice(self.close), 24, 150)

    def market_tile(self, rng: random.Random) -> Tile:
        return around_head(rng, rng.choice(self.market), 70, 190)

    def negative_tile(self, rng: random.Random) -> Tile:
        return anywhere(rng, rng.choice(rng.choice([self.leaves, self.soil])))

    def simulated_tile(self, rng: random.Random) -> Tile:
        return anywhere(rng, rng.choice(self.simulated), 1.5)

    def foliage(self, rng: random.Random) -> Tile:
        pick = rng.random()
        if pick < 0.45:
            return anywhere(rng, rng.choice(self.close), 2.2)
        return self.drone_tile(rng) if pick < 0.75 else anywhere(rng, rng.choice(self.leaves), 2)

    def bare_leaves(self, rng: random.Random, mask: Pixels) -> Pixels:
        """Foliage with no head under `mask`."""
        while True:
            tile = self.foliage(rng)
            if not any((head.mask & mask).any() for head in tile.heads):
                return tile.rgb

    def composite(self, rng: random.Random) -> Tile:
        tile = self.foliage(rng) if rng.random() < 0.92 else self.negative_tile(rng)
        # Decoys are pasted in the same way, so a pasted edge is no sign of a head.
        for _ in range(rng.randrange(3)):
            centre = np.array([rng.uniform(0, TILE_PX) for _ in range(2)], np.float32)
            decoy = blob(rng, centre, log_uniform(rng, 12, 60), 1.1)
            self.cover(rng, tile, decoy)
        for _ in range(rng.randrange(1, 3)):
            self.add_head(rng, tile)
        return tile

    def add_head(self, rng: random.Random, tile: Tile) -> None:
        from_market = rng.random() < 0.65
        photo = rng.choice(self.market if from_market else self.drone)
        outline = max(rng.sample(photo.outlines_px * 2, 2), key=cv2.contourArea)
        size_px = log_uniform(rng, 22, 160 if from_market else 60)
        single = Photo(photo.rgb, [outline], boxes_only=False)
        head = crop(rng, single, outline.mean(0), size_px / width_px(outline), 0.45)
        mask = head.heads[0].mask
        # Heads in the field are smoother and flatter than those on a market stall.
        soft = cv2.GaussianBlur(head.rgb, (0, 0), rng.uniform(0.3, 0.85))
        contrast = rng.uniform(0.5 if from_market else 0.8, 1.1)
        level = np.array(cv2.mean(soft, mask)[:3]) * (1 - contrast)
        flat = cv2.transform(soft, np.column_stack([np.eye(3) * contrast, level]))
        if self.cover(rng, tile, mask, np.asarray(flat, np.uint8)):
            tile.heads.append(Head(mask))
            x, y, w, h = cv2.boundingRect(mask)
            for _ in range(rng.randrange(4)):
                radius_px, angle = size_px * rng.uniform(0.3, 0.8), rng.uniform(0, math.tau)
                reach_px = radius_px + size_px * rng.uniform(0.1, 0.55)
                dx, dy = reach_px * math.cos(angle), reach_px * math.sin(angle)
                centre = np.array([x + w / 2 + dx, y + h / 2 + dy], np.float32)
                self.cover(rng, tile, blob(rng, centre, radius_px, rng.uniform(1, 1.6)))

    def cover(
        self, rng: random.Random, tile: Tile, mask: Pixels, rgb: Pixels | None = None
    ) -> bool:
        """Pastes `rgb`, or else leaves, unless that would bury a head."""
        earlier = (head.mask for head in tile.heads)
        if any(np.count_nonzero(m & ~mask) < 0.55 * np.count_nonzero(m) for m in earlier):
            return False
        paste(rng, tile, self.bare_leaves(rng, mask) if rgb is None else rgb, mask)
        return True
