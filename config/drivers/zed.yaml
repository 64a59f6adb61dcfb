# For zed_wrapper, whose defaults halve the image, and in some releases the rate.
/**:
  ros__parameters:
    general:
      grab_resolution: HD720
      grab_frame_rate: 30
      pub_resolution: NATIVE
      pub_frame_rate: 30.0
    depth:
      # It is made for a camera that stands still, and turns positional tracking on.
      depth_stabilization: 0
