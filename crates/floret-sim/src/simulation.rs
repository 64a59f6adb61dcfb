//! One run: what the sensors report, and the truth beside it.

use std::ops::Range;

use floret_core::camera::{Intrinsics, StereoRig};
use floret_core::detection::PixelBox;
use floret_core::frames::{Machine, Point};
use floret_core::image::{
    ColorEncoding, ColorImage, Depth, DepthImage, Frame, ImageError, Unaligned,
};
use floret_core::motion::OdometrySample;
use floret_core::statistics::rounded;
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Point3, Vector3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::color::{Light, Picture};
use crate::crop::Crop;
use crate::depth::Matcher;
use crate::drive::{Drive, frame_stamp, frame_time_s};
use crate::halving;
use crate::mesh::{Material, Mesh, Rgb};
use crate::noise::Dice;
use crate::row::Row;
use crate::scenario::{Delivery, Scenario};
use crate::shot::Shot;

/// The `frame_id` of the images, as the RealSense driver has it.
pub const CAMERA_FRAME: &str = "camera_color_optical_frame";
/// A D435's depth camera.
const DEPTH_PX: [u32; 2] = [848, 480];
const DEPTH_FOCAL_PX: f64 = 425.0;

/// A head of the harvested row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrueHead {
    pub id: usize,
    /// The crown's top in `odom`: its true place on the machine as it passes the camera, carried
    /// to the ground by the odometry of that instant.
    pub x_m: f64,
    pub y_m: f64,
    pub z_m: f64,
    /// The mean of the longest and shortest caliper widths.
    pub diameter_mm: f64,
    pub longest_mm: f64,
    pub shortest_mm: f64,
    /// The share that leaves hide from straight above.
    pub hidden_fraction: f64,
}

/// What one frame shows of one head.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TrueView {
    /// `None` for a head in a neighbouring row.
    pub id: Option<usize>,
    /// Around the visible part.
    #[serde(rename = "box")]
    pub bounds: PixelBox,
    /// Row by row over the box: whether the head shows at that pixel.
    #[serde(skip)]
    pub visible: Vec<bool>,
}

impl TrueView {
    /// Too little shows between the leaves for anyone to label it.
    pub fn is_speck(&self) -> bool {
        self.visible.iter().filter(|visible| **visible).count() < 200
    }
}

pub struct Rendered {
    pub frame: Frame,
    pub truth: Vec<TrueView>,
}

pub enum Reading {
    Odometry(OdometrySample),
    Frame(Box<Rendered>),
}

pub struct Simulation {
    scenario: Scenario,
    row: Row,
    pub drive: Drive,
    light: Light,
    matcher: Matcher,
    true_lens: Intrinsics,
    calibrated_lens: Intrinsics,
    /// In the machine's frame.
    machine_parts: Vec<Mesh>,
    frames: usize,
}

