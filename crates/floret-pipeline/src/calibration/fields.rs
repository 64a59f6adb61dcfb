//! Finds a lens among the names that different tools give its numbers.

use anyhow::{Context, Result, bail, ensure};
use floret_core::camera::{Intrinsics, StereoRig};
use floret_core::params::FORMAT_VERSION;
use floret_msgs::CameraInfo;
use nalgebra::{Isometry3, Matrix3, UnitQuaternion, Vector3};
use serde_json::{Map, Value};

use super::{Calibration, MILLIMETRE_M, View};

const MATRIX: [&str; 4] = ["camera_matrix", "cameramatrix", "k", "m1"];
const DISTORTION: [&str; 6] =
    ["distortion_coefficients", "distortion", "dist_coeffs", "distcoeffs", "d", "d1"];
const PROJECTION: [&str; 3] = ["projection_matrix", "projection", "p"];
const RECTIFICATION: [&str; 3] = ["rectification_matrix", "rectification", "r"];

struct Fields<'a>(&'a Map<String, Value>);

pub fn read(entries: &Map<String, Value>) -> Result<Calibration> {
    let fields = Fields(entries);
    let (key, known) = FORMAT_VERSION;
    if let Some([version]) =
        fields.exactly(&[key])?.filter(|[version]| *version != f64::from(known))
    {
        bail!("its {key} is {version}, which this release does not know; use a newer Floret");
    }
    let [width, height] =
        [["image_width", "width"], ["image_height", "height"]].map(|names| fields.exactly(&names));
    let [width, height] =
        width?.zip(height?).map_or([0; 2], |([width], [height])| [width as u32, height as u32]);
    let (d, p) = (fields.numbers(&DISTORTION)?.unwrap_or_default(), fields.exactly(&PROJECTION)?);
    // Only ROS's files have a projection. Its plumb_bob has five terms, and its fisheye model four.
    ensure!(
        fields.numbers(&["fisheye_model"])?.is_none_or(|flag| flag == [0.0])
            && (p.is_none() || d.len() != 4),
        "its four distortion terms are those of a fisheye lens, whatever its label says, and Floret has no such model; \
         use a lens of under 120 degrees, calibrated as a pinhole"
    );
    ensure!(
        d.is_empty() || d.len() >= 4,
        "it has {} distortion terms; OpenCV's models have 4, 5 or 8",
        d.len()
    );
    let model = entries.get("distortion_model").and_then(Value::as_str).unwrap_or_default();
    let left = CameraInfo {
        width,
        height,
        // librealsense's names for OpenCV's model.
        distortion_model: Some(model.trim().to_lowercase())
            .filter(|name| !name.contains("brown") && name != "none")
            .unwrap_or_default(),
        d,
        k: fields.matrix()?,
        r: fields.exactly(&RECTIFICATION)?.filter(|_| p.is_some()).unwrap_or_default(),
        p: p.unwrap_or_default(),
        ..Default::default()
    };
    let view = match fields.rig(&left)? {
        Some(rig) => {
            let [left, right] =
                CameraInfo::of_rig(&rig).map(|eye| CameraInfo { width, height, ..eye });
            View { left, right: Some(right) }
        }
        None => View { left, right: None },
    };
    // Open3D gives counts per metre, and librealsense metres per count.
    let scale = fields.exactly(&["depth_scale"])?.map(|[scale]| [scale.min(1.0 / scale)]);
    let [depth_unit_m] = fields.exactly(&["depth_scale_m"])?.or(scale).unwrap_or([MILLIMETRE_M]);
    ensure!(
        (1e-6..0.1).contains(&depth_unit_m),
        "its depth unit is {depth_unit_m} m; set depth_scale_m to the metres per count, so 0.001 for millimetres"
    );
    let is_ideal = view.right.is_none() && view.left.d.iter().all(|term| *term == 0.0);
    Ok(Calibration {
        views: vec![view],
        fits_rectified_images: p.is_some() || is_ideal,
        depth_unit_m,
    })
}

impl Fields<'_> {
    /// Row by row.
    fn matrix(&self) -> Result<[f64; 9]> {
        let [fx, fy, cx, cy] = ["fx", "fy", "cx", "cy"].map(|name| self.exactly(&[name]));
        if let (Some([fx]), Some([fy]), Some([cx]), Some([cy])) = (fx?, fy?, cx?, cy?) {
            return Ok([fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]);
        }
        // Open3D writes it column by column.
        let open3d = self
            .exactly::<9>(&["intrinsic_matrix"])?
            .map(|k| std::array::from_fn(|i| k[i % 3 * 3 + i / 3]));
        let k = self.exactly(&MATRIX)?.or(open3d).context(
            "it has no camera_matrix, K, M1 or intrinsic_matrix, nor all of fx, fy, cx and cy; give a ROS, OpenCV, \
             Open3D or ZED calibration file",
        )?;
        ensure!(
            k[6..] == [0.0, 0.0, 1.0],
            "its camera matrix does not end in 0, 0, 1; write it row by row"
        );
        Ok(k)
    }

    /// OpenCV's stereo calibration, if its extrinsics are in the same file.
    fn rig(&self, left: &CameraInfo) -> Result<Option<StereoRig>> {
        let Some(right_k) = self.exactly(&["m2"])? else { return Ok(None) };
        let Some((turn, shift_m)) = self.exactly::<9>(&["r"])?.zip(self.exactly::<3>(&["t"])?)
        else {
            return Ok(None);
        };
        let turn = Matrix3::from_row_slice(&turn);
        ensure!(
            turn.is_special_orthogonal(1e-3),
            "its R is not a rotation; calibrate the pair again"
        );
        // The size plays no part here.
        let lens = |[fx, _, cx, _, fy, cy, ..]: [f64; 9], d: &[f64]| {
            Intrinsics::new([1, 1], [fx, fy], [cx, cy], d)
        };
        let rig = StereoRig {
            left: lens(left.k, &left.d)?,
            right: lens(right_k, &self.numbers(&["d2"])?.unwrap_or_default())?,
            right_from_left: Isometry3::from_parts(
                Vector3::from(shift_m).into(),
                UnitQuaternion::from_matrix(&turn),
            ),
        };
        Ok(Some(rig.checked()?))
    }

    fn exactly<const N: usize>(&self, names: &[&str]) -> Result<Option<[f64; N]>> {
        let fitted = self.numbers(names)?.map(|numbers| {
            numbers
                .try_into()
                .ok()
                .with_context(|| format!("its {} must have {N} numbers", names[0]))
        });
        fitted.transpose()
    }

    /// Under the first of these names that the file has.
    fn numbers(&self, names: &[&str]) -> Result<Option<Vec<f64>>> {
        let Some((name, value)) = names.iter().find_map(|name| self.0.get_key_value(*name)) else {
            return Ok(None);
        };
        flatten(value)
            .map(Some)
            .with_context(|| format!("its {name} holds something that is not a number; correct it"))
    }
}

fn flatten(value: &Value) -> Option<Vec<f64>> {
    match value {
        Value::Array(items) => {
            Some(items.iter().map(flatten).collect::<Option<Vec<_>>>()?.concat())
        }
        Value::Object(matrix) => flatten(matrix.get("data")?),
        other => Some(vec![other.as_f64()?]),
    }
}
