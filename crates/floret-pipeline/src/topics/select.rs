//! Chooses a topic for each role from those that a bag or the network has.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use floret_core::params::{CameraSource, Params, Topics};
use floret_msgs::Schema;

use super::Role;
use super::vendors::{self, Known};
use crate::calibration::Calibration;

/// An image topic with one of these in its name is not the colour image.
const NOT_COLOR: [&str; 7] =
    ["depth", "infra", "right", "confidence", "disparity", "annotated", "incident"];
const MOST_LISTED: usize = 12;

pub struct Offer {
    pub name: String,
    pub type_name: String,
    /// It is declared, and has no messages.
    pub is_empty: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place<'a> {
    /// Any camera will do, if there is only one.
    Bag,
    /// Only the camera that is named will do, since another may be over another row.
    Network { namespace: &'a str },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub role: Role,
    pub topic: String,
    pub schema: Schema,
    /// Whether the images have had their distortion taken out.
    pub is_rectified: bool,
}

impl Source {
    /// Of the type that its name suggests.
    pub fn plain(role: Role, topic: String) -> Self {
        let is_compressed = role.is_image() && vendors::without_transport(&topic) != topic;
        let schema = role.schemas()[usize::from(is_compressed)];
        Self { role, is_rectified: vendors::is_rectified(&topic), topic, schema }
    }
}

#[derive(Default)]
pub struct Selection {
    pub sources: Vec<Source>,
    /// What is needed and not on offer: where it was expected, and what to do.
    pub missing: Vec<(Source, String)>,
}

impl Selection {
    /// `file` is the calibration that the parameters name.
    pub fn new(
        params: &Params,
        file: Option<&Calibration>,
        offers: &[Offer],
        place: Place,
    ) -> Self {
        let mut chooser =
            Chooser { given: &params.topics, file, offers, place, selection: Self::default() };
        if place == Place::Bag || params.camera.source == CameraSource::Topics {
            chooser.choose_camera(params);
        }
        Role::OF_MACHINE.into_iter().for_each(|role| chooser.choose_other(role));
        chooser.selection
    }

    pub fn source(&self, role: Role) -> Option<&Source> {
        self.sources.iter().find(|source| source.role == role)
    }

    /// Fails with the first thing that is missing.
    pub fn require(&self, is_required: impl Fn(Role) -> bool) -> Result<()> {
        match self.missing.iter().find(|(source, _)| is_required(source.role)) {
            Some((_, problem)) => bail!("{problem}"),
            None => Ok(()),
        }
    }
}

struct Chooser<'a> {
    given: &'a Topics,
    file: Option<&'a Calibration>,
    offers: &'a [Offer],
    place: Place<'a>,
    selection: Selection,
}

