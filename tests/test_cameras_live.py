"""The node and the doctor, with drivers as they come and with cameras of its own."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

import drivers
from bags import COLOR, DEPTH, TYPES, as_compressed, read_drive, rgb, write_bag
from live import ros_arguments, running_node
from programs import floret, json_lines, replay, table

CONFIG = Path(__file__).parents[1] / "config"
KINDS = {"Image": Image, "CompressedImage": CompressedImage, "CameraInfo": CameraInfo}
ARMABLE = ros_arguments({"mount.height_m": 1, "cutter.cycle_s": 0})
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def targets(tractor):
    return {target.head_id: target for plan in tractor.plans for target in plan.targets}


def become(tractor, drive, qos=5):
    """Publishes that drive's camera topics in place of the usual ones."""
    for topic in [topic for topic in tractor.publishers if topic != "/odom"]:
        tractor.node.destroy_publisher(tractor.publishers.pop(topic))
    for topic, name in {
        t: m.__msgtype__.split("/")[-1] for t, _, m in drive if t != "/odom"
    }.items():
        tractor.publishers[topic] = tractor.node.create_publisher(KINDS[name], topic, qos)


def test_a_best_effort_zed_under_its_old_names_is_found_from_the_shipped_settings(tmp_path):
    """F03, F49 and F50."""
    floret(
        "simulate", "--seed", 2001, "--scenario", "zed2-default", "--plants", 4, "--out", tmp_path
    )
    drive = [drivers.as_zed(*m, "old") for m in read_drive(tmp_path)]
    with running_node("--params-file", CONFIG / "zed2.yaml", *ARMABLE, is_ready=False) as tractor:
        become(tractor, drive, qos_profile_sensor_data)
        tractor.wait_until_ready()
        tractor.arm()
        tractor.play(drive)
        tractor.idle(time.time_ns() + 100_000_000)
    ripe_mm = [
        mm
        for head in table(tmp_path / "truth.csv")
        if 100 < (mm := float(head["diameter_mm"])) < 200
    ]
    assert ripe_mm and [t.diameter_mm for t in targets(tractor).values()] == pytest.approx(
        ripe_mm, abs=10
    )
    assert tractor.said("image_px")[-1] == "640x360"


def test_compressed_transports_and_a_mount_from_tf_are_enough_to_arm(drive):
    packed = [as_compressed(*m) for m in drive[:121]]
    link = drivers.mount_on_tf(drivers.on(drive, COLOR)[0].header, [0.0, 0.0, 1.0], [0, 0, 0])
    with running_node(is_ready=False) as tractor:
        become(tractor, packed)
        fixed = tractor.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        fixed.publish(bytes(TYPES.serialize_cdr(link, link.__msgtype__)))
        tractor.wait_until_ready()
        tractor.wait_for(fixed.get_subscription_count)
        assert not tractor.arm().success
        tractor.play(packed)
        tractor.wait_for(lambda: tractor.plans[-1].frames_processed > 10)
        assert tractor.arm().success


def test_no_publisher_is_told_apart_from_no_data_and_similar_topics_are_listed(drive):
    """F04 and F51."""
    renamed = [
        (topic.replace("aligned_depth_to_color", "range"), *rest) for topic, *rest in drive[:5]
    ]
    with running_node(is_ready=False) as tractor:
        become(tractor, renamed)
        tractor.wait_for(
            lambda: any("range/image_raw" in text for text in tractor.said("silent_input"))
        )
        tractor.wait_for(
            lambda: any(
                f"{COLOR} has a publisher (tractor), but no data" in text
                for text in tractor.said("silent_input")
            )
        )
    missing = [text for text in tractor.said("silent_input") if "range/image_raw" in text]
    assert missing[-1].startswith(f"{DEPTH} has no publisher; set topics.depth to one of")
    assert any("/dev/shm" in text for text in tractor.said("silent_input"))


@pytest.mark.parametrize(("name", "key"), [("image_raw", "color"), ("camera_info", "camera_info")])
def test_a_missing_colour_or_info_topic_is_named_with_the_one_like_it(drive, name, key):
    """F51."""
    missing = f"/camera/camera/color/{name}"
    renamed = [(topic.replace(missing, f"{missing}2"), *rest) for topic, *rest in drive[:5]]
    wanted = f"{missing} has no publisher; set topics.{key} to one of: {missing}2"
    with running_node(is_ready=False) as tractor:
        become(tractor, renamed)
        tractor.wait_for(lambda: any(wanted in text for text in tractor.said("silent_input")))


