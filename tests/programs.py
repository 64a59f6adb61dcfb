"""The built programs, and what they write."""

import csv
import json
import os
import subprocess
from pathlib import Path

BUILT = Path(os.environ["CARGO_TARGET_DIR"]) / "release"
# It has time for every head, so that each decision is the grader's.
QUICK_CUTTER = ["--set", "cutter.cycle_s=0"]


def floret(*arguments, exit_code=0, env=None):
    command = [BUILT / "floret", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode == exit_code, done.stderr
    return done


def peak_memory_mb(*arguments):
    """The kernel counts a parent's memory into its child's peak, so a small shell is the parent."""
    script = '"$@" >/dev/null & while grep VmHWM /proc/$!/status; do sleep 0.02; done; wait $!'
    command = ["sh", "-c", script, "sh", BUILT / "floret", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stdout.split()[-2]) / 1024


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def replay(bag, out, *options):
    floret("replay", bag, "--out", out, *QUICK_CUTTER, *options)
    return table(out / "heads.csv"), json.loads((out / "summary.json").read_text())


def nearest(truth, x_m, y_m):
    """The true head at a reported position."""
    (head,) = (
        h for h in truth if abs(complex(float(h["x_m"]) - x_m, float(h["y_m"]) - y_m)) < 0.05
    )
    return head
