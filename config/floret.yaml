# Every parameter, at its default. Copy it, and keep what you change.
/**:
  ros__parameters:
    # The colour image. Its driver's older name for it, and its compressed form, are found too.
    topics.color: "/camera/camera/color/image_raw"
    # The depth image. Left as it is, it is the one that the driver publishes beside `topics.color`.
    topics.depth: "/camera/camera/aligned_depth_to_color/image_raw"
    # The colour camera's calibration. Left as it is, it is the one beside `topics.color`.
    topics.camera_info: "/camera/camera/color/camera_info"
    # The right image of a stereo pair, to match in place of depth. Empty looks for it if there is no depth.
    topics.right: ""
    # `nav_msgs/Odometry`. Without it, the pose comes from `/tf`, then from `topics.speed`.
    topics.odometry: "/odom"
    # A `std_msgs/Float64` of the forward speed in metres a second.
    topics.speed: "/speed"
    # A `sensor_msgs/NavSatFix`, for a replay's map of the heads left standing.
    topics.gnss: "/fix"
    # Where replay, the Modbus bridge and the simulator find the node's `plan`, `arm` and `report`.
    topics.node: "/floret"
    # Subscribe to the images reliably if their publisher is reliable. Off, it is always best effort.
    topics.reliable_images: true
    # Where the node's images come from: `topics`, or a `realsense` or `webcam` that it opens itself.
    camera.source: "topics"
    # A RealSense's serial number, a webcam's device, or a recording of either. Empty takes the only one.
    camera.device: ""
    # The colour image to ask that camera for.
    camera.width_px: 1280.0
    # Likewise.
    camera.height_px: 720.0
    # Likewise. It is also the rate of an image folder, and the one that `floret doctor` advises for.
    camera.rate_hz: 30.0
    # That camera's colour exposure. Not set, it is automatic, at the full frame rate.
    # camera.exposure_ms: 1.0
    # Its gain, in its own units, to go with `camera.exposure_ms`.
    # camera.gain: 1.0
    # A ROS, OpenCV, Open3D or ZED calibration file, in place of the camera's own word.
    camera.calibration: ""
    # The right camera's ROS calibration file, for a stereo pair that has one for each eye.
    camera.right_calibration: ""
    # Multiplies every depth. `floret calibrate depth` finds it. It is not a unit.
    camera.depth_scale: 1.0
    # With no depth: the length of an object that was held as high as the crowns.
    # reference.length_mm: 1.0
    # How long that object was in the image.
    # reference.length_px: 1.0
    # The frame that `/tf` gives the machine's pose in.
    frames.ground: "odom"
    # The frame that is fixed to the implement, which `mount.*` is measured in.
    frames.machine: "base_link"
    # The colour frame of a camera that the node opens itself. Topics name their own.
    frames.camera: "camera_color_optical_frame"
    # The colour lens above the ground. Until it is set, the mount comes from TF, but for any other `mount.*` that is not zero. With neither, 1 m stands in, and the node refuses to arm.
    # mount.height_m: 1.0
    # The lens ahead of `base_link`.
    mount.x_m: 0.0
    # The lens to the left of `base_link`.
    mount.y_m: 0.0
    # From looking straight down; positive looks left.
    mount.roll_deg: 0.0
    # From looking straight down; positive looks back.
    mount.pitch_deg: 0.0
    # From the top of the image being forward; positive turns it left.
    mount.yaw_deg: 0.0
    # The antenna ahead of `base_link`.
    gnss.x_m: 0.0
    # The antenna to the left of `base_link`.
    gnss.y_m: 0.0
    # The central share of the image, across the row, that is searched for heads.
    roi.width_fraction: 0.5
    # A head farther than this to either side of the camera belongs to another row.
    roi.corridor_half_width_m: 0.25
    # A picture that is white where the camera sees the machine. Heads and motion are not looked for there. Empty excludes nothing.
    roi.exclusion_mask: ""
    # A crown lower than this is left. Applies once the mount is known.
    roi.min_crown_height_m: 0.1
    # An ONNX export of a detector, such as YOLOv8. Empty selects the built-in starter model.
    detector.model: ""
    # `auto`, `cpu`, `cuda` or `tensorrt`. `auto` takes CUDA if it works, and else the CPU.
    detector.device: "auto"
    # Detections that score this or less are dropped.
    detector.min_score: 0.4
    # CPU threads for the network. A replay gives each, up to four, a frame of its own.
    detector.threads: 2.0
    # Measure motion in the pictures. Off, odometry is needed and is believed as it is.
    motion.use_pictures: true
    # Added to a frame's stamp to get odometry's time. Up to 0.2 s more is found while driving.
    motion.clock_offset_s: 0.0
    # True distance over odometry's. The pictures go on refining it while driving.
    motion.odometry_scale: 1.0
    # What matches a sighting to a head: `position`, `appearance` or `both`.
    tracking.cues: "both"
    # The error of one frame's pose that does not carry over to the next, such as shake.
    tracking.pose_sd_m: 0.006
    # Multiplies every diameter. `floret eval sizing` fits it to caliper measurements.
    sizing.scale: 1.0
    # Narrower heads are left to grow.
    grade.min_diameter_mm: 100.0
    # Wider heads are oversize.
    grade.max_diameter_mm: 200.0
    # How sure it must be that a head is big enough to cut it, or oversize to call it so.
    grade.confidence: 0.8
    # Whether sizes mean a head's `mean` or its `longest` diameter.
    grade.diameter: "mean"
    # Names of the size grades, smallest first.
    grade.names: ["small", "medium", "large"]
    # Where each grade ends and the next begins.
    grade.bounds_mm: [130.0, 165.0]
    # Cut oversize heads as the grade `oversize`, in place of leaving them.
    grade.cut_oversize: false
    # Classes of a multi-class model that are never cut, in any letter case.
    grade.leave_classes: ["immature", "overripe", "damaged"]
    # Crown with a hue below this is discoloured: brown is near 30, yellow 55, green 90 and up.
    grade.discoloured_hue_deg: 60.0
    # A head is left if more of its visible crown than this is discoloured. 1 turns the check off.
    grade.max_discoloured_fraction: 0.4
    # A file from `floret mass fit`. Empty selects the built-in broccoli model.
    mass.model: ""
    # How far the first arm's knife follows behind the camera.
    cutter.distance_m: 1.5
    # How far the cutter's axes are turned to the left from the machine's, about the camera.
    cutter.heading_deg: 0.0
    # How far to the left of where it is sent the knife lands.
    cutter.side_offset_m: 0.0
    # How far above where it is sent the knife lands.
    cutter.height_offset_m: 0.0
    # How long after its time a stroke lands. Targets arrive this much sooner.
    cutter.delay_s: 0.0
    # From one stroke until that arm can set off for its next head.
    cutter.cycle_s: 3.0
    # How many arms there are, one behind the other.
    cutter.arms: 1.0
    # How far each arm follows behind the one before.
    cutter.arm_spacing_m: 0.5
    # How fast an arm moves sideways and up or down.
    cutter.travel_m_per_s: 1.0
    # How far an arm reaches to either side of the camera.
    cutter.side_reach_m: 0.25
    # The lowest that the knife can cut. Applies once the mount is known.
    cutter.min_height_m: 0.0
    # The highest that the knife can cut. Applies once the mount is known.
    cutter.max_height_m: 0.8
    # This near its arm, a target becomes the controller's. At most half of `cutter.distance_m` is used.
    cutter.commit_distance_m: 0.2
    # The advised speed is never above this.
    cutter.max_speed_m_per_s: 0.83
    # A target is withdrawn if the pose has drifted by more than this deviation since it was seen.
    cutter.tolerance_m: 0.04
    # How far below the top of the crown the stem is cut.
    cutter.stem_length_m: 0.15
    # A frame that is older than this, once it has been measured, is late and is not used.
    health.max_frame_age_s: 0.3
    # Where the node records incidents. Empty selects `floret/incidents` in `$ROS_HOME`, or in `~/.ros`.
    incidents.folder: ""
    # The most that this node's incidents take there. The oldest are deleted. 0 records none.
    incidents.quota_mb: 1000.0
    # Keep whole frames too, for this much of the end. Each second takes 140 MB of memory at 720p.
    incidents.frames_s: 0.0
    # The node's harvest log. Empty selects `floret/harvest.sqlite` in `$ROS_HOME`, or in `~/.ros`.
    log.file: ""
    # Where the node's `save` service writes. Empty selects `floret/tuned/NODE.yaml` in `$ROS_HOME`, or in `~/.ros`.
    tuning.file: ""