impl Simulation {
    pub fn new(scenario: Scenario, seed: u64) -> Result<Self, ImageError> {
        let sensor = scenario.sensor;
        let dice = &mut Dice::new(seed, 5);
        let middle_px = sensor.size_px.map(|side| f64::from(side) / 2.0);
        let true_focal_px = sensor.focal_px * (1.0 + f64::from(dice.within(0.003)));
        let true_centre_px = middle_px.map(|px| px + f64::from(dice.normal(1.5)));
        let lens = |focal_px, centre_px| {
            Intrinsics::new(sensor.size_px, [focal_px; 2], centre_px, &sensor.distortion)
        };
        // The drive starts and ends with every head out of sight.
        let clear_of_m =
            |half_px: f64| (scenario.camera_height_m - 0.45) * half_px / sensor.focal_px + 0.15;
        let is_sideways = scenario.mount_deg[2].to_radians().sin().abs() > 0.5;
        let clear_m = clear_of_m(middle_px[usize::from(!is_sideways)]);
        let row = Row::grow(seed, clear_m as f32, &scenario);
        let length_m = f64::from(row.last_plant_x_m) + clear_m;
        let drive = Drive::new(seed, &scenario, length_m);
        Ok(Self {
            frames: drive.frames_to(length_m),
            light: Light::new(seed),
            matcher: Matcher::new(seed, sensor),
            true_lens: lens(true_focal_px, true_centre_px)?,
            calibrated_lens: lens(sensor.focal_px, middle_px)?,
            machine_parts: machine_parts(dice, clear_of_m(middle_px[1]) as f32 - 0.15),
            scenario,
            row,
            drive,
        })
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// Dropped frames included.
    pub fn frame_count(&self) -> usize {
        self.frames
    }

    pub fn heads(&self) -> Vec<TrueHead> {
        let heads = self.row.heads.iter().enumerate().map(|(id, head)| {
            let crown = self.drive.in_odom(head.crown_m.cast());
            let mm = |m: f32| rounded(f64::from(m) * 1000.0, 2);
            TrueHead {
                id,
                x_m: rounded(crown.x, 4),
                y_m: rounded(crown.y, 4),
                z_m: rounded(crown.z, 4),
                diameter_mm: mm(head.diameter_m()),
                longest_mm: mm(head.longest_m),
                shortest_mm: mm(head.shortest_m),
                hidden_fraction: rounded(f64::from(head.hidden_fraction()), 3),
            }
        });
        heads.collect()
    }

    /// Where a head truly is on the machine at some instant.
    pub fn crown_on_machine(&self, id: usize, stamp: Timestamp) -> Point<Machine> {
        self.drive.on_machine(self.row.heads[id].crown_m.cast(), stamp)
    }

    pub fn crop(&self) -> Crop {
        let heads = self.row.heads.iter();
        Crop::new(heads.map(|head| (head.crown_m.cast(), f64::from(head.diameter_m()) * 1e3)))
    }

    /// Odometry and the frames that are not dropped, in order. Frames are rendered a few at a time
    /// on all cores.
    pub fn readings(&self) -> impl Iterator<Item = Result<Reading, ImageError>> {
        let odometry = |index: usize| Ok(Reading::Odometry(self.drive.odometry(index)));
        let batch = 2 * rayon::current_num_threads();
        let frames = (0..self.frames).step_by(batch).flat_map(move |first| {
            let rendered = self.render_all(first..self.frames.min(first + batch)).into_iter();
            rendered
                .map(|frame| frame.map(|frame| frame.map(|frame| Reading::Frame(Box::new(frame)))))
        });
        [odometry(0)].into_iter().chain(
            frames
                .zip(1..)
                .flat_map(move |(frame, next)| frame.into_iter().chain([odometry(next)])),
        )
    }

    /// On all cores. A frame that is dropped is `None`.
    pub fn render_all(&self, indices: Range<usize>) -> Vec<Option<Result<Rendered, ImageError>>> {
        let render = |index| (!self.drive.drops_frame(index)).then(|| self.render(index));
        indices.into_par_iter().map(render).collect()
    }

    pub fn render(&self, index: usize) -> Result<Rendered, ImageError> {
        let time_s = frame_time_s(index);
        let field_from_machine: Isometry3<f32> =
            self.drive.field_from_machine(time_s).isometry().cast();
        let parts: Vec<Mesh> = self
            .machine_parts
            .iter()
            .map(|part| part.clone().placed(&field_from_machine))
            .collect();
        let heads = self.row.heads.iter().map(|head| &head.mesh);
        let meshes: Vec<&Mesh> = heads.chain(&parts).chain(&self.row.scenery).collect();

        let shoot = |lens: &Intrinsics, time_s: f64, camera_from_lens: Isometry3<f64>| {
            let pose = |offset_s: f64| {
                self.drive.field_from_camera(time_s + offset_s).isometry() * camera_from_lens
            };
            let half_s = self.light.exposure_s / 2.0;
            let exposure = pose(-half_s).inv_mul(&pose(half_s));
            Shot::take(&meshes, lens, pose(0.0).cast(), exposure.cast(), time_s as f32)
        };
        let shot = shoot(&self.true_lens, time_s, Isometry3::identity());
        let reach_m = 0.8 * self.scenario.camera_height_m as f32;
        let casts_shadow = |mesh: &&Mesh| {
            let offset_m = mesh.bounds_m().0.coords - field_from_machine.translation.vector;
            mesh.material != Material::Soil
                && offset_m.x.abs() < reach_m
                && offset_m.y.abs() < 1.3 * reach_m
        };
        let casters: Vec<&Mesh> = meshes.iter().copied().filter(casts_shadow).collect();
        let (sensor, size_px) = (self.scenario.sensor, self.true_lens.size_px());
        let expose = |shot: &Shot, salt: u32| {
            let Picture { rgb, dazzled } =
                self.light.expose(shot, &casters, self.drive.light(time_s), salt);
            let image = ColorImage::packed(size_px, ColorEncoding::Rgb8, rgb)?;
            Ok::<_, ImageError>((
                if sensor.is_halved { halving::color(&image)? } else { image },
                dazzled,
            ))
        };
        let (color, dazzled) = expose(&shot, index as u32)?;

        let (depth_s, lens) =
            (time_s - self.matcher.lag_s, self.calibrated_lens.resized(color.size_px())?);
        let depth = match self.scenario.delivery {
            Delivery::Aligned => {
                let half_px = size_px.map(|side| side / 2);
                let perfect =
                    shoot(&self.true_lens.resized(half_px)?, depth_s, Isometry3::identity()).canvas;
                let is_dazzled = |x: usize, y: usize| dazzled[2 * (y * size_px[0] as usize + x)];
                let depth_mm =
                    self.matcher.read(&perfect, sensor.focal_px / 2.0, is_dazzled, index);
                Depth::Aligned(match sensor.is_halved {
                    true => DepthImage::from_millimetres(half_px, &depth_mm)?,
                    false => DepthImage::from_millimetres(
                        size_px,
                        &halving::doubled(&depth_mm, half_px[0] as usize),
                    )?,
                })
            }
            Delivery::Unaligned => {
                let (size_px, focal_px, camera_from_depth) =
                    (DEPTH_PX, DEPTH_FOCAL_PX, beside(0.015));
                let own = Intrinsics::new(
                    size_px,
                    [focal_px; 2],
                    size_px.map(|px| f64::from(px) / 2.0),
                    &[],
                )?;
                let depth_mm = self.matcher.read(
                    &shoot(&own, depth_s, camera_from_depth).canvas,
                    focal_px,
                    |_, _| false,
                    index,
                );
                let image = DepthImage::from_millimetres(size_px, &depth_mm)?;
                Depth::Unaligned(
                    Unaligned::new(image, &own, camera_from_depth.inverse(), lens)?.into(),
                )
            }
            Delivery::Stereo => {
                let (right, _) = expose(
                    &shoot(&self.true_lens, time_s, beside(sensor.baseline_m)),
                    !(index as u32),
                )?;
                let right_from_left = beside(sensor.baseline_m * self.matcher.scale).inverse();
                Depth::Stereo {
                    right,
                    rig: StereoRig { left: lens, right: lens, right_from_left }.into(),
                }
            }
        };
        let id_of = |mesh: &Mesh| self.row.heads.iter().position(|h| std::ptr::eq(&h.mesh, mesh));
        let truth = (shot.visible(Material::Crown))
            .map(|(mesh, bounds, visible)| TrueView { id: id_of(mesh), bounds, visible })
            .map(|view| if sensor.is_halved { halving::view(view) } else { view })
            .collect();
        Ok(Rendered { frame: Frame::with(frame_stamp(index), color, depth, &lens)?, truth })
    }
}

/// A second lens to the camera's right, as slightly askew as a factory leaves one.
fn beside(right_m: f32) -> Isometry3<f64> {
    Isometry3::new(Vector3::x() * f64::from(right_m), Vector3::new(0.003, -0.006, 0.001))
}

/// A frame rail down one side of the picture, and a guide finger that pokes into the band.
fn machine_parts(dice: &mut Dice, half_view_m: f32) -> Vec<Mesh> {
    let side = if dice.chance(0.5) { 1.0 } else { -1.0 };
    let paints = [Rgb::new(0.6, 0.1, 0.08), Rgb::new(0.15, 0.4, 0.15), Rgb::new(0.5, 0.52, 0.55)];
    let (paint, rubber) = (paints[dice.count(0, 2)], Rgb::repeat(0.1));
    let rail = |x: f32| Point3::new(x * half_view_m, side * 0.9 * half_view_m, 0.68);
    let fingertip = Point3::new(-0.45 * half_view_m, side * 0.42 * half_view_m, 0.7);
    vec![
        Mesh::rod(rail(-2.0), rail(2.0), 0.016, paint, paint),
        Mesh::rod(rail(-0.8), fingertip, 0.007, rubber, rubber),
    ]
}
