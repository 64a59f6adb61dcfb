"""Labelled pictures, and which of them training may see."""

import random
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Outline = NDArray[np.float32]

# Whole groups are held out, with the backgrounds that were cropped from them.
TEST_PREFIXES = ("grid_x12", "grid_x13", "grid_x14", "grid_x15", "realsense_")


@dataclass(frozen=True)
class Photo:
    rgb: Pixels
    outlines_px: list[Outline]
    boxes_only: bool
    numbered: Pixels | None = None
    """In place of outlines: which head each pixel shows, counting from 1."""


def read_photo(path: Path) -> Photo:
    """A picture and its labels: YOLO boxes, YOLO polygons, or a simulated frame's mask."""
    rgb = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if rgb is None:
        raise SystemExit(f"{path} is not a picture that OpenCV can read; remove or replace it")
    mask = path.parent.parent / "masks" / f"{path.stem}.png"
    if mask.exists():
        numbered = np.asarray(cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE), np.uint8)
        return Photo(np.asarray(rgb, np.uint8), [], False, numbered)
    size_px = np.array(rgb.shape[1::-1], np.float32)
    labels = path.parent.parent / "labels" / f"{path.stem}.txt"
    rows = [line.split()[1:] for line in labels.read_text().splitlines() if line.strip()]
    outlines = [np.array(row, np.float32).reshape(-1, 2) * size_px for row in rows]
    boxes_only = any(len(outline) == 2 for outline in outlines)
    corners = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]], np.float32)
    outlines = [o[0] + corners * o[1] if len(o) == 2 else o for o in outlines]
    return Photo(np.asarray(rgb, np.uint8), outlines, boxes_only)


def training_photos(folder: Path) -> list[Photo]:
    paths = sorted((folder / "images").glob("*"))
    if not paths:
        raise SystemExit(f"no pictures in {folder / 'images'}; check the data folder")
    return [read_photo(path) for path in paths if not path.name.startswith(TEST_PREFIXES)]


def width_px(outline: Outline) -> float:
    return float(np.ptp(outline, axis=0).max())


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
