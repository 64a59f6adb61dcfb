"""Bags through Python's `rosbags`, which shares no code with Floret."""

import io
import struct
from dataclasses import fields, replace
from pathlib import Path

import lz4.frame
import numpy as np
from PIL import Image
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

TYPES = get_typestore(Stores.ROS2_JAZZY)
for path in (Path(__file__).parents[1] / "interfaces/floret_interfaces/msg").iterdir():
    TYPES.register(get_types_from_msg(path.read_text(), f"floret_interfaces/msg/{path.stem}"))
TIME = "builtin_interfaces/msg/Time"
COLOR = "/camera/camera/color/image_raw"
DEPTH = "/camera/camera/aligned_depth_to_color/image_raw"


def read_drive(folder):
    """(topic, time in ns, message) for each message, decoded by the definitions in the bag."""
    with AnyReader([folder]) as reader:
        messages = reader.messages()
        return [(c.topic, ns, reader.deserialize(raw, c.msgtype)) for c, ns, raw in messages]


def write_bag(folder, drive, storage="MCAP", packing=None, spoil=lambda topic, raw: raw):
    """`packing` is FILE, MESSAGE, STORAGE or lz4. A message that is spoilt to None is left out."""
    writer = Writer(folder, version=9, storage_plugin=StoragePlugin[storage])
    if packing:
        mode = CompressionMode["STORAGE" if packing == "lz4" else packing]
        writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        if packing == "lz4":
            writer.storage.compression, writer.storage.compressor = "lz4", lz4.frame.compress
        connections = {}
        for topic, ns, message in drive:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPES)
            if (raw := spoil(topic, TYPES.serialize_cdr(message, kind))) is not None:
                writer.write(connections[topic], ns, raw)
    return folder


def own_message(name, **given):
    """One of Floret's, with the other fields left empty."""
    kind, never = TYPES.types[f"floret_interfaces/msg/{name}"], TYPES.types[TIME](0, 0)
    empty = {"valid_until": never, "faults": [], "targets": [], "acknowledged": []}
    names = [field.name for field in fields(kind) if field.name.islower() and field.name[0] != "_"]
    return kind(**{name: (empty | given).get(name, 0) for name in names})


def rgb(image):
    return image.data.reshape(image.height, image.width, 3)


def depth_mm(image):
    return image.data.view("<u2").reshape(image.height, image.width)


def as_bgra_and_metres(topic, ns, image):
    if topic == COLOR:
        pixels = np.dstack([rgb(image)[..., ::-1], rgb(image)[..., 0]])
        image = replace(image, encoding="bgra8", step=image.width * 4, data=pixels.ravel())
    elif topic == DEPTH:
        metres = np.where(depth_mm(image) > 0, depth_mm(image) / 1000, np.nan).astype("<f4")
        image = replace(
            image, encoding="32FC1", step=image.width * 4, data=metres.view("u1").ravel()
        )
    return topic, ns, image


def as_compressed(topic, ns, image, float_depth=False):
    """As image_transport's plugins write them."""
    file = io.BytesIO()
    if topic == COLOR:
        topic, form = f"{topic}/compressed", "rgb8; jpeg compressed bgr8"
        Image.fromarray(rgb(image)).save(file, "jpeg", quality=95)
    elif topic == DEPTH:
        counts, a, b = depth_mm(image), 10100.0, -1009.0
        if float_depth:
            counts = np.where(counts > 200, a * 1000 / counts.clip(1) + b, 0).clip(0).astype("u2")
        topic = f"{topic}/compressedDepth"
        form = "32FC1; compressedDepth png" if float_depth else "16UC1; compressedDepth"
        file.write(struct.pack("<iff", 0, a, b))
        png = io.BytesIO()
        Image.fromarray(counts).save(png, "png", compress_level=1)
        file.write(png.getvalue())
    else:
        return topic, ns, image
    data = np.frombuffer(file.getvalue(), np.uint8)
    return topic, ns, TYPES.types["sensor_msgs/msg/CompressedImage"](image.header, form, data)


def as_tf(topic, ns, odometry):
    if topic != "/odom":
        return topic, ns, odometry
    make, pose = TYPES.types, odometry.pose.pose
    shift = make["geometry_msgs/msg/Vector3"](pose.position.x, pose.position.y, pose.position.z)
    transform = make["geometry_msgs/msg/Transform"](shift, pose.orientation)
    link = make["geometry_msgs/msg/TransformStamped"](odometry.header, "base_link", transform)
    return "/tf", ns, make["tf2_msgs/msg/TFMessage"]([link])


def as_speed(topic, ns, message):
    """The nominal 3 km/h, blind to the surges."""
    if topic != "/odom":
        return topic, ns, message
    return "/speed", ns, TYPES.types["std_msgs/msg/Float64"](3 / 3.6)
