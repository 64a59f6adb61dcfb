//! Stands in for `realsense` in a build that does not link librealsense.

use std::path::Path;

use anyhow::{Result, bail};
use floret_core::params::Params;

use super::Camera;

const ABSENT: &str = "this build cannot open a RealSense or its recordings; build with `--features realsense`. \
                      Convert any other ROS 1 bag with `rosbags-convert --src FILE --dst DIR`";

pub fn open(_: Option<&Path>, _: &Params) -> Result<Box<dyn Camera>> {
    bail!(ABSENT)
}

pub fn check(_: &Params) -> Result<String> {
    bail!(ABSENT)
}