impl Chooser<'_> {
    fn choose_camera(&mut self, params: &Params) {
        let wanted = self.named(Role::Color);
        let mut colors = vec![wanted.clone()];
        colors.extend(Known::of(&wanted).into_iter().flat_map(Known::aliases));
        if self.may_guess(Role::Color) {
            colors.extend(self.only_camera());
        }
        let color = self.take(Role::Color, &colors, true).unwrap_or(wanted);
        let known = Known::of(&color);
        let is_paired = known.is_some_and(Known::is_side_by_side);
        let file = self.file.filter(|file| file.fits(vendors::is_rectified(&color)));
        let has_reference = params.reference.length_mm.is_some();

        let left = known.filter(|_| is_paired).and_then(|known| known.eye("left"));
        let beside = vec![vendors::info_beside(left.as_ref().unwrap_or(&color))];
        let has_own_info = self
            .find(Role::CameraInfo, &beside)
            .is_some_and(|own| own.topic != self.named(Role::CameraInfo));
        let is_own_camera = known.is_some() || has_own_info;
        let mut infos = self.candidates(Role::CameraInfo, is_own_camera, beside);
        if self.may_guess(Role::CameraInfo) && !self.only_camera().is_empty() {
            infos.extend(self.only(Role::CameraInfo, is_of_color));
        }
        self.take(Role::CameraInfo, &infos, file.is_none() && !has_reference);
        if has_reference {
            return;
        }

        let rights = match self.is_default(Role::Right) {
            true => known.and_then(|known| known.eye("right")).into_iter().collect(),
            false => vec![self.named(Role::Right)],
        };
        let root = color.split_inclusive('/').take(2).collect::<String>();
        let is_its_depth =
            |name: &str| name.contains("depth") && (name.starts_with(&root) || !has_own_info);
        let guessed = self.only(Role::Depth, is_its_depth).filter(|_| self.may_guess(Role::Depth));
        let mut beside = known.map_or_else(|| vec![vendors::depth_beside(&color)], Known::depths);
        // A ZED's depth does not fit its raw images, and a second camera's fits nothing.
        if !beside.is_empty() && (known.is_none() || !self.only_camera().is_empty()) {
            beside.extend(guessed);
        }
        let depths = self.candidates(Role::Depth, is_own_camera, beside);
        let lacks_depth = self.is_default(Role::Depth) && self.find(Role::Depth, &depths).is_none();
        let has_right = !self.is_default(Role::Right)
            || (lacks_depth && (depths.is_empty() || self.find(Role::Right, &rights).is_some()));
        let has_rig = file.is_some_and(Calibration::is_of_pair);
        if has_right {
            if !is_paired {
                self.take(Role::Right, &rights, true);
            }
            let infos: Vec<String> =
                rights.iter().map(|right| vendors::info_beside(right)).collect();
            self.take(Role::RightInfo, &infos, !has_rig);
        // With a pair's calibration and no depth, the colour may be a pair side by side.
        } else if let Some(depth) = self.take(Role::Depth, &depths, !(has_rig && lacks_depth)) {
            self.take(Role::DepthInfo, &[vendors::info_beside(&depth)], false);
        }
    }

    fn choose_other(&mut self, role: Role) {
        let wanted = self.named(role);
        if self.place != Place::Bag {
            self.selection
                .sources
                .extend((!role.is_for_replay()).then(|| Source::plain(role, wanted)));
            return;
        }
        let tail = &wanted[wanted.rmatch_indices('/').nth(1).map_or(0, |(index, _)| index)..];
        let moved = self
            .only(role, |name| name.ends_with(tail) && self.may_guess(role) && role != Role::Speed);
        // Their types alone say what they are for.
        let alone = self
            .only(role, |_| self.may_guess(role) && matches!(role, Role::Odometry | Role::Gnss));
        let names: Vec<String> = [wanted.clone()].into_iter().chain(moved).chain(alone).collect();
        let is_needed = !self.is_default(role) && !role.is_nodes_own();
        if self.take(role, &names, is_needed).is_none()
            && role == Role::Odometry
            && !is_needed
            && self.usable(role).next().is_some()
        {
            tracing::warn!("{}", self.problem(role, &wanted));
        }
    }

    /// A name that was set stands alone. The default one belongs to the default camera, so it is
    /// tried only for a colour topic that is no camera's own, such as a filtered copy.
    fn candidates(&self, role: Role, is_own_camera: bool, beside: Vec<String>) -> Vec<String> {
        match (self.is_default(role), is_own_camera) {
            (false, _) => vec![self.named(role)],
            (true, true) => beside,
            (true, false) => [vec![self.named(role)], beside].concat(),
        }
    }

    /// The names that the bag's one camera may have.
    fn only_camera(&self) -> Vec<String> {
        let known: Vec<Known> =
            self.usable(Role::Color).filter_map(|(offer, _)| Known::of(&offer.name)).collect();
        match known.first() {
            Some(first) if known.iter().all(|other| other.namespace == first.namespace) => {
                first.aliases().collect()
            }
            Some(_) => Vec::new(),
            None => self.only(Role::Color, is_of_color).into_iter().collect(),
        }
    }

    fn only(&self, role: Role, fits: impl Fn(&str) -> bool) -> Option<String> {
        let names = self.usable(role).map(|(offer, _)| vendors::without_transport(&offer.name));
        let names: BTreeSet<&str> = names.filter(|name| fits(name)).collect();
        names.first().filter(|_| names.len() == 1).map(|name| name.to_string())
    }

    /// Gives the topic that it found.
    fn take(&mut self, role: Role, names: &[String], is_needed: bool) -> Option<String> {
        let Some(source) = self.find(role, names) else {
            if let Some(expected) = names.first().filter(|_| is_needed) {
                let problem = self.problem(role, expected);
                self.selection.missing.push((Source::plain(role, expected.clone()), problem));
            }
            return None;
        };
        self.selection.sources.push(source.clone());
        Some(source.topic)
    }

    /// The first of the names that is on offer, itself or through a compressed transport.
    fn find(&self, role: Role, names: &[String]) -> Option<Source> {
        let transports: &[&str] = match role {
            Role::Color | Role::Right => &["", "/compressed"],
            Role::Depth => &["", "/compressedDepth", "/compressed"],
            _ => &[""],
        };
        let mut topics =
            names.iter().flat_map(|name| transports.iter().map(move |end| format!("{name}{end}")));
        topics.find_map(|topic| {
            let (_, schema) = self.usable(role).find(|(offer, _)| offer.name == topic)?;
            Some(Source { schema, ..Source::plain(role, topic) })
        })
    }

    fn usable(&self, role: Role) -> impl Iterator<Item = (&Offer, Schema)> {
        self.offers.iter().filter(|offer| !offer.is_empty).filter_map(move |offer| {
            Some((offer, *role.schemas().iter().find(|schema| schema.name() == offer.type_name)?))
        })
    }

    fn problem(&self, role: Role, wanted: &str) -> String {
        let kind = role.schemas()[0].name();
        let state = match self.offers.iter().find(|offer| offer.name == wanted) {
            Some(offer) if offer.is_empty => "has no messages".into(),
            Some(offer) => format!("is a {}, not a {kind}", offer.type_name),
            None if self.place == Place::Bag => "is not in the bag".into(),
            None => "has no publisher".into(),
        };
        let mut others: Vec<&str> =
            self.usable(role).map(|(offer, _)| offer.name.as_str()).collect();
        others.retain(|name| !vendors::without_transport(name).ends_with("/annotated"));
        others.sort_by(|a, b| {
            strsim::sorensen_dice(b, wanted)
                .total_cmp(&strsim::sorensen_dice(a, wanted))
                .then(a.cmp(b))
        });
        others.truncate(MOST_LISTED);
        let remedy = match (others.is_empty(), self.place) {
            _ if self.offers.iter().any(|offer| offer.name.starts_with("/device_0/")) => {
                "this is a newer RealSense SDK's recording, which Floret cannot play; record a .bag, or through ROS".into()
            }
            _ if role == Role::RightInfo => {
                "set camera.calibration to the pair's calibration file".into()
            }
            (false, _) => format!("set topics.{role} to one of: {}", others.join(", ")),
            (true, Place::Bag) => format!("no other topic is a {kind}, so record one"),
            (true, _) => format!(
                "nothing publishes a {kind}, so start the camera's driver, with this ROS_DOMAIN_ID and discovery range"
            ),
        };
        let otherwise = match role {
            Role::Depth => ". With no depth, set reference.length_mm and reference.length_px",
            Role::CameraInfo if self.file.is_some() => {
                ". camera.calibration is of raw images, and these are rectified"
            }
            Role::CameraInfo => ". With no camera info, set camera.calibration",
            _ => "",
        };
        format!("{wanted} {state}; {remedy}{otherwise}")
    }

    /// As its parameter has it, made absolute.
    fn named(&self, role: Role) -> String {
        match (role.topic(self.given), self.place) {
            (name, _) if name.starts_with(['/', '~']) => name,
            (name, Place::Network { namespace }) => {
                format!("{}/{name}", namespace.trim_end_matches('/'))
            }
            (name, Place::Bag) => {
                format!("{}/{name}", self.given.node.rsplit_once('/').unwrap_or_default().0)
            }
        }
    }

    fn is_default(&self, role: Role) -> bool {
        role.topic(self.given) == role.topic(&Params::default().topics)
    }

    fn may_guess(&self, role: Role) -> bool {
        self.place == Place::Bag && self.is_default(role)
    }
}

