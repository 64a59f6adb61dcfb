"""Writes small, sound inputs for each target into the folder that is named."""

import io
import json
import struct
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from bags import TYPES, write_bag  # noqa: E402

V1 = ROOT / "tests/fixtures/v1"
COLOR, DEPTH, RIGHT, INFO, DEPTH_INFO, RIGHT_INFO, ODOMETRY, TF, TF_STATIC = range(9)
SPEED, ARM, REPORT, PLAN, GNSS = range(9, 14)
COMPRESSED = 128
K = [900, 0, 640, 0, 900, 360, 0, 0, 1]
UNTURNED = [1, 0, 0, 0, 1, 0, 0, 0, 1]


def bag():
    drive = [(f"/{i % 2}", i ^ 1, TYPES.types["std_msgs/msg/Float64"](i)) for i in range(6)]
    forms = [("MCAP", packing) for packing in (None, "STORAGE", "lz4", "MESSAGE", "FILE")]
    for storage, packing in forms + [("SQLITE3", packing) for packing in (None, "MESSAGE", "FILE")]:
        with tempfile.TemporaryDirectory() as folder:
            (file,) = write_bag(Path(folder) / "row", drive, storage, packing).glob("row*")
            whole, kind = file.read_bytes(), (storage == "SQLITE3") + 2 * (packing == "FILE")
        yield bytes([kind]) + whole
        yield bytes([kind + 4]) + whole[:-40]


def message(role, *fields):
    """A field is text, a byte array, or a struct code with its values."""
    body = b""
    for field in fields:
        if isinstance(field, tuple):
            code, *values = field
            body += bytes(-len(body) % struct.calcsize(code))
            body += struct.pack(f"<{len(values)}{code}", *values)
        else:
            data = field if isinstance(field, bytes) else field.encode() + b"\0"
            body += bytes(-len(body) % 4) + struct.pack("<I", len(data)) + data
    return struct.pack("<BH4B", role, len(body) + 4, 0, 1, 0, 0) + body


def messages():
    stamp, pose = ("I", 1, 0), ("d", 0.1, 0, 1, 0.7071, -0.7071, 0, 0)

    def image(role, encoding, pixel_bytes, frame="lens"):
        layout = ("B", 0), ("I", 4 * pixel_bytes), bytes([2] * 8 * pixel_bytes)
        return message(role, stamp, frame, ("I", 2, 4), encoding, *layout)

    def info(role, frame="lens", shift=0):
        k, p = [3, 0, 2, 0, 3, 1, 0, 0, 1], [3, 0, 2, shift, 0, 3, 1, 0, 0, 0, 1, 0]
        numbers = ("I", 5), ("d", *[0.01] * 5, *k, *UNTURNED, *p), ("I", *[0] * 6), ("B", 0)
        return message(role, stamp, frame, ("I", 2, 4), "plumb_bob", *numbers)

    def link(role, parent, child):
        return message(role, ("I", 1), stamp, parent, child, pose)

    def packed(role, form, data):
        return message(role + COMPRESSED, stamp, "lens", form, data)

    def picture(mode, ending):
        Image.new(mode, (4, 2)).save(file := io.BytesIO(), ending)
        return file.getvalue()

    start, scale = info(INFO) + image(COLOR, "rgb8", 3), struct.pack("<iff", 0, 10100, -1009)
    rvl = struct.pack("<3I", 4, 2, 0x62A12000)
    yield link(TF_STATIC, "base_link", "lens") + start + image(DEPTH, "16UC1", 2)
    yield info(RIGHT_INFO, shift=-0.36) + start + image(RIGHT, "yuv422", 2)
    yield (
        link(TF_STATIC, "lens", "d") + info(DEPTH_INFO, "d") + start + image(DEPTH, "32FC1", 4, "d")
    )
    yield start + packed(DEPTH, "32FC1; compressedDepth png", scale + picture("I;16", "png"))
    yield start + packed(DEPTH, "16UC1; compressedDepth rvl", scale + rvl)
    yield packed(COLOR, "jpeg", picture("RGB", "jpeg"))
    yield message(ODOMETRY, stamp, "odom", "base_link", pose, ("d", *[0] * 78))
    yield link(TF, "odom", "base_link") + 2 * message(SPEED, ("d", 0.5))
    yield message(ARM, ("B", 1)) + message(REPORT, ("Q", 1, 2), ("B", 1))
    yield message(PLAN, stamp, "odom", stamp, ("Q", 1))
    yield message(GNSS, stamp, "gps", ("b", 0), ("H", 1), ("d", 52, 5, 0))


