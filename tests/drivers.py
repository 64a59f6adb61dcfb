"""A drive as other cameras and drivers would have delivered it."""

import io
import struct
import subprocess
import time
from dataclasses import replace

import numpy as np
import pyrealsense2 as rs
from PIL import Image
from scipy.spatial.transform import Rotation

from bags import COLOR, DEPTH, TYPES, as_bgra_and_metres, depth_mm, rgb

INFO = "/camera/camera/color/camera_info"
# Colour, its info, and the optical frame.
ZED_NAMES = {
    "old": ["rgb/image_rect_color", "rgb/camera_info", "zed_left_camera_optical_frame"],
    "new": ["rgb/color/rect/image", "rgb/color/rect/camera_info", "zed_left_camera_frame_optical"],
}


def on(drive, end):
    return [message for topic, _, message in drive if topic.endswith(end)]


def with_pixels(image, pixels, **changes):
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).view("u1").ravel()
    return replace(
        image, height=height, width=width, step=len(data) // height, data=data, **changes
    )


def as_zed(topic, ns, message, names):
    color, info, frame_id = ZED_NAMES[names]
    renamed = {COLOR: color, INFO: info, DEPTH: "depth/depth_registered"}
    if topic not in renamed:
        return topic, ns, message
    message = replace(
        as_bgra_and_metres(topic, ns, message)[2], header=replace(message.header, frame_id=frame_id)
    )
    if topic == INFO:
        message = replace(message, distortion_model="rational_polynomial", d=np.zeros(8))
    return f"/zed/zed_node/{renamed[topic]}", ns, message


def as_yuv(topic, ns, image, encoding):
    """BT.601 in the studio range, with six bytes of padding on each row."""
    if topic != COLOR:
        return topic, ns, image
    matrix = np.array([[66, 129, 25], [-38, -74, 112], [112, -94, -18]], "f4") / 256
    y, u, v = np.moveaxis(rgb(image) @ matrix.T + np.array([16.5, 128.5, 128.5], "f4"), 2, 0)
    u, v = ((plane[:, ::2] + plane[:, 1::2]) / 2 for plane in (u, v))
    order = (
        [y[:, ::2], u, y[:, 1::2], v]
        if encoding == "yuv422_yuy2"
        else [u, y[:, ::2], v, y[:, 1::2]]
    )
    rows = np.pad(np.dstack(order).astype("u1").reshape(image.height, -1), [(0, 0), (0, 6)])
    return topic, ns, replace(image, encoding=encoding, step=rows.shape[1], data=rows.ravel())


def rvl(counts):
    values = counts.ravel().astype(np.int64)
    edges = np.flatnonzero(np.diff(values > 0, prepend=False, append=False))
    runs = np.diff(edges, prepend=0, append=[len(values)] * 2).reshape(-1, 2)
    steps = np.diff(values[values > 0], prepend=0)
    places = np.repeat(np.cumsum(runs[:, 1]) - runs[:, 1], 2)
    numbers = np.insert(np.where(steps < 0, -2 * steps - 1, 2 * steps), places, runs.ravel())
    rests = numbers[:, None] >> 3 * np.arange(8)
    nibbles = (rests & 7 | (rests > 7) << 3)[(rests > 0) | (np.arange(8) == 0)]
    words = np.pad(nibbles, (0, -len(nibbles) % 8)).reshape(-1, 8) @ 16 ** np.arange(8)[::-1]
    return struct.pack("<II", *counts.shape[::-1]) + words.astype("<u4").tobytes()


def as_compressed_depth(topic, ns, image, encoding, codec):
    """At half the size, which loses nothing of the simulator's depth."""
    if topic != DEPTH:
        return topic, ns, image
    counts, header = depth_mm(image)[::2, ::2], b"\xff\xff\xff\xff" + b"junkjunk"
    if encoding == "32FC1":
        a, b = 10100.0, -1009.0
        counts = np.where(counts > 200, a * 1000 / counts.clip(1) + b, 0).clip(0).astype("u2")
        header = struct.pack("<iff", -1, a, b)
    png = io.BytesIO()
    Image.fromarray(counts).save(png, "png", compress_level=1)
    data = np.frombuffer(header + (rvl(counts) if codec == "rvl" else png.getvalue()), "u1")
    form = f"{encoding}; compressedDepth {codec}".strip()
    return (
        f"{topic}/compressedDepth",
        ns,
        TYPES.types["sensor_msgs/msg/CompressedImage"](image.header, form, data),
    )


def as_vga(topic, ns, message):
    """What a D435 makes of 640x480: the middle three quarters, at two thirds of the size."""
    if topic == COLOR:
        pixels = Image.fromarray(rgb(message)).resize((640, 480), Image.BOX, (160, 0, 1120, 720))
        message = with_pixels(message, np.asarray(pixels))
    elif topic == DEPTH:
        rows, columns = ((np.arange(count) * 1.5 + 0.75).astype(int) for count in (480, 640))
        message = with_pixels(message, depth_mm(message)[np.ix_(rows, columns + 160)])
    elif topic == INFO:
        k = np.array(
            [[2 / 3, 0, -160 * 2 / 3 - 1 / 6], [0, 2 / 3, -1 / 6], [0, 0, 1]]
        ) @ message.k.reshape(3, 3)
        message = replace(message, width=640, height=480, k=k.ravel())
    return topic, ns, message


