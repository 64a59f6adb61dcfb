"""Every form of rosbag2, whole and damaged, through `floret info` and `floret replay`."""

import json
import os
import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest

import drivers
from bags import COLOR, DEPTH, TYPES, write_bag
from programs import BUILT, QUICK_CUTTER, floret, peak_memory_mb, replay, table


def info(bag):
    return json.loads(floret("info", bag, "--json").stdout)


def listing(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir()}


def write_splits(folder, drive, count):
    """With no metadata, as a power cut leaves them."""
    folder.mkdir()
    size = -(-len(drive) // count)
    for index in range(count):
        part = write_bag(folder.with_name(f"part{index}"), drive[index * size :][:size])
        next(part.glob("*.mcap")).rename(folder / f"row_{index}.mcap")
    return folder


def with_raised_mount(drive):
    """A camera 1.2 m up, in two links from two publishers."""
    header = drivers.on(drive, COLOR)[0].header
    lower, upper = (drivers.mount_on_tf(header, [0.0, 0.0, 0.6], [0, 0, 0]) for _ in range(2))
    lower.transforms[0].child_frame_id = upper.transforms[0].header.frame_id = "mast"
    lower.transforms[0].transform.rotation = TYPES.types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
    return [("/tf_static", drive[0][1], lower), ("/tf_static", drive[0][1], upper), *drive]


def test_info_agrees_with_rosbags_on_every_real_bag(data):
    bags = [path for path in (data / "bags").glob("*/") if not path.name.startswith("ros1")]
    assert len(bags) >= 12
    for bag in bags:
        expected, found = json.loads((bag / "expected.json").read_text()), info(bag)
        topics = {name: (one["type"], one["count"]) for name, one in expected["topics"].items()}
        assert {one["name"]: (one["type"], one["count"]) for one in found["topics"]} == topics, bag
        totals = ["messages", "first_ns", "last_ns"]
        assert [found[key] for key in totals] == [expected[key] for key in totals], bag


def test_a_ros_1_bag_is_refused_with_the_command_that_converts_it(data):
    bag = data / "bags/ros1-spot-raw/raw.bag"
    for given in (bag, bag.parent):
        assert f"rosbags-convert --src {bag}" in floret("info", given, exit_code=1).stderr


def test_a_loaded_machine_and_another_thread_count_give_the_same_bytes(
    simulated, results, tmp_path
):
    """F19."""
    command = [BUILT / "floret", "replay", simulated, *QUICK_CUTTER]
    runs = [
        subprocess.Popen(
            [*command, "--out", tmp_path / threads, "--set", f"detector.threads={threads}"],
            env=os.environ | {"RAYON_NUM_THREADS": threads},
        )
        for threads in "138"
    ]
    assert [run.wait() for run in runs] == [0] * 3
    for name in ("heads.csv", "detections.jsonl", "tracks.txt"):
        files = {path.read_bytes() for path in tmp_path.glob(f"*/{name}")}
        assert files == {(results / name).read_bytes()}, name


@pytest.mark.parametrize(
    ("storage", "packing"),
    [("SQLITE3", packing) for packing in (None, "FILE", "MESSAGE")]
    + [("MCAP", packing) for packing in ("FILE", "MESSAGE", "STORAGE", "lz4")],
)
def test_each_storage_and_compression_gives_the_same_heads_and_is_left_as_it_was(
    short, short_heads, tmp_path, storage, packing
):
    """F55 and F56. The real bags have the older forms of metadata."""
    bag = write_bag(tmp_path / "bag", short, storage, packing)
    before = listing(bag)
    done = floret("replay", bag, "--out", tmp_path, *QUICK_CUTTER)
    assert table(tmp_path / "heads.csv") == short_heads and listing(bag) == before
    assert ("unpacking" in done.stderr) == (packing == "FILE")


def test_twelve_splits_under_an_older_drivers_names_and_a_bare_file_play(
    short, short_heads, tmp_path
):
    """F54."""
    renamed = [(topic.replace("/camera/camera", "/camera"), ns, m) for topic, ns, m in short]
    assert replay(write_splits(tmp_path / "splits", renamed, 12), tmp_path / "a")[0] == short_heads
    bare = next(write_bag(tmp_path / "bag", short, "SQLITE3").glob("*.db3"))
    assert replay(bare.rename(tmp_path / "Row 4?.DB3"), tmp_path / "b")[0] == short_heads


@pytest.mark.parametrize(
    ("storage", "packing"), [("MCAP", None), ("MCAP", "FILE"), ("SQLITE3", None)]
)
def test_a_bag_cut_short_plays_what_it_has_and_says_where_it_ends(
    short, tmp_path, storage, packing
):
    """F52."""
    bag = write_bag(tmp_path / "bag", short, storage, packing)
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    os.truncate(file, file.stat().st_size // 2)
    warning = floret("replay", bag, "--out", tmp_path).stderr
    assert float(warning.split("was cut short, ")[1].split()[0]) == pytest.approx(1, abs=0.1)
    assert 27 <= json.loads((tmp_path / "summary.json").read_text())["frames"] <= 31


@pytest.mark.parametrize("packing", ["STORAGE", "lz4", "FILE"])
def test_zeros_in_place_of_the_last_writes_lose_only_those(short, tmp_path, packing):
    """F52."""
    (file,) = write_bag(tmp_path / "bag", short[:81], packing=packing).glob("*.mcap*")
    size = file.stat().st_size
    os.truncate(file, size // 2)
    os.truncate(file, size)
    assert 8 <= replay(file, tmp_path / "out")[1]["frames"] <= 10


def test_a_split_with_no_tables_yet_is_passed_over_but_another_recording_is_not_joined(
    short, tmp_path
):
    bag = write_bag(tmp_path / "bag", short[:21], "SQLITE3")
    with closing(sqlite3.connect(bag / "bag1.db3")) as newest:
        newest.execute("PRAGMA user_version = 1")
    assert replay(bag, tmp_path / "out")[1]["frames"] == 5
    shutil.copy(bag / "bag.db3", bag / "afternoon.db3")
    assert "not splits of one recording" in floret("info", bag, exit_code=1).stderr


def test_a_recorder_killed_with_its_write_ahead_log_open_loses_nothing(
    short, short_heads, tmp_path
):
    file = next(write_bag(tmp_path / "bag", short, "SQLITE3").glob("*.db3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        last = recorder.execute("SELECT * FROM messages WHERE id > 200").fetchall()
        recorder.execute("DELETE FROM messages WHERE id > 200")
        recorder.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
        killed = shutil.copytree(file.parent, tmp_path / "killed")
    before = listing(killed)
    assert replay(killed, tmp_path / "out")[0] == short_heads and listing(killed) == before


def test_damage_is_a_plain_error_or_a_counted_skip(short, tmp_path):
    """F53."""
    out = ["--out", tmp_path / "out"]
    colors = iter(range(999))
    cut = lambda topic, raw: raw[:999] if topic == COLOR and next(colors) == 3 else raw  # noqa: E731
    bag = write_bag(tmp_path / "bag", short[:41], spoil=cut)
    _, summary = replay(bag, tmp_path / "out")
    assert (summary["frames"], summary["unusable_messages"]) == (9, 1)

    whole = bytearray(next(bag.glob("*.mcap")).read_bytes()[:-100])
    second_record = 17 + struct.unpack_from("<Q", whole, 9)[0]
    struct.pack_into("<Q", whole, second_record + 1, 40 << 30)
    (tmp_path / "long.mcap").write_bytes(whole)
    (tmp_path / "junk.db3").write_bytes(b"SQLite format 3\0" + whole[:9000])
    for name in ("long.mcap", "junk.db3"):
        error = floret("replay", tmp_path / name, *out, exit_code=1).stderr
        assert name in error and "panicked" not in error


def test_a_late_start_and_a_later_split_keep_the_static_transforms(short, short_heads, tmp_path):
    """F57 and F58."""
    splits = write_splits(tmp_path / "splits", with_raised_mount(short), 2)
    for given, options in [(splits, ["--start", "0:01"]), (splits / "row_1.mcap", [])]:
        heads, summary = replay(given, tmp_path / "out", *options)
        assert 29 <= summary["frames"] <= 31
        assert float(heads[-1]["z_m"]) == pytest.approx(
            float(short_heads[-1]["z_m"]) + 0.2, abs=0.005
        )
    (splits / "row_0.mcap").unlink()
    assert "mount.height_m" in floret("replay", splits, "--out", tmp_path, exit_code=1).stderr
    assert replay(splits, tmp_path / "out", "--set", "mount.height_m=1")[0]


def test_a_recording_whose_time_starts_again_is_cleared_once_and_keeps_its_mount(
    short, short_heads, tmp_path
):
    """F18."""
    lap_ns = short[-1][1] - short[0][1] + 10**7
    again = [(topic, ns + lap_ns, message) for topic, ns, message in short]
    bag = write_bag(tmp_path / "bag", with_raised_mount(short) + again)
    done = floret("replay", bag, "--out", tmp_path, *QUICK_CUTTER)
    heads, last = table(tmp_path / "heads.csv"), short_heads[-1]
    assert done.stderr.count("time has started again") == 1
    for head in (heads[len(short_heads) - 1], heads[-1]):
        assert float(head["z_m"]) == pytest.approx(float(last["z_m"]) + 0.2, abs=0.005)
        assert float(head["x_m"]) == pytest.approx(float(last["x_m"]), abs=0.02)


def test_a_late_start_knows_that_the_node_had_been_disarmed(short, tmp_path):
    disarm = ("/floret/arm", short[0][1], TYPES.types["std_msgs/msg/Bool"](False))
    heads, _ = replay(write_bag(tmp_path / "bag", [disarm, *short]), tmp_path, "--start", 1)
    decisions = {head["decision"] for head in heads}
    assert "disarmed" in decisions and "cut" not in decisions


def test_a_start_and_an_end_choose_the_frames(short_bag, tmp_path):
    assert replay(short_bag, tmp_path, "--start", 0.52, "--end", "1.52s")[1]["frames"] == 30
    for options, code, hint in [
        (["--start", "1:00"], 1, "lasts only"),
        (["--start", 1, "--end", 1], 2, "after --start"),
    ]:
        assert (
            hint in floret("replay", short_bag, "--out", tmp_path, *options, exit_code=code).stderr
        )


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_topic_that_is_declared_and_empty_fails_the_run_by_name(short, tmp_path, storage):
    """F59."""
    drop = lambda topic, raw: None if topic == DEPTH else raw  # noqa: E731
    bag = write_bag(tmp_path / "bag", short[:21], storage, spoil=drop)
    assert (
        f"{DEPTH} has no messages" in floret("replay", bag, "--out", tmp_path, exit_code=1).stderr
    )


def test_two_cameras_are_listed_and_one_is_chosen_by_its_colour_topic(short, tmp_path):
    both = [
        (topic.replace("/camera/camera", f"/{row}/camera"), ns, message)
        for topic, ns, message in short[:21]
        for row in ["left", "centre"][: 1 + (topic != "/odom")]
    ]
    bag = write_bag(tmp_path / "bag", both)
    (problem, *_), chosen = info(bag)["problems"], "/left/camera/color/image_raw"
    assert chosen in problem and "/centre/camera/color/image_raw" in problem
    assert problem in floret("replay", bag, "--out", tmp_path, exit_code=1).stderr
    assert replay(bag, tmp_path / "out", "--set", f"topics.color={chosen}")[1]["frames"] == 5


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_messages_out_of_order_or_with_no_time_are_paired(short, short_heads, tmp_path, storage):
    """F60 and F61."""
    blocks = [short[start : start + 24] for start in range(0, len(short), 24)]
    swapped = [m for block in blocks for m in sorted(block, key=lambda m: m[0] == COLOR)]
    untimed = [(t, 0 if index % 50 == 7 else ns, m) for index, (t, ns, m) in enumerate(short)]
    for name, drive in [("swapped", swapped), ("untimed", untimed)]:
        bag = write_bag(tmp_path / name, drive, storage)
        heads, summary = replay(bag, tmp_path / "out")
        assert (heads, summary["frames"]) == (short_heads, 60), name
        assert info(bag)["duration_s"] == pytest.approx(2, abs=0.1)


def later(topic, ns, message, by_s):
    stamp = replace(message.header.stamp, sec=message.header.stamp.sec + by_s)
    return topic, ns + by_s * 10**9, replace(message, header=replace(message.header, stamp=stamp))


def test_a_bag_eight_times_longer_takes_no_more_memory(short, short_bag, tmp_path):
    """F60."""
    laps = (later(*m, 2 * lap) for lap in range(8) for m in short if m[0] != "/odom")
    brief_mb, long_mb = (
        peak_memory_mb("replay", bag, "--out", tmp_path)
        for bag in (short_bag, write_bag(tmp_path / "long", laps))
    )
    assert json.loads((tmp_path / "summary.json").read_text())["frames"] == 480
    assert long_mb < min(400, brief_mb + 60)
