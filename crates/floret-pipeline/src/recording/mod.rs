//! A bag, a video, a folder of pictures or a RealSense recording, as a source of events.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use floret_bag::Bag;
use floret_core::image::ColorImage;
use floret_core::params::{CameraSource, Params};
use floret_core::time::Timestamp;

use crate::calibration::Calibration;
use crate::cameras::{self, Camera};
use crate::topics::{Offer, Place, Selection};
use crate::{Event, Inlet, Message, Role};

/// A file that has given this many colour images and no frame will give none.
const MOST_UNPAIRED: usize = 30;

enum Medium {
    Bag(Bag, Selection),
    File(Box<dyn Camera>),
}

pub struct Recording {
    path: PathBuf,
    medium: Medium,
    params: Params,
}

impl Recording {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let medium = if Bag::is_at(path) {
            let bag = Bag::open(path)?;
            let offers = bag.topics().into_iter().map(|topic| Offer {
                is_empty: topic.count == Some(0),
                name: topic.name,
                type_name: topic.type_name,
            });
            let selection = Selection::new(
                params,
                Calibration::of(&params.camera)?.as_ref(),
                &offers.collect::<Vec<_>>(),
                Place::Bag,
            );
            selection
                .require(|role| role == Role::Color)
                .with_context(|| path.display().to_string())?;
            selection
                .sources
                .iter()
                .for_each(|source| tracing::debug!("{} from {}", source.role, source.topic));
            Medium::Bag(bag, selection)
        } else {
            Medium::File(cameras::open_file(path, params)?)
        };
        let mut params = params.clone();
        // The same file may name a camera for the node.
        params.camera.source = CameraSource::Topics;
        Ok(Self { path: path.into(), medium, params })
    }

    /// How many colour images there are, if the recording says.
    pub fn frame_count(&self) -> Option<u64> {
        match &self.medium {
            Medium::Bag(bag, selection) => {
                let color = &selection.source(Role::Color)?.topic;
                bag.topics().into_iter().find(|topic| topic.name == *color)?.count
            }
            Medium::File(camera) => camera.frame_count(),
        }
    }

    /// Whether it is a bag with all the topics that frames need.
    pub fn is_whole_bag(&self) -> bool {
        matches!(&self.medium, Medium::Bag(_, selection) if selection.missing.is_empty())
    }

    /// The colour images alone; of a pair side by side, the left.
    pub fn colors(mut self, mut visit: impl FnMut(ColorImage) -> Result<()>) -> Result<()> {
        self.read(
            |role| role == Role::Color,
            |_, name, message| match message.with_context(|| name.to_owned())? {
                Message::Color { image, .. } => {
                    visit(image.value.side_by_side().map_or(image.value, |[left, _]| left))
                }
                _ => Ok(()),
            },
        )
    }

    /// Gives each event with the time that it was recorded, and returns how many messages were
    /// unusable. It fails if no frame could be made at all.
    pub fn play(mut self, mut visit: impl FnMut(Timestamp, Event) -> Result<()>) -> Result<usize> {
        let (is_bag, name) =
            (matches!(self.medium, Medium::Bag(..)), self.path.display().to_string());
        if let Medium::Bag(_, selection) = &self.medium {
            selection.require(|_| true).context(name.clone())?;
        }
        let mut inlet = Inlet::new(&self.params)?;
        let (mut colors, mut frames, mut skipped, mut first_error) = (0, 0, 0, None);
        let no_frame = |error: Option<anyhow::Error>| {
            error.unwrap_or_else(|| match is_bag {
                true => anyhow!(
                    "{name}: no colour image has depth with a stamp within 16 ms; record with the driver's enable_sync set"
                ),
                false => anyhow!("{name}: {}", cameras::NO_SCALE),
            })
        };
        self.read(
            |_| true,
            |now, source, message| {
                colors += usize::from(matches!(message, Ok(Message::Color { .. })));
                let events = message.and_then(|message| inlet.accept(now, message)).unwrap_or_else(
                    |error| {
                        skipped += 1;
                        first_error.get_or_insert_with(|| error.context(source.to_owned()));
                        Vec::new()
                    },
                );
                frames += events.iter().filter(|event| matches!(event, Event::Frame(_))).count();
                if !is_bag && frames == 0 && colors > MOST_UNPAIRED {
                    return Err(no_frame(first_error.take()));
                }
                events.into_iter().try_for_each(|event| visit(now, event))
            },
        )?;
        if frames == 0 {
            return Err(no_frame(first_error));
        }
        if let Some(error) = first_error {
            tracing::warn!("{skipped} messages could not be used; the first: {error:#}");
        }
        Ok(skipped)
    }

    /// Gives each message with when it was recorded, and its topic or file.
    fn read(
        &mut self,
        is_wanted: impl Fn(Role) -> bool,
        mut visit: impl FnMut(Timestamp, &str, Result<Message>) -> Result<()>,
    ) -> Result<()> {
        match &mut self.medium {
            Medium::Bag(bag, selection) => {
                let sources: Vec<_> =
                    selection.sources.iter().filter(|source| is_wanted(source.role)).collect();
                let names: Vec<&str> = sources.iter().map(|source| source.topic.as_str()).collect();
                bag.read(&names, |message| {
                    let now = Timestamp::from_nanos(message.log_time_ns as i64);
                    let mut own = sources.iter().filter(|source| source.topic == message.topic);
                    own.try_for_each(|source| {
                        visit(now, message.topic, Message::decode(source, &message.data))
                    })
                })
            }
            Medium::File(camera) => {
                let name = self.path.display().to_string();
                while let Some(shot) = camera.shoot()? {
                    let now = shot.stamp.unwrap_or_default();
                    shot.messages
                        .into_iter()
                        .try_for_each(|message| visit(now, &name, Ok(message)))?;
                }
                Ok(())
            }
        }
    }
}