def test_depth_pointed_at_colour_is_one_clear_error(drive):
    """F09."""
    with running_node(
        "-p", f"topics.depth:={COLOR}", is_ready=False, stderr=subprocess.PIPE
    ) as tractor:
        tractor.wait_for(lambda: tractor.publishers[COLOR].get_subscription_count() == 2)
        tractor.play(drive[:81])
        tractor.wait_for(lambda: tractor.said("error"))
    (error,) = (line for line in tractor.process.stderr if "ERROR" in line)
    assert COLOR in error and '"rgb8"' in error and "16UC1" in error


def test_the_node_plays_an_sdk_recording_itself_and_publishes_it_for_a_recorder(
    unaligned, sdk_recording, tmp_path
):
    topics = {
        "color/image_raw": Image,
        "depth/image_rect_raw": Image,
        "color/camera_info": CameraInfo,
        "depth/camera_info": CameraInfo,
    }
    heard = []

    def record(tractor, topic, kind, qos):
        name = f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"
        keep = lambda raw: heard.append((topic, time.time_ns(), raw, name))  # noqa: E731
        tractor.node.create_subscription(kind, topic, keep, qos, raw=True)

    settings = [
        "--params-file",
        CONFIG / "d435-direct.yaml",
        "-p",
        f"camera.device:={sdk_recording}",
    ]
    with running_node(*settings, is_ready=False, stderr=subprocess.PIPE) as tractor:
        for topic, kind in topics.items():
            record(tractor, f"/floret/{topic}", kind, 30)
        record(tractor, "/tf_static", TFMessage, LATCHED)
        tractor.wait_for_line(tractor.process, "the recording has ended")
        tractor.idle(time.time_ns() + 200_000_000)
        assert not tractor.publishers[COLOR].get_subscription_count()
    assert all(plan.simulated for plan in tractor.plans) and tractor.plans[-1].frames_processed > 40
    messages = [(topic, ns, TYPES.deserialize_cdr(raw, name)) for topic, ns, raw, name in heard]
    heads, _ = replay(
        write_bag(tmp_path / "bag", messages), tmp_path / "out", "--set", "health.max_frame_age_s=1"
    )
    last = table(unaligned / "truth.csv")[-1]
    assert float(heads[-1]["diameter_mm"]) == pytest.approx(float(last["diameter_mm"]), abs=8)


def test_a_camera_that_is_not_there_is_a_fault_and_is_looked_for():
    with running_node(
        "--params-file",
        CONFIG / "d435-direct.yaml",
        "-p",
        "camera.device:=123456789",
        is_ready=False,
    ) as tractor:
        tractor.wait_for(lambda: len(tractor.said("error")) > 2)
        tractor.wait_for(
            lambda: tractor.plans and "frames_missing" in [f.kind for f in tractor.plans[-1].faults]
        )
    assert "realsense: no " in tractor.said("error")[-1] and tractor.process.returncode == 0


def test_a_webcam_with_no_odometry_gives_no_target(drive, tmp_path):
    video = drivers.write_video(
        tmp_path / "row.avi", [rgb(image) for image in drivers.on(drive, COLOR)]
    )
    settings = {
        "camera.source": "webcam",
        "camera.device": video,
        "reference.length_mm": 100,
        "reference.length_px": 204,
    }
    with running_node(*ARMABLE, *ros_arguments(settings), is_ready=False) as tractor:
        tractor.wait_for(tractor.arming.service_is_ready)
        assert tractor.arm().success
        tractor.wait_for(lambda: tractor.plans and tractor.plans[-1].frames_received > 120)
    assert "motion_lost" in [fault.kind for fault in tractor.plans[-1].faults] and not targets(
        tractor
    )


def test_the_doctor_hears_a_running_system_and_faults_a_clock_that_is_out(drive):
    small = [drivers.as_vga(*m) for m in drive[:121]]
    with running_node(*ARMABLE) as tractor, ThreadPoolExecutor() as pool:
        options = ["--live", "--json", "--set", "motion.clock_offset_s=1"]
        doctor = pool.submit(floret, "doctor", *options, exit_code=1)
        while not doctor.done():
            tractor.play(small)
    checks = json_lines(doctor.result().stdout)
    lines = {(check["subject"], check["verdict"]): check["finding"] for check in reversed(checks)}
    assert COLOR in lines["color", "ok"] and "reliable" in lines["depth", "ok"], json.dumps(checks)
    assert "640x480" in lines["frames", "ok"] and "disarmed" in lines["node", "ok"]
    assert "color is -0.9" in lines["clock", "fail"] and "odometry" in lines["clock", "ok"]
    assert "this camera" in lines["mount", "warn"]
