//! A ZED's factory file, `SN<serial>.conf`.

use anyhow::{Context, Result, ensure};
use floret_core::camera::{Intrinsics, StereoRig};
use floret_msgs::CameraInfo;
use ini::Ini;
use nalgebra::{Isometry3, Vector3};

use super::{Calibration, MILLIMETRE_M, View};

/// Each with the size of one eye.
const MODES: [(&str, [u32; 2]); 4] =
    [("2K", [2208, 1242]), ("FHD", [1920, 1080]), ("HD", [1280, 720]), ("VGA", [672, 376])];

pub fn parse(text: &str) -> Result<Calibration> {
    let file = Factory(
        Ini::load_from_str_noescape(text)
            .context("it is not a ZED's factory file; download it again")?,
    );
    let present = MODES
        .into_iter()
        .filter(|(mode, _)| file.0.section(Some(format!("LEFT_CAM_{mode}"))).is_some());
    let views = present.map(|(mode, size_px)| {
        let [left, right] = CameraInfo::of_rig(&file.rig(mode, size_px)?);
        Ok(View { left, right: Some(right) })
    });
    let views: Vec<View> = views.collect::<Result<_>>()?;
    ensure!(
        !views.is_empty(),
        "it has no section for 2K, FHD, HD or VGA; give the factory file of a ZED or ZED-2"
    );
    Ok(Calibration { views, fits_rectified_images: false, depth_unit_m: MILLIMETRE_M })
}

struct Factory(Ini);

impl Factory {
    fn rig(&self, mode: &str, size_px: [u32; 2]) -> Result<StereoRig> {
        let lens = |side: &str| {
            let section = format!("{side}_CAM_{mode}");
            let [fx, fy, cx, cy, k1, k2] =
                ["fx", "fy", "cx", "cy", "k1", "k2"].map(|key| self.needed(&section, key));
            // Older files leave out terms that are zero.
            let [p1, p2, k3] = ["p1", "p2", "k3"]
                .map(|key| self.number(&section, key).map(Option::unwrap_or_default));
            anyhow::Ok(Intrinsics::new(
                size_px,
                [fx?, fy?],
                [cx?, cy?],
                &[k1?, k2?, p1?, p2?, k3?],
            )?)
        };
        let [x, y, z] =
            ["RX", "CV", "RZ"].map(|key| self.needed("STEREO", &format!("{key}_{mode}")));
        let [down_mm, ahead_mm] = ["TY", "TZ"].map(|key| {
            anyhow::Ok(
                self.number("STEREO", &format!("{key}_{mode}"))?
                    .or(self.number("STEREO", key)?)
                    .unwrap_or(0.0),
            )
        });
        let right_lens_mm = Vector3::new(self.needed("STEREO", "Baseline")?, down_mm?, ahead_mm?);
        let right_from_left = Isometry3::new(right_lens_mm / -1e3, Vector3::new(x?, y?, z?));
        Ok(StereoRig { left: lens("LEFT")?, right: lens("RIGHT")?, right_from_left }.checked()?)
    }

    fn needed(&self, section: &str, key: &str) -> Result<f64> {
        self.number(section, key)?.with_context(|| {
            format!("[{section}] has no {key}; the file may be cut short, so download it again")
        })
    }

    /// The ZED's own tools write a decimal comma in some locales.
    fn number(&self, section: &str, key: &str) -> Result<Option<f64>> {
        let read = |text: &str| {
            let number =
                text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite());
            number.with_context(|| {
                format!("{key} in [{section}] is {text:?}, which is not a number; correct it")
            })
        };
        self.0.get_from(Some(section), key).map(read).transpose()
    }
}
