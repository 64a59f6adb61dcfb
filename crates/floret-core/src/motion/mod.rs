//! Where the machine is, from odometry, from the pictures, or from both.
//!
//! The pictures measure what matters, which is how the crop moves under the camera, and they do
//! not slip. So they move the pose wherever they can. Odometry fills in between them and carries
//! on without them, and each checks the other.

mod agreement;
pub mod image;
mod knock;
mod odometry;
mod stamps;

use std::collections::VecDeque;

use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};
use serde::{Deserialize, Serialize};

use self::agreement::Agreement;
pub use self::agreement::Verdict;
use self::image::ImageMotion;
use self::knock::{Discrepancy, MountWatch};
pub use self::odometry::OdometrySample;
use self::odometry::PoseHistory;
pub(crate) use self::odometry::{Continuity, PoseAt};
pub(crate) use self::stamps::{Admission, StampGate};
use crate::frames::{Camera, Ground, Machine, Transform};
use crate::params::Motion;
use crate::time::Timestamp;

/// How the pose's error grows, as variance per metre driven. Unchecked wheels may slip.
const SEEN_DRIFT_M2_PER_M: f64 = 3e-5;
const WHEEL_DRIFT_M2_PER_M: f64 = 1e-4;
/// How hard a tractor may have braked or sped up while nothing measured it.
const ACCELERATION_SD_M_PER_S2: f64 = 0.3;
/// The pictures' reference frame is never more frames back than this, unless it is in use.
const REMEMBERED_FIXES: usize = 32;
/// Stamps that leap about are seldom plausible for more frames in a row than this.
const SUSPECT_FIXES: usize = 4;
/// Speed is taken over this long, to ride out the jitter of single poses.
const SPEED_WINDOW_S: f64 = 0.25;

/// The machine at one instant.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Fix {
    /// By the camera's clock.
    pub stamp: Timestamp,
    /// `Ground` starts as odometry's frame, and parts from it as slip is corrected.
    pub ground_from_machine: Transform<Ground, Machine>,
    odom_from_machine: Option<Isometry3<f64>>,
    /// All the variance that position has gathered since the start.
    pub drift_m2: f64,
    /// Whether anything measured it. If not, it is a guess from the last speed.
    pub is_measured: bool,
}

impl Fix {
    /// To odometry's frame as it now lies, which is the one that users know.
    pub fn odom_from_ground(&self) -> Option<Transform<Ground, Ground>> {
        Some((self.odom_from_machine? * self.ground_from_machine.isometry().inverse()).into())
    }

    pub fn is_from_odometry(&self) -> bool {
        self.odom_from_machine.is_some()
    }

