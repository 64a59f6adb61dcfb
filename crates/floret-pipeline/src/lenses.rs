//! Which calibration holds for an image: a file's, or the camera's own.

use anyhow::{Context, Result};
use floret_core::camera::{Intrinsics, StereoRig};
use floret_core::params::Params;
use floret_msgs::{CameraInfo, Stamped, plain};

use crate::Role;
use crate::calibration::Calibration;

pub struct Lenses {
    file: Option<Calibration>,
    /// The last of each camera info.
    color: Option<CameraInfo>,
    depth: Option<Stamped<CameraInfo>>,
    right: Option<CameraInfo>,
    pub is_rectified: bool,
}

impl Lenses {
    pub fn new(params: &Params) -> Result<Self> {
        Ok(Self {
            file: Calibration::of(&params.camera)?,
            color: None,
            depth: None,
            right: None,
            is_rectified: false,
        })
    }

    pub fn hear(&mut self, role: Role, info: Stamped<CameraInfo>) {
        if self.color.is_none()
            && role == Role::CameraInfo
            && self.file.is_some()
            && self.file().is_none()
        {
            tracing::warn!(
                "camera.calibration is of raw images, and these are rectified, so their camera info is used"
            );
        }
        match role {
            Role::DepthInfo => self.depth = Some(info),
            Role::RightInfo => self.right = Some(info.value),
            _ => self.color = Some(info.value),
        }
    }

    pub fn is_known(&self) -> bool {
        self.file().is_some() || self.color.is_some()
    }

    /// For an image of that size. `None` until a camera info has come.
    pub fn color(&self, size_px: [u32; 2]) -> Result<Option<Intrinsics>> {
        let Some((left, _)) = self.eyes(size_px)? else { return Ok(None) };
        Ok(Some(left.lens(self.is_rectified)?.resized(size_px)?))
    }

    pub fn depth(&self, frame_id: &str) -> Result<Option<Intrinsics>> {
        let own = self.depth.as_ref().filter(|info| plain(&info.frame_id) == plain(frame_id));
        Ok(own.map(|info| info.value.lens(false)).transpose()?)
    }

    pub fn rig(&self, size_px: [u32; 2]) -> Result<StereoRig> {
        let eyes = self
            .eyes(size_px)?
            .and_then(|(left, right)| Some((left, right.or(self.right.clone())?)));
        let (left, right) = eyes.context(
            "this is a stereo pair, and nothing says how its lenses lie; set camera.calibration to the ZED's factory \
             file, or to calibration/zed2.conf if the images are rectified already",
        )?;
        Ok(CameraInfo::rig(&left, &right, self.is_rectified)?.resized(size_px)?)
    }

    fn file(&self) -> Option<&Calibration> {
        self.file.as_ref().filter(|file| file.fits(self.is_rectified))
    }

    fn eyes(&self, size_px: [u32; 2]) -> Result<Option<(CameraInfo, Option<CameraInfo>)>> {
        match self.file() {
            Some(file) => Ok(Some(file.eyes(size_px).context("camera.calibration")?)),
            None => Ok(self.color.clone().map(|info| (info, None))),
        }
    }
}
