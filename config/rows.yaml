# Several rows, each with a node in its own namespace. A file of your own comes after this one.
/**/floret:
  ros__parameters:
    # With no leading slash, it is the row's own: /row1/camera/color/image_raw.
    topics.color: camera/color/image_raw
    # Each node takes one core, so that rows do not wait for each other.
    detector.threads: 1

# /row1/floret:
#   ros__parameters:
#     mount.height_m: 1.0
#     mount.y_m: 0.35
#     # To open the camera in the node, in place of a driver:
#     camera.source: realsense
#     camera.device: "021222070560"
#     frames.camera: row1_color_optical_frame
