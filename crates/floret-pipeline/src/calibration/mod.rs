//! Calibration files, as ROS, OpenCV, Open3D and the ZED's factory write them.

mod fields;
mod tree;
mod zed;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use floret_core::camera::Intrinsics;
use floret_core::image::DepthImage;
use floret_core::params::{Camera, FORMAT_VERSION};
use floret_msgs::CameraInfo;

use crate::settings::read_text;

pub const MILLIMETRE_M: f64 = 0.001;
/// With no size in the file, the principal point must be this near the image's middle, as a share of its side.
const MOST_OFF_CENTRE: f64 = 0.1;

pub struct Calibration {
    /// One for each image size that the file covers.
    pub views: Vec<View>,
    /// Whether it says what the lens is like once a driver has rectified it.
    fits_rectified_images: bool,
    /// What one count is in the depth pictures that go with it.
    pub depth_unit_m: f64,
}

/// Its size is zero if the file does not say.
#[derive(Clone)]
pub struct View {
    pub left: CameraInfo,
    pub right: Option<CameraInfo>,
}

impl Calibration {
    /// The files that the parameters name.
    pub fn of(camera: &Camera) -> Result<Option<Self>> {
        if camera.calibration.is_empty() {
            ensure!(
                camera.right_calibration.is_empty(),
                "camera.right_calibration needs the left eye's in camera.calibration"
            );
            return Ok(None);
        }
        let left = Self::read(camera.calibration.as_ref())?;
        if camera.right_calibration.is_empty() {
            return Ok(Some(left));
        }
        left.with_right(Self::read(camera.right_calibration.as_ref())?)
            .map(Some)
            .context(camera.right_calibration.clone())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
            if text.to_uppercase().contains("[LEFT_CAM_") {
                zed::parse(&text)
            } else {
                fields::read(&tree::parse(&text)?)
            }?
            .checked()
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn fits(&self, is_rectified: bool) -> bool {
        self.fits_rectified_images || !is_rectified
    }

    pub fn is_of_pair(&self) -> bool {
        self.views.iter().any(|view| view.right.is_some())
    }

    fn with_right(mut self, right: Self) -> Result<Self> {
        for (view, right) in self.views.iter_mut().zip(right.views) {
            view.right = Some(right.left);
        }
        self.checked()
    }

    fn checked(self) -> Result<Self> {
        for view in &self.views {
            let View { left, right } =
                view.clone().sized([2, 5].map(|i| (2.0 * view.left.k[i]).max(1.0) as u32));
            left.lens(false)?;
            right.map(|right| CameraInfo::rig(&left, &right, false)).transpose()?;
        }
        Ok(self)
    }

    /// For an image of that size, or of half of it, as the ZED's driver sends by default.
    pub fn eyes(&self, size_px: [u32; 2]) -> Result<(CameraInfo, Option<CameraInfo>)> {
        let size_of = |view: &View| [view.left.width, view.left.height];
        let fitting = match &self.views[..] {
            [only] => Some(only),
            views => [1, 2].into_iter().find_map(|times| {
                views.iter().find(|view| size_of(view) == size_px.map(|px| px * times))
            }),
        };
        let [width, height] = size_px;
        let view = fitting.with_context(|| {
            let sizes: Vec<_> = self.views.iter().map(size_of).collect();
            format!("the image is {width}x{height}, and the file covers only {sizes:?}; give the images at one of those sizes")
        })?;
        let centre = [view.left.k[2] / f64::from(width), view.left.k[5] / f64::from(height)];
        ensure!(
            size_of(view) != [0, 0]
                || centre.iter().all(|share| (share - 0.5).abs() < MOST_OFF_CENTRE),
            "the file gives no image size, and does not fit a {width}x{height} image; add image_width and image_height to it"
        );
        let View { left, right } = view.clone().sized(size_px);
        Ok((left, right))
    }

    /// Of an unrectified image of that size.
    pub fn lens(&self, size_px: [u32; 2]) -> Result<Intrinsics> {
        Ok(self.eyes(size_px)?.0.lens(false)?.resized(size_px)?)
    }
}

impl View {
    fn sized(mut self, size_px: [u32; 2]) -> Self {
        for eye in [Some(&mut self.left), self.right.as_mut()]
            .into_iter()
            .flatten()
            .filter(|eye| eye.width == 0)
        {
            [eye.width, eye.height] = size_px;
        }
        self
    }

    pub fn describe(&self) -> String {
        let CameraInfo { width, height, k: [fx, _, cx, _, fy, cy, ..], d, .. } = &self.left;
        let size = if *width == 0 { "no size".into() } else { format!("{width}x{height}") };
        let baseline = self
            .right
            .as_ref()
            .map(|right| format!(", baseline {:.1} mm", -1e3 * right.p[3] / right.p[0]));
        format!(
            "{size}, fx {fx:.3}, fy {fy:.3}, cx {cx:.3}, cy {cy:.3}, distortion {d:.5?}{}",
            baseline.unwrap_or_default()
        )
    }
}

/// A 16-bit picture file, in which both 0 and 65535 mean no reading.
pub fn decode_depth(file: &[u8], unit_m: f64) -> Result<DepthImage> {
    let (size_px, counts) = floret_vision::decode_depth_counts(file)?;
    let metres =
        |count| if count == u16::MAX { f32::NAN } else { f32::from(count) * unit_m as f32 };
    Ok(DepthImage::from_metres(size_px, counts.into_iter().map(metres))?)
}

/// A file in the form of ROS's camera calibrator, which drivers read too.
pub fn as_ros_yaml(lens: &Intrinsics) -> String {
    let CameraInfo { width, height, distortion_model, d, k, r, p, .. } = CameraInfo::of(lens);
    let matrix = |name: &str, rows: usize, data: &[f64]| {
        format!("{name}:\n  rows: {rows}\n  cols: {}\n  data: {data:.6?}\n", data.len() / rows)
    };
    let (key, version) = FORMAT_VERSION;
    [
        format!(
            "{key}: {version}\nimage_width: {width}\nimage_height: {height}\ncamera_name: camera\n"
        ),
        matrix("camera_matrix", 3, &k),
        format!("distortion_model: {distortion_model}\n"),
        matrix("distortion_coefficients", 1, &d),
        matrix("rectification_matrix", 3, &r),
        matrix("projection_matrix", 3, &p),
    ]
    .concat()
}
