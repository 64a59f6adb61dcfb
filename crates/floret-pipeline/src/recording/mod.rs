//! A bag, a video, a folder of pictures or a RealSense recording, as a source of events.

mod bag;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use floret_bag::Bag;
use floret_core::image::ColorImage;
use floret_core::params::{CameraSource, Params};
use floret_core::time::Timestamp;

pub use self::bag::BagFeed;
use crate::cameras::{self, Camera};
use crate::incident::Incident;
use crate::{Event, Inlet, Message, Role};

/// A file that has given this many colour images and no frame will give none.
const MOST_UNPAIRED: usize = 30;

/// In seconds from the recording's start.
pub type Window = RangeInclusive<f64>;

/// Its folder's name, or its file's without the ending.
pub fn name_of(path: &Path) -> String {
    let whole = path.canonicalize().unwrap_or(path.into());
    let name = if whole.is_dir() { whole.file_name() } else { whole.file_stem() };
    name.unwrap_or_default().to_string_lossy().into()
}

enum Medium {
    Bag(Box<BagFeed>),
    File(Box<dyn Camera>),
}

pub struct Recording {
    /// The part to play.
    pub window: Window,
    path: PathBuf,
    medium: Medium,
    params: Params,
}

impl Recording {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let medium = match Bag::is_at(path) {
            true => Medium::Bag(BagFeed::open(path, params)?.into()),
            false => Medium::File(cameras::open_file(path, params)?),
        };
        let mut params = params.clone();
        // The same file may name a camera for the node.
        params.camera.source = CameraSource::Topics;
        Ok(Self { window: 0.0..=f64::MAX, path: path.into(), medium, params })
    }

    /// About how many colour images there are, if the recording says.
    pub fn frame_count(&self) -> Option<u64> {
        match &self.medium {
            Medium::Bag(feed) => {
                let whole_s = feed.bag.contents().duration_s().max(1e-3);
                let share = (self.window.end().min(whole_s) - self.window.start()) / whole_s;
                Some((feed.count(Role::Color) as f64 * share).round() as u64)
            }
            Medium::File(camera) => camera.frame_count(),
        }
    }

    /// Whether it is a bag with all the topics that frames need.
    pub fn is_whole_bag(&self) -> bool {
        self.feed().is_some_and(|feed| feed.selection.missing.is_empty())
    }

    pub fn is_incident(&self) -> bool {
        self.feed().is_some_and(|feed| Incident::is_in(&feed.bag))
    }

    pub fn has(&self, role: Role) -> bool {
        self.feed().is_some_and(|feed| feed.count(role) > 0)
    }

    /// Fails if a topic that frames need is missing, or if the mount was left behind in another split.
    pub fn check(&self) -> Result<()> {
        let Some(feed) = self.feed() else { return Ok(()) };
        feed.selection.require(|_| true).with_context(|| self.name())?;
        ensure!(
            !feed.lacks_beginning() || self.params.mount.height_m.is_some(),
            "{} is a later split, and static transforms are only in the first. Put that beside it, or give the mount: \
             --params FILE, or --set mount.height_m=1.0. If it is a whole recording, take the number off its name",
            self.name()
        );
        Ok(())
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
        let (is_bag, name) = (self.feed().is_some(), self.name());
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
                let mut events = Vec::new();
                if let Err(error) =
                    message.and_then(|message| inlet.accept(now, message, &mut events))
                {
                    skipped += 1;
                    first_error.get_or_insert_with(|| error.context(source.to_owned()));
                }
                frames += events.iter().filter(|event| matches!(event, Event::Frame(_))).count();
                if !is_bag && frames == 0 && colors > MOST_UNPAIRED {
                    return Err(no_frame(first_error.take()));
                }
                events.into_iter().try_for_each(|event| visit(now, event))
            },
        )?;
        ensure!(
            colors + skipped > 0,
            "{name} has no image in the part that was asked for; check --start and --end"
        );
        if frames == 0 {
            return Err(no_frame(first_error));
        }
        if let Some(error) = first_error {
            tracing::warn!("{skipped} messages could not be used; the first: {error:#}");
        }
        Ok(skipped)
    }

    fn feed(&self) -> Option<&BagFeed> {
        if let Medium::Bag(feed) = &self.medium { Some(feed) } else { None }
    }

    fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Gives each message with when it was recorded, and its topic or file.
    fn read(
        &mut self,
        is_wanted: impl Fn(Role) -> bool,
        mut visit: impl FnMut(Timestamp, &str, Result<Message>) -> Result<()>,
    ) -> Result<()> {
        let (name, mut first) = (self.name(), None);
        match &mut self.medium {
            Medium::Bag(feed) => {
                feed.selection.require(&is_wanted).context(name)?;
                feed.read(&self.window, is_wanted, visit)
            }
            Medium::File(camera) => {
                while let Some(shot) = camera.shoot()? {
                    let now = shot.stamp.unwrap_or_default();
                    match now.seconds_since(*first.get_or_insert(now)) {
                        since_s if since_s > *self.window.end() => break,
                        since_s if since_s < *self.window.start() => {}
                        _ => shot
                            .messages
                            .into_iter()
                            .try_for_each(|message| visit(now, &name, Ok(message)))?,
                    }
                }
                Ok(())
            }
        }
    }
}
