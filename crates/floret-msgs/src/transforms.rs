//! `tf2_msgs/TFMessage`, and the tree of frames that such messages build.

use std::collections::HashMap;

use nalgebra::Isometry3;

use crate::sensors::isometry;
use crate::{MessageError, Stamped, wire};

/// No robot has this many frames, or a chain this long.
const MOST_FRAMES: usize = 4096;
const MOST_LINKS: usize = 64;

/// The pose of `child` in the header's frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub child: String,
    pub pose: Isometry3<f64>,
}

pub fn decode_transforms(message: &[u8]) -> Result<Vec<Stamped<Link>>, MessageError> {
    let links: Vec<(wire::Header, String, [f64; 3], [f64; 4])> = wire::decode_bare(message)?;
    let link = |(header, child, position, orientation): (wire::Header, _, _, _)| {
        Ok(header.stamp(Link { child, pose: isometry(position, orientation)? }))
    };
    links.into_iter().map(link).collect()
}

pub fn encode_transforms(links: &[Stamped<Link>]) -> Result<Vec<u8>, MessageError> {
    let fields = links.iter().map(|Stamped { stamp, frame_id, value: Link { child, pose } }| {
        let (position, orientation): ([f64; 3], [f64; 4]) =
            (pose.translation.into(), pose.rotation.coords.into());
        (wire::Header::new(*stamp, frame_id), child, position, orientation)
    });
    wire::encode_bare(fields.collect::<Vec<_>>())
}

/// The newest pose of each frame in its parent.
#[derive(Debug, Default)]
pub struct FrameTree(HashMap<String, (String, Isometry3<f64>)>);

impl FrameTree {
    pub fn add(
        &mut self,
        Stamped { frame_id, value: Link { child, pose }, .. }: &Stamped<Link>,
    ) -> Result<(), MessageError> {
        let (child, parent) = (plain(child), plain(frame_id));
        if let Some((known, _)) = self.0.get(child).filter(|(known, _)| known != parent) {
            return Err(MessageError::TwoParents {
                child: child.into(),
                parents: [known.clone(), parent.into()],
            });
        }
        if self.0.len() < MOST_FRAMES || self.0.contains_key(child) {
            self.0.insert(child.into(), (parent.into(), *pose));
        }
        Ok(())
    }

    /// `to_from_source`, if the two are joined other than by way of `ground`.
    pub fn between(&self, to: &str, source: &str, ground: &str) -> Option<Isometry3<f64>> {
        let ours: Vec<_> =
            self.ancestors(to).take_while(|(frame, _)| *frame != plain(ground)).collect();
        self.ancestors(source).find_map(|(frame, from_source)| {
            ours.iter()
                .find(|(shared, _)| *shared == frame)
                .map(|(_, from_to)| from_to.inv_mul(&from_source))
        })
    }

    /// The frame itself and each one above it, with the frame's pose in that one.
    fn ancestors<'a>(&'a self, frame: &'a str) -> impl Iterator<Item = (&'a str, Isometry3<f64>)> {
        let step = |(frame, pose): &(&str, Isometry3<f64>)| {
            self.0.get(*frame).map(|(parent, link)| (parent.as_str(), link * pose))
        };
        std::iter::successors(Some((plain(frame), Isometry3::identity())), step).take(MOST_LINKS)
    }
}

/// ROS 1 names began with a slash, and some sources still write one.
pub fn plain(frame: &str) -> &str {
    frame.trim_start_matches('/')
}
