"""Runs Ultralytics' ByteTrack and BoT-SORT, at their defaults, on the detections of a replay.

`python tests/peer_trackers.py BAG RESULTS` writes bytetrack.txt and botsort.txt into RESULTS.
"""

import json
import sys
from pathlib import Path

import numpy as np
from rosbags.highlevel import AnyReader
from ultralytics.engine.results import Boxes
from ultralytics.trackers import BOTSORT, BYTETracker
from ultralytics.utils import YAML, IterableSimpleNamespace
from ultralytics.utils.checks import check_yaml

from bags import COLOR, rgb

bag, results = map(Path, sys.argv[1:])
kinds = {"bytetrack": BYTETracker, "botsort": BOTSORT}
trackers = {
    name: kind(IterableSimpleNamespace(**YAML.load(check_yaml(f"{name}.yaml"))))
    for name, kind in kinds.items()
}
rows = {name: [] for name in kinds}
with AnyReader([bag]) as reader, open(results / "detections.jsonl") as lines:
    colors = reader.messages([c for c in reader.connections if c.topic == COLOR])
    for frame, ((connection, _, raw), line) in enumerate(zip(colors, lines, strict=True), 1):
        bgr = np.ascontiguousarray(rgb(reader.deserialize(raw, connection.msgtype))[..., ::-1])
        found = [[*d["box"], d["score"], 0] for d in json.loads(line)["detections"]]
        boxes = Boxes(np.array(found, np.float32).reshape(-1, 6), bgr.shape[:2])
        for name, tracker in trackers.items():
            for x0, y0, x1, y1, id_, *_ in tracker.update(boxes, bgr):
                rows[name].append(f"{frame},{id_:.0f},{x0},{y0},{x1 - x0},{y1 - y0},1,-1,-1,-1\n")
for name, text in rows.items():
    (results / f"{name}.txt").write_text("".join(text))
