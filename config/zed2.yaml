# A ZED-2 through its ROS driver, old or new. With no depth topic, its left and right images are matched.
/**:
  ros__parameters:
    topics.color: /zed/zed_node/rgb/color/rect/image