    fn moved(&self, stamp: Timestamp, step: Isometry3<f64>, drift_m2: f64) -> Self {
        let mut pose = self.ground_from_machine.isometry() * step;
        pose.rotation.renormalize_fast();
        Self {
            stamp,
            ground_from_machine: pose.into(),
            odom_from_machine: None,
            drift_m2: self.drift_m2 + drift_m2,
            is_measured: true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Navigator {
    odometry: PoseHistory,
    /// One for each recent frame, oldest first.
    fixes: VecDeque<Fix>,
    /// The frame that the pictures are being compared with.
    reference: Option<Fix>,
    last_measured: Option<Fix>,
    pub agreement: Agreement,
    mount_watch: MountWatch,
    /// The last frame that was taken with the camera out of place.
    last_knocked: Option<Timestamp>,
}

/// One motion by both of its measures, in the machine's frame.
struct Comparison {
    reference: Fix,
    pictures: Isometry3<f64>,
    wheels: Option<Isometry3<f64>>,
    /// A crown under the camera. The pictures can hardly tell a small tilt from a small shift, but
    /// they know well what the two together do to this point.
    probe: Point3<f64>,
}

impl Navigator {
    pub fn new(stated: &Motion) -> Self {
        let agreement = Agreement::new(stated.clock_offset_s, stated.odometry_scale);
        Self {
            odometry: PoseHistory::default(),
            fixes: VecDeque::new(),
            reference: None,
            last_measured: None,
            agreement,
            mount_watch: MountWatch::default(),
            last_knocked: None,
        }
    }

    pub fn is_knocked(&self) -> bool {
        self.mount_watch.is_knocked()
    }

    pub fn trust_mount(&mut self) {
        self.mount_watch = MountWatch::default();
        self.agreement.acquit();
    }

    /// Call it before `advance`. On finding the camera knocked, it goes back to a fix from before
    /// that, for odometry to carry on from, and gives that fix's stamp.
    pub fn watch_mount(
        &mut self,
        stamp: Timestamp,
        seen: &ImageMotion,
        mount: &Transform<Machine, Camera>,
        crown_range_m: f64,
    ) -> Option<Timestamp> {
        let Comparison { pictures, wheels, probe, .. } =
            self.compare(seen, self.odometry_pose(stamp), mount, crown_range_m)?;
        let wheels = wheels.unwrap_or_default();
        let mut travel_m = pictures * probe - wheels * probe;
        travel_m.x = (pictures * probe - probe).x;
        let turn_rad = wheels.rotation.rotation_to(&pictures.rotation).scaled_axis();
        let whole = Discrepancy { turn_rad, travel_m };
        let sound = self.mount_watch.weigh(seen.since, stamp, whole, *self.fixes.back()?)?;
        self.last_measured = Some(sound);
        self.agreement.interrupt();
        Some(sound.stamp)
    }

    pub fn add_odometry(&mut self, sample: OdometrySample) -> Continuity {
        // If the frames have stopped, keep a fix that the odometry's history still reaches.
        let before = self.now();
        let continuity = self.odometry.push(sample);
        if let Some((now, last)) = before.zip(self.fixes.back())
            && now.stamp.seconds_since(last.stamp) > 1.0
        {
            self.record(now);
        }
        if continuity != Continuity::Smooth {
            let known =
                self.fixes.iter_mut().chain(&mut self.reference).chain(&mut self.last_measured);
            known.for_each(|fix| fix.odom_from_machine = None);
            self.mount_watch.interrupt();
            self.agreement.interrupt();
        }
        // After a short gap, odometry knows better than a guess what happened in it.
        self.last_measured = self.last_measured.map(|last| Fix {
            odom_from_machine: last.odom_from_machine.or_else(|| self.odometry_pose(last.stamp)),
            ..last
        });
        continuity
    }

    /// Forgets every pose, for a recording that starts again. What was learnt of the rig is kept.
    pub fn restart(&mut self) {
        (self.fixes, self.reference, self.last_measured) = (VecDeque::new(), None, None);
        (self.mount_watch, self.last_knocked) = (MountWatch::default(), None);
        self.agreement.interrupt();
    }

    /// For when stamps begin to leap. The last few may have been a little out already, and would
    /// join the pictures to odometry at the wrong place. So odometry carries on from before them.
    pub fn distrust_latest(&mut self) {
        let sound = self.fixes.len().saturating_sub(SUSPECT_FIXES + 1);
        if let Some(&fix) = self.fixes.get(sound).filter(|fix| fix.is_from_odometry()) {
            let drift_m2 = self.fixes.back().map_or(0.0, |last| last.drift_m2);
            self.fixes.truncate(sound);
            self.reference = self.reference.filter(|reference| reference.stamp <= fix.stamp);
            self.record(Fix { drift_m2, ..fix });
            self.agreement.interrupt();
        }
    }

    pub fn odometry_at(&self, stamp: Timestamp) -> PoseAt {
        self.odometry.at(stamp.plus_seconds(self.agreement.clock_offset_s))
    }

    /// How far odometry's newest stamp is ahead of this one.
    pub fn odometry_lead_s(&self, stamp: Timestamp) -> Option<f64> {
        Some(self.odometry.latest()?.stamp.seconds_since(stamp) - self.agreement.clock_offset_s)
    }

    /// The pose at a new frame. `crown_range_m` is how far below the camera the crowns stand.
    pub fn advance(
        &mut self,
        stamp: Timestamp,
        seen: Option<&ImageMotion>,
        mount: &Transform<Machine, Camera>,
        crown_range_m: f64,
    ) -> Fix {
        let odom = self.odometry_pose(stamp);
        if self.is_knocked() {
            self.last_knocked = Some(stamp);
        }
        let seen = seen.filter(|seen| Some(seen.since) > self.last_knocked);
        let mut fix = match self.last_measured {
            None => Fix {
                stamp,
                ground_from_machine: odom.unwrap_or_default().into(),
                odom_from_machine: odom,
                drift_m2: 0.0,
                is_measured: true,
            },
            Some(last) => (seen
                .and_then(|seen| self.by_pictures(stamp, seen, odom, mount, crown_range_m)))
            .or_else(|| self.by_odometry(&last, stamp, odom?))
            .unwrap_or_else(|| self.by_guess(&last, stamp)),
        };
        fix.odom_from_machine = odom;
        fix.drift_m2 = fix.drift_m2.max(self.fixes.back().map_or(0.0, |last| last.drift_m2));
        self.record(fix);
        self.agreement.review(&self.odometry);
        fix
    }

    /// The newest pose, which odometry may know before the frames do.
    pub fn now(&self) -> Option<Fix> {
        let newer = self.last_measured.zip(self.odometry.latest()).and_then(|(last, sample)| {
            let stamp = sample.stamp.plus_seconds(-self.agreement.clock_offset_s);
            self.by_odometry(&last, stamp, *sample.ground_from_machine.isometry())
                .filter(|_| stamp > last.stamp)
        });
        newer.or(self.fixes.back().copied())
    }

    /// Negative in reverse. It comes from poses, because many sources leave the twist at zero.
    pub fn speed_m_per_s(&self) -> f64 {
        let Some(now) = self.now() else { return 0.0 };
        if now.odom_from_machine.is_some() && self.agreement.verdict == Verdict::Agreed {
            return self.odometry.speed_m_per_s(SPEED_WINDOW_S) * self.agreement.wheel_factor();
        }
        let then = self
            .fixes
            .iter()
            .rfind(|fix| now.stamp.seconds_since(fix.stamp) >= SPEED_WINDOW_S)
            .or(self.fixes.front());
        then.map_or(0.0, |then| {
            let step = then.ground_from_machine.inverse() * now.ground_from_machine;
            step.isometry().translation.x / now.stamp.seconds_since(then.stamp).max(1e-9)
        })
    }

    /// A guess becomes the base for later poses once odometry can carry on from it.
    fn record(&mut self, fix: Fix) {
        if !fix.is_measured && fix.odom_from_machine.is_some() {
            // Heads that are found again correct the guess. Older pictures would correct it twice.
            (self.fixes, self.reference) = (VecDeque::new(), None);
        }
        if fix.is_measured || fix.odom_from_machine.is_some() {
            self.last_measured = Some(fix);
        }
        if self.fixes.len() == REMEMBERED_FIXES {
            self.fixes.pop_front();
        }
        self.fixes.push_back(fix);
    }

    fn odometry_pose(&self, stamp: Timestamp) -> Option<Isometry3<f64>> {
        match self.odometry_at(stamp) {
            PoseAt::Known(pose) => Some(*pose.isometry()),
            PoseAt::NotYet | PoseAt::Never => None,
        }
    }

    fn compare(
        &mut self,
        seen: &ImageMotion,
        odom: Option<Isometry3<f64>>,
        mount: &Transform<Machine, Camera>,
        crown_range_m: f64,
    ) -> Option<Comparison> {
        let reference =
            *self.reference.iter().chain(&self.fixes).find(|fix| fix.stamp == seen.since)?;
        self.reference = Some(reference);
        Some(Comparison {
            reference,
            pictures: *(*mount * seen.then_from_now * mount.inverse()).isometry(),
            wheels: reference.odom_from_machine.zip(odom).map(|(then, now)| then.inv_mul(&now)),
            probe: (mount.isometry().translation.vector - Vector3::z() * crown_range_m).into(),
        })
    }

    fn by_pictures(
        &mut self,
        stamp: Timestamp,
        seen: &ImageMotion,
        odom: Option<Isometry3<f64>>,
        mount: &Transform<Machine, Camera>,
        crown_range_m: f64,
    ) -> Option<Fix> {
        let Comparison { reference, pictures, wheels, probe } =
            self.compare(seen, odom, mount, crown_range_m)?;
        let base = wheels.unwrap_or_default();
        let mut shift = pictures * probe - probe;
        let wheels_m = wheels.map(|wheels| (wheels * probe - probe).x);
        let dispute_m =
            wheels_m.map_or(0.0, |m| self.agreement.weigh(reference.stamp, stamp, shift.x, m));
        shift.x *= self.agreement.picture_factor();
        shift.z = (base * probe - probe).z;
        // Wheels know the heading better than a picture half a metre wide, unless they give only a speed.
        let steers = odom.is_some_and(|odom| odom.rotation != UnitQuaternion::identity());
        let rotation = match wheels {
            Some(wheels) if steers => wheels.rotation,
            _ => UnitQuaternion::from_euler_angles(0.0, 0.0, pictures.rotation.euler_angles().2),
        };
        let step =
            Isometry3::from_parts(Translation3::from(probe + shift - rotation * probe), rotation);
        Some(reference.moved(
            stamp,
            step,
            SEEN_DRIFT_M2_PER_M * shift.norm() + (dispute_m / 2.0).powi(2),
        ))
    }

    fn by_odometry(&self, last: &Fix, stamp: Timestamp, odom: Isometry3<f64>) -> Option<Fix> {
        let mut step = last.odom_from_machine?.inv_mul(&odom);
        step.translation.vector *= self.agreement.wheel_factor();
        let fix = last.moved(stamp, step, WHEEL_DRIFT_M2_PER_M * step.translation.vector.norm());
        Some(Fix { odom_from_machine: Some(odom), ..fix })
    }

    fn by_guess(&self, last: &Fix, stamp: Timestamp) -> Fix {
        // After a minute nothing is known, and more doubt would only swamp later sums.
        let elapsed_s = stamp.seconds_since(last.stamp).clamp(0.0, 60.0);
        let distance_m = self.speed_m_per_s() * elapsed_s;
        let doubt_m = ACCELERATION_SD_M_PER_S2 * elapsed_s * (elapsed_s + SPEED_WINDOW_S) / 2.0;
        Fix {
            is_measured: false,
            ..last.moved(stamp, Isometry3::translation(distance_m, 0.0, 0.0), doubt_m * doubt_m)
        }
    }
}
