# A bag that is played to the node. Its heads and faults stay out of the field's own records.
/**:
  ros__parameters:
    log.file: playback.sqlite
    tuning.file: playback-tuned.yaml
    incidents.quota_mb: 0.0
    # For a ZED's bag:
    # topics.color: /zed/zed_node/rgb/color/rect/image
