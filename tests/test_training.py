"""`pixi run train`, for a few steps, on real pictures."""

import json
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest

from programs import floret, json_lines
from training_environment import REPOSITORY, command, environment, python

BRIEFLY = ["--steps", 6, "--batch", 4, "--threads", 1]


@pytest.fixture
def sets(data, tmp_path):
    """Outlined heads and boxed ones, in copies that may be changed."""
    copies = []
    for name in ("market-heads", "ghai-samples"):
        for part in ("images", "labels"):
            source = data / "broccoli" / name / part
            (tmp_path / name / part).mkdir(parents=True)
            for file in sorted(source.iterdir())[:4]:
                shutil.copyfile(file, tmp_path / name / part / file.name)
        copies.append(tmp_path / name)
    return copies


def train(*arguments, exit_code=0):
    return python("training/train.py", *arguments, exit_code=exit_code)


def scores(folder, model):
    done = floret("eval", "detection", folder, "--model", model, "--json")
    return json_lines(done.stdout)[0]


def first_kernel(weights):
    data = weights.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    kernel = json.loads(data[8:start])["model.0.stem.0.weight"]
    kind = {"F16": np.float16, "F32": np.float32}[kernel["dtype"]]
    return np.frombuffer(data[start:][slice(*kernel["data_offsets"])], kind).astype(np.float16)


def test_fine_tuning_gives_three_checked_files_and_a_card_and_resumes(sets, tmp_path):
    (outlined, boxed), out = sets, tmp_path / "model"
    call = [boxed, "--val", outlined, "--out", out, *BRIEFLY]
    card = train(*call).stdout
    assert card.strip() == (out / "README.md").read_text().strip()
    assert "not cleared for commercial use" in card and "Time: " in card and "Energy: " in card
    for precision in ("float", "half", "int8"):
        result = scores(outlined, out / f"broccoli-{precision}.onnx")
        assert result["ap50"]["value"] > 0.5 and f"{result['ap50']['value']:.3f}" in card
        # Boxes teach no masks, and sizing would believe stale ones.
        assert result["mask_iou"] is None

    before, after = (
        first_kernel(folder / "broccoli.safetensors") for folder in (REPOSITORY / "models", out)
    )
    assert np.abs(after - before).max() < 0.01 and (after != before).mean() > 0.1, (
        "it did not learn"
    )

    assert "differs in steps" in train(*call, "--steps", 7, exit_code=1).stderr


def test_an_interrupted_run_from_scratch_ends_with_the_weights_of_an_unbroken_one(sets, tmp_path):
    outlined, boxed = sets
    (outlined / "data.yaml").write_text("names: [broccoli, spoilt]")
    labels = next((outlined / "labels").iterdir())
    labels.write_text("1" + labels.read_text()[1:])
    call = [outlined, "--val", boxed, "--start", "scratch", *BRIEFLY, "--save-every", 0.001]
    card = train(*call, "--out", tmp_path / "unbroken").stdout
    assert "`broccoli`, `spoilt`, and gives boxes and masks" in card
    assert "no earlier weights" in card

    call += ["--out", tmp_path / "broken"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command("training/train.py", *call), env=environment(), **options) as run:
        next(line for line in run.stderr if "step 2 of" in line)
        os.killpg(run.pid, signal.SIGKILL)
    assert re.search(r"resuming after step [2-5]\b", train(*call).stderr)
    weights = [(tmp_path / run / "broccoli.safetensors") for run in ("unbroken", "broken")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def test_a_bad_label_is_named_by_file_and_line(sets, tmp_path):
    outlined, boxed = sets
    (boxed / "labels/ghai_broccoli_1.txt").write_text("0 0.5 0.5 0.1 0.1\n0 0.5 0.5 wide 0.1\n")
    said = train(boxed, "--val", outlined, "--out", tmp_path / "model", exit_code=1).stderr
    assert "ghai_broccoli_1.txt:2" in said and "Traceback" not in said


def test_scoring_on_a_training_picture_is_refused(sets, tmp_path):
    said = train(*sets, "--val", sets[1], "--out", tmp_path / "model", exit_code=1).stderr
    assert "are also for training" in said


def test_no_input_and_no_other_result_is_written_over(sets, tmp_path):
    outlined, boxed = sets
    for out, hint in [(boxed / "model", "inside the set"), (tmp_path, "is not empty")]:
        assert hint in train(boxed, "--val", outlined, "--out", out, exit_code=2).stderr


def test_weights_from_a_later_release_are_refused_by_their_version(sets, tmp_path):
    header = json.dumps({"__metadata__": {"format_version": "2"}}).encode()
    (later := tmp_path / "later.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header
    )
    call = [sets[0], "--val", sets[1], "--start", later, "--out", tmp_path / "model"]
    assert "format version 2; use a newer Floret" in train(*call, exit_code=1).stderr
