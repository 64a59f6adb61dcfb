# A D435 that the node opens itself, with no ROS driver.
/**:
  ros__parameters:
    camera.source: realsense
    # With several cameras, its serial number, in quotes.
    # camera.device: "021222070560"
    # Under a hood with lamps, fix the exposure. `floret doctor` gives the longest for your speed.
    # camera.exposure_ms: 2.0
    # camera.gain: 64.0
