# For realsense2_camera 4.55 and later.
/**:
  ros__parameters:
    # With several cameras, its serial number after an underscore.
    # serial_no: _021222070560
    enable_sync: true
    rgb_camera.color_profile: 1280x720x30
    # This size reads from 0.2 m, where 1280x720 needs 0.28 m.
    depth_module.depth_profile: 848x480x30
    # Floret aligns only the depth that it reads.
    align_depth.enable: false
    # Otherwise the frame rate falls in dim light.
    rgb_camera.auto_exposure_priority: false
    enable_infra1: false
    enable_infra2: false