def mount_on_tf(header, position_m, turn_deg):
    down = Rotation.from_matrix([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
    quaternion = (Rotation.from_euler("xyz", turn_deg, degrees=True) * down).as_quat()
    kind = lambda name: TYPES.types[f"geometry_msgs/msg/{name}"]  # noqa: E731
    transform = kind("Transform")(kind("Vector3")(*position_m), kind("Quaternion")(*quaternion))
    link = kind("TransformStamped")(
        replace(header, frame_id="base_link"), header.frame_id, transform
    )
    return TYPES.types["tf2_msgs/msg/TFMessage"]([link])


def write_video(path, pictures):
    height, width = pictures[0].shape[:2]
    source = [
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        f"{width}x{height}",
        "-r",
        "30",
        "-i",
        "-",
    ]
    command = ["ffmpeg", "-v", "error", *source, "-c:v", "mjpeg", "-q:v", "2", path]
    subprocess.run(command, input=b"".join(picture.tobytes() for picture in pictures), check=True)
    return path


def write_factory_file(path, left, right):
    """From the two camera infos of a 1080p pair."""
    text = ""
    for side, info in (("LEFT", left), ("RIGHT", right)):
        values = zip(
            ["fx", "cx", "fy", "cy", "k1", "k2"], [*info.k[[0, 2, 4, 5]], *info.d], strict=False
        )
        text += f"[{side}_CAM_FHD]\n" + "".join(f"{key}={value}\n" for key, value in values)
    from_left, from_right = (Rotation.from_matrix(info.r.reshape(3, 3)) for info in (left, right))
    shift_mm = from_right.inv().apply([-1000 * right.p[3] / right.p[0], 0, 0])
    turn = (from_right.inv() * from_left).as_rotvec()
    values = zip(
        ["Baseline", "TY", "TZ", "RX_FHD", "CV_FHD", "RZ_FHD"], [*shift_mm, *turn], strict=True
    )
    path.write_text(text + "[STEREO]\n" + "".join(f"{key}={value}\n" for key, value in values))
    return path


def write_sdk_recording(path, drive):
    """Records a drive with unaligned depth through librealsense's software camera."""
    device, streams = rs.software_device(), []
    for uid, (name, kind, form, size) in enumerate(
        [
            ("depth", rs.stream.depth, rs.format.z16, 2),
            ("color", rs.stream.color, rs.format.rgb8, 3),
        ]
    ):
        info, lens, stream = (
            on(drive, f"/{name}/camera_info")[0],
            rs.intrinsics(),
            rs.video_stream(),
        )
        lens.width, lens.height, lens.coeffs = info.width, info.height, list(info.d)
        lens.fx, lens.ppx, lens.fy, lens.ppy = info.k[[0, 2, 4, 5]]
        lens.model = rs.distortion.brown_conrady
        stream.type, stream.fmt, stream.bpp, stream.uid, stream.fps = kind, form, size, uid, 30
        stream.width, stream.height, stream.intrinsics = info.width, info.height, lens
        sensor = device.add_sensor(name)
        streams.append((sensor, sensor.add_video_stream(stream), size))
    (depth_sensor, depth_profile, _), (_, color_profile, _) = streams
    depth_sensor.add_read_only_option(rs.option.depth_units, 0.001)
    link, extrinsics = on(drive, "/tf_static")[0].transforms[0].transform, rs.extrinsics()
    turn = Rotation.from_quat([getattr(link.rotation, axis) for axis in "xyzw"])
    extrinsics.rotation = list(turn.as_matrix().T.ravel())
    extrinsics.translation = [getattr(link.translation, axis) for axis in "xyz"]
    depth_profile.register_extrinsics_to(color_profile, extrinsics)

    recorder = rs.recorder(str(path), device)
    for sensor, profile, _ in streams:
        sensor.open(profile)
        sensor.start(lambda _: None)
    for number, images in enumerate(
        zip(on(drive, "image_rect_raw"), on(drive, COLOR), strict=True)
    ):
        for (sensor, profile, size), image in zip(streams, images, strict=True):
            frame = rs.software_video_frame()
            frame.pixels, frame.bpp, frame.stride = image.data.copy(), size, image.step
            frame.timestamp = image.header.stamp.sec * 1e3 + image.header.stamp.nanosec / 1e6
            frame.domain, frame.frame_number = rs.timestamp_domain.global_time, number + 1
            frame.profile, frame.depth_units = profile.as_video_stream_profile(), 0.001
            sensor.on_video_frame(frame)
        # The recorder drops frames that come faster than it writes.
        time.sleep(0.1)
    for sensor, _, _ in streams:
        sensor.stop()
        sensor.close()
    del recorder
    return path