def parameters():
    yield from (path.read_bytes() for path in [*ROOT.glob("config/*.yaml"), V1 / "params.yaml"])
    yield "/**/floret: &a\n  ros__parameters: {mount: {height_m: 1.0}}\nrow1: {floret: *a}"
    yield from ["mount.height_m=1.0", "cutter.arms:=2", "a=[1, b, null]"]


def calibration():
    yield from (path.read_bytes() for path in [*ROOT.glob("calibration/*"), V1 / "intrinsics.yaml"])
    yield json.dumps(dict(width=1280, height=720, fx=9, fy=9, cx=6, cy=3, depth_scale_m=0.001))
    yield json.dumps(dict(intrinsic_matrix=[9, 0, 0, 0, 9, 0, 640, 360, 1], depth_scale=1000))
    pair = dict(M1=K, M2=K, D1=[0.1] * 5, D2=[0.1] * 5, R=UNTURNED, T=[-0.12, 0, 0])
    words = {name: " ".join(map(str, values)) for name, values in pair.items()}
    yield "%YAML:1.0\n---\n" + "".join(f"{n}: !!opencv-matrix\n data: {pair[n]}\n" for n in pair)
    yield "<s>" + "".join(f"<{n}><data>{words[n]}</data></{n}>" for n in pair) + "</s>"
    yield f"[image]\nwidth\n1280\nheight\n720\ncamera matrix\n{words['M1']}\ndistortion\n0 0 0 0 0"


def sheet():
    yield 'Field 3\r\nPlant;Diameter (mm);Mass [g]\r\n;mm;g\r\n"A";120,5;310 g\r\nTotal;1;1.050'
    yield "id,x_m,y_m,longest_cm,shortest_mm,decision,stamp_s\n1,0.5,0,12,110,cut,1\n2,1,0,,-,no,2"
    yield "ahead_mm\tleft_cm\tspeed_kmh\thidden %\n-3\t1.5\t2\t40%"
    yield "frame,id\n1,1,0,0,9,9\n1,2,3,3,9,9,1\n2;1;0,5;0;9;9\n3 2 1 1 9 9"


def stored():
    yield b"\0" + (V1 / "mass-model.json").read_bytes()
    head = {"box": [14, 6, 34, 26], "score": 0.9, "class": "broccoli", "features": "AQID"}
    masked = head | {"class": 0, "mask": {"box": [9, 2, 39, 30], "columns": 2, "cells": "f39/fw=="}}
    lines = ({"stamp_ns": ns, "detections": [head, masked]} for ns in (1, 2))
    yield "\1" + "\n".join(map(json.dumps, lines))
    yield "\2{0: 'person', 50: 'broccoli'}"
    yield "\2\x08\x02\x10\x01\x42\x26roi_heads.box_predictor.cls_score.bias"


def coco_cvat():
    images = [{"id": 1, "file_name": "frame_000000.bmp", "width": 8, "height": 6}]
    classes = [{"id": 0, "name": "all"}, {"id": 1, "name": "broccoli", "supercategory": "all"}]
    for shape in [[[1, 1, 5, 1, 3, 4]], {"counts": [7, 3, 3, 3, 32]}, {"counts": "7330m0"}]:
        label = dict(image_id=1, category_id=1, bbox=[1, 1, 4, 3], segmentation=shape, score=0.5)
        label |= dict(iscrowd=0, attributes={"track_id": 1})
        yield json.dumps(dict(images=images, categories=classes, annotations=[label]))
    meta = "<meta><task><size>3</size><start_frame>0</start_frame><stop_frame>2</stop_frame>"
    meta += "<frame_filter>step=1</frame_filter><label><name>a</name></label></task></meta>"
    shapes = """<box label="a" frame="0" xtl="1" ytl="1" xbr="5" ybr="4" rotation="9">
<attribute name="track_id">1</attribute></box>
<polygon label="a" frame="2" outside="0" points="1,1;5,1;3,4"/>
<ellipse label="b" frame="2" cx="4" cy="3" rx="2" ry="1"/>
<mask label="a" frame="2" left="1" top="1" width="2" height="2" rle="1, 3"/>"""
    image = '<image name="frame_000000" width="8" height="6" subset="train">'
    yield f"<annotations>{meta}{image}{shapes}</image></annotations>"
    yield f'<annotations>{meta}<track label="a">{shapes}</track></annotations>'


def yolo():
    labels = "0 0.5 0.5 0.25 0.25 0.9\n1 0.1 0.1 0,8 0.1 0.5 0.9\n\0"
    yield labels
    yield labels + "train: images\nval: images\nnames: [broccoli, weed]"
    yield labels + "path: .\ntrain: [images]\ntest: labels/frame_000000.txt\nnames: {0: a, 1: b}"


for target in [bag, calibration, coco_cvat, messages, parameters, sheet, stored, yolo]:
    folder = Path(sys.argv[1]) / target.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target()):
        (folder / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
