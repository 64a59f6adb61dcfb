# The simulated harvester. The node and the simulator both read this, so that they have the same cutter.
/**:
  ros__parameters:
    mount.height_m: 1.0
    # The default 3 s would take minutes over a short row.
    cutter.cycle_s: 1.0
    log.file: simulator.sqlite
    tuning.file: simulator-tuned.yaml
    incidents.quota_mb: 0.0
