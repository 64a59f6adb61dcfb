#!/usr/bin/env bash
set -e

source /opt/ros/jazzy/setup.bash
source /opt/floret/local_setup.bash
exec "$@"
