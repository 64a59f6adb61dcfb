"""Makes the starter model: `choose` compares recipes on the validation groups, and `folds` trains
the chosen one without any test group, then fine-tunes it three times, each without one of them."""

import contextlib
import io
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from groups import Workspace, parser_with_workspace
from tool import ON_CPU, figure, floret, scores, table

# Each close-range group, and the negatives that are left out with it. Those cropped from a
# group's own frames must be among them. The first fold is the one that is shipped.
FOLDS = {
    "realsense": ["realsense-leaves", "cwfid"],
    "ensenso": ["cauliflower"],
    "ghai": ["ghai-cabbage", "carrot-weed"],
}
VALIDATION_NEGATIVES = ["harvester-leaves", "market-cabbage"]
SHARES = {
    "drone": 18,
    "close": 12,
    "market": 2,
    "leaves": 4,
    "soil": 2,
    "synthetic": 28,
    "simulated": 34,
}
# Each recipe's options, and whether it uses composites.
RECIPES = {
    "scratch": (["--start", "scratch"], True),
    "imagenet": (["--start", "imagenet"], True),
    "teacher": (["--start", "imagenet", "--teacher"], True),
    "no-synthesis": (["--start", "imagenet"], False),
}
COMPOSITES = 4000
# The share of the steps, and the learning rate, of a fold's fine-tuning.
TUNING_SHARE = 0.2
TUNING_RATE = 8e-4
RESAMPLES = 1000


def arguments(
    space: Workspace, fold: str, left_out: Iterable[str], recipe: str, simulated: Path, steps: int
) -> list[object]:
    real = space.real(left_out)
    options, has_composites = RECIPES[recipe]
    count = min(COMPOSITES, 8 * steps)
    pasted = {"synthetic": space.synthetic(f"no-{fold}", real, count)} if has_composites else {}
    sets = real | pasted | {"simulated": simulated}
    return [*sets.values(), "--shares", *map(SHARES.get, sets), *options, "--steps", steps]


def choose(space: Workspace, simulated: Path, steps: int) -> str:
    left_out = ["drone-validation", "harvester", *VALIDATION_NEGATIVES]
    drone = space.squares("drone-validation")
    runs = {
        recipe: [*arguments(space, "harvester", left_out, recipe, simulated, steps), "--val", drone]
        for recipe in RECIPES
    }
    sets, rows = [drone, space.of("harvester"), space.of(*VALIDATION_NEGATIVES)], []
    for recipe, run in space.train(runs).items():
        far, close, bare = (scores(folder, run / "broccoli-float.onnx") for folder in sets)
        figures = [far["ap50"], far["ap50_95"], far["mask_iou"], close["ap50"], close["ap50_95"]]
        rows.append([recipe, *map(figure, figures), bare["false_heads_on_negatives"]])
    header = ["drone AP50", "AP50-95", "mask IoU", "close-range AP50", "AP50-95", "false heads"]
    return table(["recipe", *header], rows)


def matched(space: Workspace, group: str, model: Path) -> COCOeval:
    """By pycocotools, because the tool cannot pool the boxes of different models."""
    folder = space.by_tool(f"{group}-coco", "convert", space.of(group), "--to", "coco")
    truth = COCO(folder / "annotations.json")
    options = ["--set", "roi.width_fraction=1", "--set", "detector.min_score=0.001", *ON_CPU]
    printed = floret("detect", folder / "images", "--json", "--model", model, *options)
    ids = {Path(image["file_name"]).name: number for number, image in truth.imgs.items()}
    found = []
    for line in map(json.loads, printed.splitlines()):
        place = {"image_id": ids[Path(line["image"]).name], "category_id": next(iter(truth.cats))}
        for one in line["detections"]:
            x0, y0, x1, y1 = one["box"]
            found.append(place | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": one["score"]})
    evaluation = COCOeval(truth, truth.loadRes(found) if found else COCO(), "bbox")
    evaluation.params.areaRng, evaluation.params.maxDets = evaluation.params.areaRng[:1], [100]
    evaluation.evaluate()
    return evaluation


def pooled_ap50(space: Workspace, models: dict[str, Path]) -> dict[str, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        folds = [matched(space, group, model) for group, model in models.items()]
        pictures, pooled = np.array([one for fold in folds for one in fold.evalImgs]), folds[0]
        pooled.params.imgIds = pooled._paramsEval.imgIds = list(range(len(pictures)))

        def ap50(sample: Iterable[object]) -> float:
            pooled.evalImgs = list(sample)
            pooled.accumulate()
            return float(pooled.eval["precision"][0].mean())

        samples = np.random.default_rng(0).choice(pictures, (RESAMPLES, len(pictures)))
        low, high = np.percentile([ap50(sample) for sample in samples], [2.5, 97.5])
        return {"value": ap50(pictures), "low": low, "high": high}


def train_folds(space: Workspace, simulated: Path, steps: int, recipe: str) -> dict[str, Path]:
    val = ["--val", space.squares("drone-test")]
    tested = [group for fold, bare in FOLDS.items() for group in (fold, *bare)]
    first = arguments(space, "tests", tested, recipe, simulated, steps)
    base = space.train({"base": [*first, *val]})["base"]
    tuning = ["--start", base / "broccoli.safetensors", "--rate", TUNING_RATE, *val]
    steps = max(round(TUNING_SHARE * steps), 1)
    return space.train(
        {
            fold: [*arguments(space, fold, [fold, *bare], recipe, simulated, steps), *tuning]
            for fold, bare in FOLDS.items()
        }
    )


def folds(space: Workspace, simulated: Path, steps: int, recipe: str) -> str:
    drone = space.squares("drone-test")
    runs = train_folds(space, simulated, steps, recipe)
    files = [
        {fold: run / f"broccoli-{precision}.onnx" for fold, run in runs.items()}
        for precision in ("int8", "float")
    ]
    rows: list[list[object]] = []
    tests = [("drone", next(iter(FOLDS)), drone), *((f, f, space.of(f)) for f in FOLDS)]
    for name, fold, folder in tests:
        small, full = (scores(folder, models[fold]) for models in files)
        figures = small["ap50"], full["ap50"], small["ap50_95"], small["recall"], small["precision"]
        rows.append([name, small["pictures"], small["heads"], *map(figure, figures)])
    totals = np.array([row[1:3] for row in rows[1:]]).sum(axis=0)
    pooled = [figure(pooled_ap50(space, models)) for models in files]
    rows.append(["close range, pooled", *totals, *pooled, "", "", ""])
    negatives = []
    for fold, group in ((fold, group) for fold, groups in FOLDS.items() for group in groups):
        result = scores(space.of(group), files[0][fold])
        negatives.append([group, result["negatives"], result["false_heads_on_negatives"]])
    header = ["left out", "pictures", "heads", "AP50", "as float", "AP50-95", "recall", "precision"]
    return table(header, rows) + "\n\n" + table(["negatives", "pictures", "false heads"], negatives)


def main() -> None:
    parser = parser_with_workspace("starter.py", __doc__)
    parser.add_argument("job", choices=["choose", "folds"])
    parser.add_argument("--recipe", choices=RECIPES, default="no-synthesis", help="for folds")
    parser.add_argument("--simulated", type=Path, required=True, help="from training_frames")
    parser.add_argument("--steps", type=int, help="default: 700 to choose, 6000 for folds")
    args = parser.parse_args()
    if args.job == "choose":
        print(choose(Workspace(args), args.simulated, args.steps or 700))
    else:
        print(folds(Workspace(args), args.simulated, args.steps or 6000, args.recipe))


if __name__ == "__main__":
    main()
