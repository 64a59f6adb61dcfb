//! Turns messages into frames, odometry, arming and reports.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use floret_core::camera::Intrinsics;
use floret_core::cutter::CutReport;
use floret_core::engine::Input;
use floret_core::health::Arrival;
use floret_core::image::{ColorImage, Depth, DepthImage, Frame, Unaligned};
use floret_core::motion::OdometrySample;
use floret_core::params::{CameraSource, Mount, Params, Reference};
use floret_core::time::Timestamp;
use floret_msgs::{Position, Stamped, plain};

use crate::lenses::Lenses;
use crate::pairing::Pairing;
use crate::poses::Poses;
use crate::{Message, Role, cameras};

#[derive(Clone, Debug)]
pub enum Event {
    /// A colour image has come, which may or may not become a frame.
    Color,
    Frame(Frame),
    Odometry(OdometrySample),
    /// From TF.
    Mount(Mount),
    /// A request to be armed, or not.
    Arm(bool),
    Report(CutReport),
    /// Where the antenna was at that stamp.
    Fix(Timestamp, Position),
}

impl Event {
    /// What it tells the core at once. A frame has yet to be measured, and arming to be decided.
    pub fn input(&self) -> Option<Input> {
        match self {
            Self::Color => Some(Input::Arrived(Arrival::Color)),
            Self::Frame(_) => Some(Input::Arrived(Arrival::Pair)),
            Self::Odometry(sample) => Some(Input::Odometry(*sample)),
            Self::Mount(mount) => Some(Input::Mount(mount.clone())),
            Self::Report(report) => Some(Input::Report(*report)),
            Self::Arm(_) | Self::Fix(..) => None,
        }
    }
}

/// What gives a colour image its depth.
enum Partner {
    Depth(DepthImage),
    Right(ColorImage),
    /// The reference object, as metres for each pixel of it.
    Scale(f64),
}

pub struct Inlet {
    pairing: Pairing<ColorImage, Partner>,
    lenses: Lenses,
    poses: Poses,
    reference_m_per_px: Option<f64>,
    /// What a live webcam was asked for, or else the first image's size.
    reference_image_px: Option<[u32; 2]>,
    /// Whether the last colour image needed no other message.
    has_own_partner: bool,
    depth_scale: f32,
    size_px: Option<[u32; 2]>,
    recorded_run_id: Option<u64>,
}

impl Inlet {
    pub fn new(params: &Params) -> Result<Self> {
        let Reference { length_mm, length_px } = params.reference;
        let is_webcam =
            params.camera.source == CameraSource::Webcam && !cameras::is_recorded(params);
        Ok(Self {
            pairing: Pairing::new(),
            lenses: Lenses::new(params)?,
            poses: Poses::new(params),
            reference_m_per_px: length_mm.zip(length_px).map(|(mm, px)| mm / 1e3 / px),
            reference_image_px: is_webcam
                .then_some([params.camera.width_px as u32, params.camera.height_px as u32]),
            depth_scale: params.camera.depth_scale as f32,
            has_own_partner: false,
            size_px: None,
            recorded_run_id: None,
        })
    }

    pub fn retune(&mut self, params: &Params) {
        self.depth_scale = params.camera.depth_scale as f32;
        self.poses.set_mount(&params.mount);
    }

    /// Adds what this message completes to `events`. Those hold even if the rest of it is refused.
    pub fn accept(
        &mut self,
        now: Timestamp,
        message: Message,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        let may_complete_frame = message.role().is_of_camera() || message.role() == Role::TfStatic;
        match message {
            Message::Color { image, is_rectified } => {
                self.lenses.is_rectified = is_rectified;
                self.add_color(image);
                events.push(Event::Color);
            }
            Message::Depth(image) => self.pairing.add_depth(image.map(Partner::Depth)),
            Message::Right(image) => self.pairing.add_depth(image.map(Partner::Right)),
            Message::Info(role, info) => self.lenses.hear(role, *info),
            Message::Odometry(odometry) => {
                events.extend(self.poses.odometry(now, &odometry)?.map(Event::Odometry))
            }
            Message::Tf(links) => {
                // A fault elsewhere in the tree must not cost the pose.
                let hung = self.poses.riding(&links);
                events.extend(self.poses.moving(now, &links)?.map(Event::Odometry));
                hung?
            }
            Message::Speed(m_per_s) => {
                events.extend(self.poses.speed(now, m_per_s)?.map(Event::Odometry))
            }
            Message::TfStatic(links) => self.poses.fixed(&links)?,
            Message::Arm(armed) => events.push(Event::Arm(armed)),
            Message::Report(report) => events.push(Event::Report(report)),
            Message::Gnss(fix) => {
                events.extend(fix.value.map(|position| Event::Fix(fix.stamp, position)))
            }
            Message::Plan(run_id) => events.extend(self.follow_run(run_id)),
        }
        // Images that are ahead of the first camera info wait for it.
        while may_complete_frame
            && (self.lenses.is_known() || self.has_own_partner)
            && let Some((color, partner)) = self.pairing.take()
        {
            let frame = self.frame(color, partner)?;
            events.extend(self.poses.take_mount()?.map(Event::Mount));
            events.push(Event::Frame(frame));
        }
        Ok(())
    }

