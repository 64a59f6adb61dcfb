"""Files past each stated limit are refused, with the cause, in little memory."""

import io
import json
import sqlite3
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image

from programs import BUILT, floret
from sets import picture

ROOT = Path(__file__).parents[1]
# The kernel counts a parent's memory into its child's peak, so a bare Python is the parent.
MEASURED = """import resource as r, subprocess, sys
r.setrlimit(r.RLIMIT_DATA, (3 << 30, 3 << 30))
code = subprocess.call(sys.argv[1:])
print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss >> 10)
sys.exit(code)"""
MCAP = b"\x89MCAP0\r\n"
DEEP = "[" * 100_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
LONG_ALIASES = f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 5000}]"
ATTRIBUTES = "<a {}/>".format(" ".join(f'a{i}=""' for i in range(60_000)))
ENTITIES = '<!DOCTYPE a [<!ENTITY e0 "x">{}]><annotations>&e40;</annotations>'.format(
    "".join(f'<!ENTITY e{i + 1} "&e{i};&e{i};">' for i in range(40))
)


def text(make):
    return lambda path: path.write_text(make())


def data(make):
    return lambda path: path.write_bytes(make())


def huge(path):
    """It takes no room on disk."""
    with path.open("wb") as file:
        file.write(b'{"images": ')
        file.truncate(2 << 30)


