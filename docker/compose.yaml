# Put the rig's parameters in docker/data/rig.yaml, then: docker compose --profile cpu up
x-floret: &floret
  command: [ros2, launch, floret, d435.launch.py, "params:=/data/rig.yaml"]
  restart: unless-stopped
  # DDS finds its peers on the host's network, and passes images through the host's /dev/shm.
  network_mode: host
  ipc: host
  # Shared memory works only between programs of one user, so this must be the controller's.
  user: ${FLORET_USER:-0}
  group_add: [video, plugdev]
  environment:
    ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
  volumes:
    # Parameters, the harvest log and incidents.
    - ./data:/data
    # A camera that is plugged in again gets new device files.
    - /dev:/dev
  # Video devices, and USB ones.
  device_cgroup_rules: ["c 81:* rmw", "c 189:* rmw"]

services:
  cpu:
    <<: *floret
    profiles: [cpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  cuda:
    <<: *floret
    profiles: [cuda]
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