    /// The name that odometry gives to the frame that heads are tracked in.
    pub fn ground_frame(&self) -> &str {
        &self.poses.ground_frame
    }

    /// Of the last frame.
    pub fn camera_frame(&self) -> &str {
        self.poses.camera_frame.as_deref().unwrap_or_default()
    }

    /// Colour and depth images whose partner never came.
    pub fn unpaired_images(&self) -> u64 {
        self.pairing.orphans
    }

    /// Of the last colour image.
    pub fn size_px(&self) -> Option<[u32; 2]> {
        self.size_px
    }

    fn add_color(&mut self, mut color: Stamped<ColorImage>) {
        let mut partner = None;
        if let Some([left, right]) = color.value.side_by_side() {
            (color.value, partner) = (left, Some(Partner::Right(right)));
        }
        let partner = self.reference_m_per_px.map(Partner::Scale).or(partner);
        self.has_own_partner = partner.is_some();
        if let Some(value) = partner {
            self.pairing.add_depth(Stamped {
                stamp: color.stamp,
                frame_id: color.frame_id.clone(),
                value,
            });
        }
        let size_px @ [width, height] = color.value.size_px();
        if let Some([was_wide, was_high]) =
            self.size_px.replace(size_px).filter(|was| *was != size_px)
        {
            tracing::warn!(
                "the images have changed from {was_wide}x{was_high} to {width}x{height}; if that was not meant, \
                 check for a USB 2 link and the driver's profile"
            );
        }
        self.pairing.add_color(color);
    }

    fn frame(&mut self, color: Stamped<ColorImage>, partner: Stamped<Partner>) -> Result<Frame> {
        let size_px = color.value.size_px();
        let (lens, depth) = match (partner.value, self.lenses.color(size_px)?) {
            (Partner::Right(right), _) => {
                let rig = self.lenses.rig(size_px)?;
                (rig.left, Depth::Stereo { right, rig: rig.into() })
            }
            (Partner::Scale(m_per_px), lens) => {
                let meant_px = *self.reference_image_px.get_or_insert(size_px);
                ensure!(
                    size_px == meant_px,
                    "the image is {size_px:?} px, but reference.length_px is for {meant_px:?}; keep the camera at the size \
                     that the reference was measured in, and state it in camera.width_px and camera.height_px"
                );
                let lens = lens.map_or_else(|| Intrinsics::assumed(size_px), Ok)?;
                (lens, Depth::Level { range_m: (m_per_px * lens.focal_px()[0]) as f32 })
            }
            (Partner::Depth(_), None) => bail!("there is no camera info; set camera.calibration"),
            (Partner::Depth(image), Some(lens))
                if plain(&partner.frame_id) == plain(&color.frame_id) =>
            {
                (lens, Depth::Aligned(image))
            }
            (Partner::Depth(image), Some(lens)) => {
                let registration = self
                    .lenses
                    .depth(&partner.frame_id)?
                    .zip(self.poses.between(&partner.frame_id, &color.frame_id));
                let (depth_lens, depth_from_color) = registration.with_context(|| {
                    format!(
                        "depth is in frame {:?} but colour is in {:?}; give depth's camera info and the /tf_static that \
                         joins the two, or enable depth alignment in the camera driver",
                        partner.frame_id, color.frame_id
                    )
                })?;
                (
                    lens,
                    Depth::Unaligned(Arc::new(Unaligned::new(
                        image,
                        &depth_lens,
                        depth_from_color,
                        lens,
                    )?)),
                )
            }
        };
        self.poses.camera_frame = Some(color.frame_id);
        let mut frame = Frame::with(color.stamp, color.value, depth, &lens)?;
        frame.depth_scale = self.depth_scale;
        Ok(frame)
    }

    /// Only changes are followed, so that a drive recorded with the node never armed is still graded.
    fn follow_run(&mut self, run_id: u64) -> Vec<Event> {
        match self.recorded_run_id.replace(run_id) {
            Some(earlier) if earlier != run_id => vec![Event::Arm(false), Event::Arm(run_id != 0)],
            _ => Vec::new(),
        }
    }
}