fn is_of_color(name: &str) -> bool {
    !NOT_COLOR.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NETWORK: Place = Place::Network { namespace: "/" };

    /// The colour, and then the depth or right image.
    fn images(color: Option<&str>, place: Place, names: &[&str]) -> Vec<String> {
        let mut params = Params::default();
        params.topics.color = color.map_or(params.topics.color, String::from);
        let offer = |name: &&str| Offer {
            name: name.to_string(),
            type_name: if name.ends_with("info") { Schema::CameraInfo } else { Schema::Image }
                .name()
                .into(),
            is_empty: false,
        };
        let selection =
            Selection::new(&params, None, &names.iter().map(offer).collect::<Vec<_>>(), place);
        selection
            .sources
            .into_iter()
            .filter(|source| source.role.is_image())
            .map(|source| source.topic)
            .collect()
    }

    #[test]
    fn a_node_never_takes_another_camera_for_its_own() {
        let default =
            ["/camera/camera/color/image_raw", "/camera/camera/aligned_depth_to_color/image_raw"];
        let other = ["/row2/camera/color/image_raw", "/row2/camera/depth/image_rect_raw"];
        assert!(images(None, NETWORK, &other).is_empty());
        assert_eq!(
            images(Some(other[0]), NETWORK, &[default[0], default[1], other[0]]),
            other[..1]
        );
        assert_eq!(images(None, Place::Bag, &other), other);
        let third = ["/oak/rgb/image_raw", "/oak/rgb/camera_info", default[1]];
        for place in [NETWORK, Place::Bag] {
            assert_eq!(images(Some(third[0]), place, &third), third[..1]);
        }
    }

    #[test]
    fn a_zeds_old_names_answer_to_its_new_ones_and_its_pair_stands_in_for_depth() {
        let new = Some("/zed/zed_node/rgb/color/rect/image");
        let [left, right, depth] = [
            "/zed/zed_node/left/image_rect_color",
            "/zed/zed_node/right/image_rect_color",
            "/zed/zed_node/depth/depth_registered",
        ];
        assert_eq!(images(new, NETWORK, &[depth, right, left]), [left, depth]);
        assert_eq!(images(new, NETWORK, &[right, left]), [left, right]);
    }
}