def png(side=20_000):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">4s2I5B", b"IHDR", side, side, 1, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes(side * (1 + side // 8)), 1)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def overstated_png():
    whole = png(64)
    return whole[:33] + b"\x7f" + whole[34:]


def jpeg():
    Image.new("RGB", (257, 257)).save(file := io.BytesIO(), "jpeg")
    return file.getvalue().replace(b"\x08\1\1\1\1\3", struct.pack(">B2HB", 8, 30_000, 30_000, 3))


def zeros_in_zstd(gibibytes=64):
    return b"\x28\xb5\x2f\xfd\0\x38" + b"\2\0\x10\0" * (gibibytes << 13)


def record(opcode, body, length=None):
    return struct.pack("<BQ", opcode, length or len(body)) + body


def chunk_of_zeros():
    packed = zeros_in_zstd()
    header = struct.pack("<3Q2I4sQ", 0, 0, 64 << 30, 0, 4, b"zstd", len(packed))
    return MCAP + record(6, header + packed)


def endless_database(path):
    with sqlite3.connect(path) as database:
        database.executescript("""CREATE TABLE topics(name, type);
            CREATE VIEW messages AS WITH RECURSIVE m(rowid, topic_id, timestamp) AS
            (SELECT 1, 1, 1 UNION ALL SELECT * FROM m) SELECT * FROM m""")


def sections():
    return "".join(f"/row{i}/floret: {{ros__parameters: }}\n" for i in range(5000))


def crowded():
    head = {"box": [0, 0, 9, 9], "score": 1, "class": 0}
    return json.dumps({"stamp_ns": 1, "detections": [head] * 301})


def categories():
    return json.dumps({"images": [], "categories": [{"id": 1, "name": "a"}] * 10_001})


def boxes(frames, ids):
    return "".join(f"{frame},{id},0,0,9,9\n" for frame in range(frames) for id in ids(frame))


def tangled(path):
    path.write_text(boxes(6000, lambda frame: [frame, frame + 1]))


PARAMETERS, CALIBRATION = "params check {}", "calibrate show {}"
MEASURE = "measure --color good.png --reference 0,0,9,9 --reference-mm 50 --box 0,0,9,9"
DEPTH = f"measure --color good.png --camera {ROOT}/calibration/d435.yaml --box 0,0,9,9 --depth {{}}"
MASS, MASK = MEASURE + " --set mass.model={}", "detect good.png --set roi.exclusion_mask={}"
SAVED, LABELS = "replay good.png --out out --detections {}", "dataset convert {} --out out"
TRACKS, TOO_WIDE = "eval tracking {0} {0}", "each side must be 1 to 8192 px"
CASES = [
    (PARAMETERS, "huge.yaml", huge, "over 4 MiB"),
    (PARAMETERS, "deep.yaml", text(lambda: DEEP), "64 levels"),
    (PARAMETERS, "aliases.yaml", text(lambda: ALIASES), "100000 values"),
    (PARAMETERS, "long.yaml", text(lambda: LONG_ALIASES), "4 MiB"),
    (PARAMETERS, "sections.yaml", text(sections), "over 256 sections"),
    (PARAMETERS, "name.yaml", text(lambda: f"? {'a' * 99_999}\n: {{b: }}"), "over 255 characters"),
    (CALIBRATION, "huge.json", huge, "over 4 MiB"),
    (CALIBRATION, "deep.json", text(lambda: '{"k": ' + DEEP), "64 levels"),
    (CALIBRATION, "aliases.yaml", text(lambda: ALIASES), "100000 values"),
    (CALIBRATION, "deep.xml", text(lambda: "<a>" * 100_000), "10000 nodes"),
    (CALIBRATION, "wide.xml", text(lambda: ATTRIBUTES), "256 attributes"),
    (CALIBRATION, "entities.xml", text(lambda: ENTITIES), "DTD"),
    ("mass fit {}", "huge.csv", huge, "over 4 MiB"),
    ("mass fit {}", "wide.csv", text(lambda: "," * 4_000_000), "one of over 1 MiB"),
    ("compare {0} {0}", "heads.csv", huge, "over 256 MiB"),
    ("compare {0} {0}", "long.csv", text(lambda: "1\n" * 3_000_000), "over 2000000 lines"),
    (TRACKS, "huge.txt", huge, "over 256 MiB"),
    (TRACKS, "crowded.txt", text(lambda: boxes(1, lambda _: range(1001))), "1000 boxes"),
    (TRACKS, "heaped.txt", text(lambda: boxes(50, lambda _: range(1000))), "50000 pairs"),
    (TRACKS, "tangled.txt", tangled, "5000 ids"),
    (MASS, "huge.json", huge, "over 4 MiB"),
    (MASS, "deep.json", text(lambda: '{"curve": ' + DEEP), "floret mass fit"),
    (SAVED, "huge.jsonl", huge, "over 32 MiB"),
    (SAVED, "crowded.jsonl", text(crowded), "at most 300 detections"),
    (SAVED, "deep.jsonl", text(lambda: '{"detections": [{"class": ' + DEEP), "recursion limit"),
    (LABELS, "huge.json", huge, "over 1024 MiB"),
    (LABELS, "deep.json", text(lambda: '{"categories": [{"id": ' + DEEP), "recursion limit"),
    (LABELS, "classes.json", text(categories), "10000 classes"),
    (LABELS, "deep.xml", text(lambda: "<a>" * 60_000 + "</a>" * 60_000), "64 levels"),
    (LABELS, "deeper.xml", text(lambda: "<a>" * 100_000 + "</a>" * 100_000), "nested too deeply"),
    (LABELS, "wide.xml", text(lambda: ATTRIBUTES), "256 attributes"),
    (LABELS, "entities.xml", text(lambda: ENTITIES), "DTD"),
    (LABELS, "data.yaml", text(lambda: ALIASES), "100000 values"),
    ("detect {}", "huge.png", huge, "over 256 MiB"),
    ("detect {}", "wide.png", data(png), TOO_WIDE),
    ("detect {}", "chunk.png", data(overstated_png), "damaged"),
    ("detect {}", "wide.jpg", data(jpeg), TOO_WIDE),
    (DEPTH, "huge.png", huge, "over 256 MiB"),
    (DEPTH, "wide.png", data(png), TOO_WIDE),
    (MASK, "wide.png", data(png), TOO_WIDE),
    ("info {}", "record.mcap", data(lambda: MCAP + record(5, b"", 1 << 40)), "over 256 MiB"),
    ("info {}", "name.mcap", data(lambda: MCAP + record(3, b"\xff" * 9)), "a name is 4294967295"),
    ("info {}", "chunk.mcap", data(chunk_of_zeros), "over 256 MiB"),
    ("info {}", "zeros.mcap.zstd", data(zeros_in_zstd), "1000 times its size"),
    ("info {}", "endless.db3", endless_database, "damaged rosbag2 database"),
]


@pytest.mark.parametrize(
    ("command", "name", "write", "cause"),
    [pytest.param(*case, id=f"{case[0].split()[0]}-{case[1]}") for case in CASES],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(tmp_path, command, name, write, cause):
    picture(tmp_path / "good.png", (160, 90))
    write(tmp_path / name)
    words = [sys.executable, "-S", "-c", MEASURED, BUILT / "floret", *command.format(name).split()]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and cause in done.stderr, done.stderr[:2000]
    assert len(done.stderr) < 2000 and int(done.stdout.split()[-1]) < 200


@pytest.mark.parametrize("name", ["d435.yaml", "zed2.conf"])
def test_a_calibration_reads_the_same_with_bare_carriage_returns_or_remarks(tmp_path, name):
    shown = set()
    for ending in (b"\n", b"\r", b"  # checked\n"):
        lines = (ROOT / "calibration" / name).read_bytes().splitlines()
        (tmp_path / name).write_bytes(ending.join(lines))
        shown.add(floret("calibrate", "show", tmp_path / name).stdout)
    assert len(shown) == 1
