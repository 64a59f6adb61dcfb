"""Trains a detector, exports and quantises it, checks the files, and writes its model card.

If it is interrupted, the same command resumes it.
"""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

import cv2
import torch

import photos
from card import card
from export import PRECISIONS, export
from fit import Recipe, fit
from tool import Scores, scores

CHECKPOINT = "checkpoint.pt"
# Of AP50.
MOST_INT8_LOSS = 0.01


def count(text: str) -> int:
    if not 0 < int(text) <= 10_000_000:
        raise argparse.ArgumentTypeError("it must be from 1 to 10000000")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("it must be above 0")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("pixi run train", description=__doc__)
    add = parser.add_argument
    add("sets", nargs="+", type=Path, metavar="SET", help="YOLO, COCO or CVAT sets to learn from")
    add("--val", type=Path, required=True, metavar="SET", help="other pictures, to score on")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder, or a run to resume")
    add("--start", default="starter", help="starter (default), imagenet, scratch or a weights file")
    add("--steps", type=count, default=2000, help="default: %(default)s")
    add("--batch", type=count, default=16, help="tiles a step; default: %(default)s")
    add("--rate", type=positive, default=1.5e-3, help="peak learning rate; default: %(default)s")
    add("--shares", type=positive, nargs="+", help="how often each set is drawn from")
    add("--teacher", action="store_true", help="also learn DINOv2's features")
    add("--seed", type=int, default=0)
    add("--save-every", type=positive, default=30, metavar="S", help="default: %(default)s seconds")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="CPU cores to use")
    args = parser.parse_args()
    if args.shares and len(args.shares) != len(args.sets):
        parser.error(f"--shares needs a number for each of the {len(args.sets)} sets")
    if not 2 <= args.batch <= 1024:
        parser.error("--batch must be from 2 to 1024")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: PyTorch finds no GPU; use `pixi run train-gpu`")
    out = args.out.resolve()
    for path in [*args.sets, args.val]:
        if out.is_relative_to(path.resolve()):
            parser.error(f"--out is inside the set {path}; choose a folder outside it")
    if Path(args.start).is_file() and Path(args.start).resolve().parent == out:
        parser.error("--out holds the --start file, which would be replaced; choose another")
    results = [path for path in out.glob("*") if path.suffix != ".partial"]
    if out.is_file() or (results and not (out / CHECKPOINT).exists()):
        parser.error(f"{args.out} is not empty, and holds no run to resume; choose another --out")
    return args


def check_sets(sources: list[photos.Source], validation: photos.Source) -> None:
    classes = photos.class_names(sources)
    if not classes:
        raise SystemExit("the training sets have no labelled head; add a set that has")
    if "person" in map(str.lower, classes) and "broccoli" not in map(str.lower, classes):
        raise SystemExit(
            "a model that knows `person` is used for `broccoli` alone; name the heads so"
        )
    if not validation.labels():
        raise SystemExit(f"{validation.path} has no labelled head, so it cannot give a score")
    trained = {photo.digest for source in sources for photo in source.photos}
    if seen := [photo.file.name for photo in validation.photos if photo.digest in trained]:
        raise SystemExit(
            f"{len(seen)} pictures of {validation.path}, such as {seen[0]}, are also for training, "
            "so the score would flatter; use the parts that `floret dataset split` writes"
        )


def warn_of_int8(scored: dict[str, Scores]) -> None:
    loss = scored["float"]["ap50"]["value"] - scored["int8"]["ap50"]["value"]
    if loss > MOST_INT8_LOSS:
        print(f"int8 loses {loss:.3f} of AP50; the float file is the safer", file=sys.stderr)


def train(args: argparse.Namespace, scratch: Path) -> str:
    sources = photos.read_sources(args.sets, args.shares, scratch)
    check_sets(sources, photos.read_source(args.val, scratch / "val", None, room_bytes=0))
    classes = photos.class_names(sources)
    choices = args.start, args.steps, args.batch, args.rate, args.teacher, args.seed
    recipe = Recipe(*choices, classes, photos.digest(sources))
    on_gpu = args.device != "cpu" and torch.cuda.is_available()
    # A GPU waits for tiles, so the cores draw them. On a CPU, the network is nearly all the work.
    workers = min(args.threads - 1, 8) if on_gpu else 0
    torch.set_num_threads(1 if on_gpu else args.threads)
    device = torch.device("cuda" if on_gpu else "cpu")
    network, cost = fit(sources, recipe, args.out / CHECKPOINT, device, workers, args.save_every)

    print("exporting and checking", file=sys.stderr)
    torch.set_num_threads(args.threads)
    staging = scratch / "model"
    staging.mkdir()
    misfits = export(network, sources, classes, min(512, args.steps * args.batch), staging)
    scored = {name: scores(args.val, staging / f"broccoli-{name}.onnx") for name in PRECISIONS}
    warn_of_int8(scored)
    text = card(recipe, sources, cost, misfits, args.val, scored)
    (staging / "README.md").write_text(text)
    for path in staging.iterdir():
        path.replace(args.out / path.name)
    return text


def main() -> None:
    args = parse_arguments()
    cv2.setNumThreads(1)
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", dir=args.out) as scratch:
            print(train(args, Path(scratch)))
    except OSError as error:
        raise SystemExit(f"{error}; mend that, and the same command resumes") from None
    except KeyboardInterrupt:
        raise SystemExit("interrupted; the same command resumes") from None


if __name__ == "__main__":
    main()
