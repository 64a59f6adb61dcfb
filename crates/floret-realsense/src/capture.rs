//! The SDK's frames, as Floret's images.

use anyhow::{Result, bail, ensure};
use floret_core::camera::Intrinsics;
use floret_core::image::{ColorEncoding, ColorImage, DepthEncoding, DepthImage, Encoding, Image};
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Matrix3, UnitQuaternion, Vector3};
use realsense_rust::frame::{ColorFrame, CompositeFrame, DepthFrame, FrameEx, ImageFrame};
use realsense_rust::kind::{Rs2DistortionModel, Rs2Format, Rs2TimestampDomain};
use realsense_rust::stream_profile::StreamProfile;

/// A colour image, and the depth image that the SDK paired it with.
pub struct Capture {
    /// Of the colour.
    pub stamp: Timestamp,
    /// False if it is by the camera's own counter, which drifts from the computer's clock and wraps.
    pub is_by_computers_clock: bool,
    pub color: ColorImage,
    pub color_lens: Intrinsics,
    /// `None` if the SDK had none of the same instant.
    pub depth: Option<DepthImage>,
    pub depth_lens: Intrinsics,
    pub color_from_depth: Isometry3<f64>,
}

impl Capture {
    /// `None` unless the set has a new colour frame. When one stream skips a frame, the SDK repeats
    /// its last, so `last_numbers` keeps the colour's and the depth's.
    pub fn of(set: &CompositeFrame, last_numbers: &mut Option<[u64; 2]>) -> Result<Option<Self>> {
        let (colors, depths) =
            (set.frames_of_type::<ColorFrame>(), set.frames_of_type::<DepthFrame>());
        let (Some(color), Some(depth)) = (colors.first(), depths.first()) else { return Ok(None) };
        let numbers = [color.frame_number(), depth.frame_number()];
        let before = last_numbers.replace(numbers);
        let [has_color, has_depth] =
            [0, 1].map(|i| before.is_none_or(|before| before[i] != numbers[i]));
        if !has_color {
            return Ok(None);
        }
        let encoding = match color.stream_profile().format() {
            Rs2Format::Rgb8 => ColorEncoding::Rgb8,
            Rs2Format::Bgr8 => ColorEncoding::Bgr8,
            Rs2Format::Rgba8 => ColorEncoding::Rgba8,
            Rs2Format::Bgra8 => ColorEncoding::Bgra8,
            other => bail!("its colour is {other:?}; record it as RGB8"),
        };
        let extrinsics = depth.stream_profile().extrinsics(color.stream_profile())?;
        let turn = Matrix3::from_column_slice(&extrinsics.rotation()).cast::<f64>();
        ensure!(
            turn.is_special_orthogonal(1e-2),
            "it does not say where its depth lens is; calibrate the camera"
        );
        let shift_m = Vector3::from(extrinsics.translation()).cast::<f64>();
        Ok(Some(Self {
            stamp: Timestamp::from_nanos((color.timestamp() * 1e6) as i64),
            is_by_computers_clock: color.timestamp_domain() != Rs2TimestampDomain::HardwareClock,
            color: image(color, encoding)?,
            color_lens: lens(color.stream_profile())?,
            depth: (has_depth && !are_apart(color, depth))
                .then(|| depth_image(depth))
                .transpose()?,
            depth_lens: lens(depth.stream_profile())?,
            color_from_depth: Isometry3::from_parts(
                shift_m.into(),
                UnitQuaternion::from_matrix(&turn),
            ),
        }))
    }
}

/// A camera that is set slower than any drive needs is standing still, and the SDK's pairing stands.
fn are_apart(color: &ColorFrame, depth: &DepthFrame) -> bool {
    /// Half a frame at 30 fps.
    const TOLERANCE_MS: f64 = 16.7;
    color.stream_profile().framerate() >= 15
        && color.timestamp_domain() == depth.timestamp_domain()
        && (color.timestamp() - depth.timestamp()).abs() > TOLERANCE_MS
}

fn depth_image(frame: &DepthFrame) -> Result<DepthImage> {
    let (counts, unit_m) = (image(frame, DepthEncoding::MillimetresU16)?, frame.depth_units()?);
    if (unit_m - 1e-3).abs() < 1e-6 {
        return Ok(counts);
    }
    let rows = (0..frame.height()).flat_map(|y| counts.row(y).as_chunks().0);
    let depth_m = rows.map(|count| f32::from(u16::from_le_bytes(*count)) * unit_m);
    Ok(DepthImage::from_metres(counts.size_px(), depth_m)?)
}

/// A copy, because the SDK has few buffers and drops frames while they are held.
#[expect(unsafe_code)]
fn image<Kind, E: Encoding>(frame: &ImageFrame<Kind>, encoding: E) -> Result<Image<E>> {
    // SAFETY: the SDK keeps this many bytes at that address for as long as the frame lives.
    let bytes = unsafe {
        std::slice::from_raw_parts(
            std::ptr::from_ref(frame.get_data()).cast::<u8>(),
            frame.get_data_size(),
        )
    };
    let size_px = [frame.width(), frame.height()].map(|px| px as u32);
    Ok(Image::new(size_px, frame.stride(), encoding, bytes.to_vec().into())?)
}

fn lens(profile: &StreamProfile) -> Result<Intrinsics> {
    let given = profile.intrinsics()?;
    let distortion = given.distortion();
    // The SDK projects with all of its Brown-Conrady models as OpenCV does, but for a tiny tangential term.
    let terms = match distortion.model {
        Rs2DistortionModel::None => [0.0; 5],
        Rs2DistortionModel::FThetaFisheye | Rs2DistortionModel::KannalaBrandt => {
            bail!("it has a fisheye lens; use a D400 camera")
        }
        _ => distortion.coeffs.map(f64::from),
    };
    Ok(Intrinsics::new(
        [given.width(), given.height()].map(|px| px as u32),
        [given.fx(), given.fy()].map(f64::from),
        [given.ppx(), given.ppy()].map(f64::from),
        &terms,
    )?)
}
