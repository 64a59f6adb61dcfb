//! Odometry from whichever of three sources the machine has: an odometry topic, TF, or a speed.

use anyhow::{Context, Result};
use floret_core::motion::OdometrySample;
use floret_core::params::{Mount, Params};
use floret_core::time::Timestamp;
use floret_msgs::{FrameTree, Link, Stamped, plain};
use nalgebra::Isometry3;

/// A better source that has been silent for this long gives way to a lesser one.
const YIELD_S: f64 = 1.0;
/// A drawing and a calibration of one mount differ by less.
const NOTABLE_M: f64 = 0.03;

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Odometry,
    Tf,
    Speed,
}

pub struct Poses {
    params: Params,
    tree: FrameTree,
    /// The frame that colour images are in, once one has come.
    pub camera_frame: Option<String>,
    pub ground_frame: String,
    /// The last that TF gave.
    mount: Option<Isometry3<f64>>,
    in_use: Option<(Source, Timestamp)>,
    /// The last that came, in metres a second, and when.
    speed: Option<(Timestamp, f64)>,
    /// What the speeds add up to.
    driven_m: f64,
    has_named_gap: bool,
}

impl Poses {
    pub fn new(params: &Params) -> Self {
        let ground_frame = params.frames.ground.clone();
        Self {
            params: params.clone(),
            tree: FrameTree::default(),
            camera_frame: None,
            ground_frame,
            mount: None,
            in_use: None,
            speed: None,
            driven_m: 0.0,
            has_named_gap: false,
        }
    }

    pub fn set_mount(&mut self, mount: &Mount) {
        if self.params.mount != *mount {
            (self.params.mount, self.mount) = (mount.clone(), None);
        }
    }

    pub fn odometry(
        &mut self,
        now: Timestamp,
        odometry: &Stamped<Link>,
    ) -> Result<Option<OdometrySample>> {
        let Link { child, pose } = &odometry.value;
        let Some(child_from_machine) =
            self.mounting(if child.is_empty() { &self.params.frames.machine } else { child })
        else {
            // Until an image has come, the child may yet turn out to be the camera.
            let (machine, Some(camera)) = (&self.params.frames.machine, &self.camera_frame) else {
                return Ok(None);
            };
            anyhow::bail!(
                "it gives the pose of {child:?}, which /tf_static joins to neither {machine:?} nor {camera:?}; publish \
                 that transform, or set frames.machine to {child:?} and measure mount.* from there"
            );
        };
        Ok(self.offer(
            Source::Odometry,
            now,
            &odometry.frame_id,
            odometry.stamp,
            pose * child_from_machine,
        ))
    }

    pub fn fixed(&mut self, links: &[Stamped<Link>]) -> Result<()> {
        let added: Vec<_> = links.iter().map(|link| self.tree.add(link)).collect();
        Ok(added.into_iter().collect::<Result<_, _>>()?)
    }

    /// The moving links that do not hang from the ground are parts of the machine.
    pub fn riding(&mut self, links: &[Stamped<Link>]) -> Result<()> {
        let riding = links.iter().filter(|link| !self.is_from_ground(link));
        self.fixed(&riding.cloned().collect::<Vec<_>>())
    }

    /// A moving link gives a pose if it hangs from the ground frame and the machine hangs from it.
    pub fn moving(
        &mut self,
        now: Timestamp,
        links: &[Stamped<Link>],
    ) -> Result<Option<OdometrySample>> {
        let ground = self.params.frames.ground.clone();
        let mut from_ground = links.iter().filter(|link| self.is_from_ground(link));
        let Some((link, mounting)) =
            from_ground.find_map(|link| Some((link, self.mounting(&link.value.child)?)))
        else {
            return Ok(None);
        };
        // It is in the tree only so that a second parent is noticed.
        self.tree.add(link)?;
        Ok(self.offer(Source::Tf, now, &ground, link.stamp, link.value.pose * mounting))
    }

    /// A speed has no stamp, so it counts from when it arrives, along a straight line.
    pub fn speed(&mut self, now: Timestamp, speed_m_per_s: f64) -> Result<Option<OdometrySample>> {
        let speed_m_per_s = Some(speed_m_per_s)
            .filter(|speed| speed.abs() < 50.0)
            .context("the speed must be in metres a second")?;
        if let Some((then, before)) = self.speed.replace((now, speed_m_per_s)) {
            self.driven_m += speed_m_per_s.midpoint(before) * now.seconds_since(then).max(0.0);
        }
        let ground = self.params.frames.ground.clone();
        Ok(self.offer(
            Source::Speed,
            now,
            &ground,
            now,
            Isometry3::translation(self.driven_m, 0.0, 0.0),
        ))
    }

    /// `to_from_source`, for two frames on the machine.
    pub fn between(&self, to: &str, source: &str) -> Option<Isometry3<f64>> {
        self.tree.between(to, source, &self.params.frames.ground)
    }

