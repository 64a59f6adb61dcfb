# A D435 through its ROS driver, old or new, with depth aligned or not.
/**:
  ros__parameters:
    topics.color: /camera/camera/color/image_raw
