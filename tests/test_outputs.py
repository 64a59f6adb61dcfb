"""The node's standard outputs, and its diagnostics."""

import io
import os
import re
import statistics
import time
from pathlib import Path

import PIL.Image
import pytest
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from bags import COLOR, DEPTH
from live import nanoseconds, running_node, simulator
from programs import nearest

OUTPUTS = {
    "detections": Detection2DArray,
    "detections_3d": Detection3DArray,
    "markers": MarkerArray,
    "annotated": Image,
    "annotated/compressed": CompressedImage,
}


def test_detections_markers_and_pictures_show_the_heads_of_the_plan(short, truth):
    heard = {name: [] for name in OUTPUTS}
    with running_node("-p", "mount.height_m:=1", "-p", "cutter.cycle_s:=0") as tractor:
        for name, kind in OUTPUTS.items():
            listening = tractor.node.create_subscription(
                kind, f"/floret/{name}", heard[name].append, 100
            )
            tractor.wait_for(listening.get_publisher_count)
        tractor.arm()
        stamps_ns = tractor.play(short)
        tractor.idle(time.time_ns() + 500_000_000)
    targets = {str(t.head_id): t for plan in tractor.plans for t in plan.targets}
    flat = {nanoseconds(m.header.stamp): m for m in heard["detections"]}
    assert targets and len(flat) > 10 and flat.keys() <= set(stamps_ns)
    solid = [one for m in heard["detections_3d"] for one in m.detections if one.id in targets]
    assert {one.id for one in solid} == targets.keys()
    for one in (one for one in solid if nanoseconds(one.header.stamp) in flat):
        (box,) = (d.bbox for d in flat[nanoseconds(one.header.stamp)].detections if d.id == one.id)
        at = one.bbox.center.position
        assert one.header.frame_id == "camera_color_optical_frame"
        assert one.bbox.size.x * 1e3 == pytest.approx(targets[one.id].diameter_mm, rel=0.15)
        assert abs(640 + 920 * at.x / at.z - box.center.position.x) < box.size_x / 2
        assert one.results[0].hypothesis.class_id == "broccoli"
    balls = [marker for marker in heard["markers"][-1].markers if marker.ns == "heads"]
    assert len(balls) >= 3 and {ball.header.frame_id for ball in balls} == {"odom"}
    assert [nearest(truth, b.pose.position.x, b.pose.position.y) for b in balls] == truth[
        : len(balls)
    ]
    assert (heard["annotated"][-1].width, heard["annotated"][-1].encoding) == (960, "bgr8")
    assert PIL.Image.open(io.BytesIO(heard["annotated/compressed"][-1].data)).size == (960, 540)


def test_every_frame_of_a_720p_stream_arrives_and_the_nodes_own_rates_are_right():
    """F01, F07, F14 and F23. The simulator's clock keeps a slow computer out of it."""
    drive = {"scenario": "d435-3kmh", "follow_advice": False, "plants": 3}
    # The profile that the tests use has the shipped one's shared memory.
    shipped = (Path(__file__).parents[1] / "config/fastdds.xml").read_text()
    segment = re.search("<segment_size>.*</segment_size>", shipped)[0]
    assert segment in Path(os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]).read_text()
    with (
        running_node("-p", "mount.height_m:=1", "-p", "use_sim_time:=true") as tractor,
        simulator(drive) as machine,
    ):
        tractor.wait_for(lambda: machine.poll() is not None, patience_s=300)
    last = tractor.plans[-1]
    sent = (
        round(
            (
                nanoseconds(last.header.stamp)
                - min(filter(None, (nanoseconds(p.header.stamp) for p in tractor.plans)))
            )
            * 30e-9
        )
        + 1
    )
    assert last.frames_received == pytest.approx(sent, abs=1) and set(
        tractor.said("frames_lost")
    ) == {"0"}
    for name in ("color", "depth", "paired", "processed"):
        assert statistics.median(
            hz for text in tractor.said(f"{name}_hz") if (hz := float(text))
        ) == pytest.approx(30, abs=3)
    assert float(tractor.said("latency_ms")[-1]) > float(tractor.said("inference_ms")[-1]) > 0
    assert 0.5 < float(tractor.said("depth_fill")[-1]) <= 1
    assert abs(float(tractor.said("frame_age_s")[-1])) < 0.1


def test_lost_images_are_counted_and_a_starved_topic_is_named(drive):
    """F01 and F02."""
    dropped_ns = [ns for topic, ns, _ in drive if topic == COLOR][10:30:4]
    lossy = [m for m in drive[:201] if m[0] != COLOR or m[1] not in dropped_ns]
    with running_node() as tractor:
        sent = len(tractor.play(lossy))
        heard = len(tractor.diagnostics)
        tractor.wait_for(lambda: len(tractor.diagnostics) > heard + 1)
        assert (
            5
            <= int(tractor.said("frames_lost")[-1])
            <= 5 + sent - tractor.plans[-1].frames_received
        )
        tractor.play([m for m in drive if m[0] != DEPTH], laps=2)
    assert tractor.said("silent_input")[-1].startswith(DEPTH)
    assert int(tractor.said("images_unpaired")[-1]) > 50
    assert tractor.said("paired_hz")[-1] == "0.0" != tractor.said("color_hz")[-1]
    assert tractor.said("depth_hz")[-1] == "0.0" and float(tractor.said("camera_info_hz")[-1]) > 10