    /// The mount that TF gives, when that is news. With a height, `mount.*` overrules all of it, and without, only what is set.
    pub fn take_mount(&mut self) -> Result<Option<Mount>> {
        let (machine, Some(camera)) = (&self.params.frames.machine, &self.camera_frame) else {
            return Ok(None);
        };
        let pose = self.between(machine, camera);
        if pose.is_none() && self.params.mount.height_m.is_none() && !self.has_named_gap {
            self.has_named_gap = true;
            tracing::info!(
                "mount.height_m is not set, and so far TF does not join {camera:?} to {machine:?}"
            );
        }
        let Some(pose) = pose.filter(|pose| Some(*pose) != self.mount) else { return Ok(None) };
        if self.params.mount.height_m.is_some() {
            let apart_m = (pose.translation.vector
                - self.params.mount.machine_from_camera().isometry().translation.vector)
                .norm();
            if self.mount.replace(pose).is_none() && apart_m > NOTABLE_M {
                tracing::warn!(
                    "mount.* is used, and puts the camera {apart_m:.2} m from where TF has it"
                );
            }
            return Ok(None);
        }
        // A pose that is refused stays news, so no frame passes under it.
        let mount = Mount::at(&pose.into()).with_context(|| {
            format!(
                "TF's pose of {camera:?} in {machine:?} is not that of a camera that looks down at a row; correct it, \
                 or set mount.* in its place"
            )
        })?;
        if self.mount.replace(pose).is_none() {
            tracing::info!("the mount is from TF: {:.3} m high", pose.translation.z);
        }
        let set = self.params.changes_from(&Params::default());
        Ok(Some(Params { mount, ..Params::default() }.with(set)?.mount))
    }

    fn is_from_ground(&self, link: &Stamped<Link>) -> bool {
        plain(&link.frame_id) == plain(&self.params.frames.ground)
    }

    /// `child_from_machine`, through TF or through the camera's mount. It is never assumed.
    fn mounting(&self, child: &str) -> Option<Isometry3<f64>> {
        self.between(child, &self.params.frames.machine).or_else(|| {
            let child_from_camera = self.between(child, self.camera_frame.as_ref()?)?;
            Some(child_from_camera * self.params.mount.machine_from_camera().isometry().inverse())
        })
    }

    fn offer(
        &mut self,
        source: Source,
        now: Timestamp,
        frame: &str,
        stamp: Timestamp,
        pose: Isometry3<f64>,
    ) -> Option<OdometrySample> {
        if self.in_use.is_some_and(|(better, then)| {
            better < source && now.seconds_since(then).abs() < YIELD_S
        }) {
            return None;
        }
        if self.in_use.replace((source, now)).is_none_or(|(before, _)| before != source) {
            tracing::info!("poses from {source:?}, in the frame {frame:?}");
        }
        frame.clone_into(&mut self.ground_frame);
        Some(OdometrySample { stamp, ground_from_machine: pose.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(parent: &str, child: &str, pose: Isometry3<f64>) -> Stamped<Link> {
        Stamped {
            stamp: Timestamp::default(),
            frame_id: parent.into(),
            value: Link { child: child.into(), pose },
        }
    }

    fn poses() -> Poses {
        Poses { camera_frame: Some("optical".into()), ..Poses::new(&Params::default()) }
    }

    fn position_m(sample: Result<Option<OdometrySample>>) -> [f64; 3] {
        sample
            .unwrap()
            .unwrap()
            .ground_from_machine
            .isometry()
            .translation
            .vector
            .map(|m| (m * 1e6).round() / 1e6)
            .into()
    }

    #[test]
    fn odometry_of_the_camera_has_the_mount_taken_off() {
        let camera = Isometry3::translation(2.0, 0.5, 0.0)
            * Params::default().mount.machine_from_camera().isometry();
        assert_eq!(
            position_m(poses().odometry(Timestamp::default(), &link("odom", "optical", camera))),
            [2.0, 0.5, 0.0]
        );
    }

    #[test]
    fn a_frame_that_is_not_joined_to_the_machine_is_named_until_it_is() {
        let (mut poses, axle) =
            (poses(), link("odom", "axle", Isometry3::translation(3.0, 0.0, 0.0)));
        let error = poses.odometry(Timestamp::default(), &axle).unwrap_err().to_string();
        assert!(
            ["axle", "base_link", "optical"].iter().all(|name| error.contains(name)),
            "{error}"
        );
        poses.fixed(&[link("axle", "/base_link", Isometry3::translation(-1.0, 0.0, 0.0))]).unwrap();
        assert_eq!(
            position_m(poses.moving(Timestamp::default(), std::slice::from_ref(&axle))),
            [2.0, 0.0, 0.0]
        );
        assert_eq!(position_m(poses.odometry(Timestamp::default(), &axle)), [2.0, 0.0, 0.0]);
        assert!(
            poses.moving(Timestamp::default(), &[axle]).unwrap().is_none(),
            "TF gives way to odometry"
        );
    }

    #[test]
    fn a_frame_with_two_parents_is_named() {
        let mut poses = poses();
        poses.fixed(&[link("base_link", "optical", Isometry3::identity())]).unwrap();
        let error = poses
            .moving(Timestamp::default(), &[link("odom", "optical", Isometry3::identity())])
            .unwrap_err()
            .to_string();
        assert!(
            ["optical", "base_link", "odom"].iter().all(|name| error.contains(name)),
            "{error}"
        );
    }
}
