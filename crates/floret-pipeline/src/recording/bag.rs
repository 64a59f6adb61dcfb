//! A bag's messages, read and decoded ahead on other threads, and given in order.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Result, anyhow, ensure};
use floret_bag::{Bag, inflate};
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_msgs::Schema;

use super::Window;
use crate::calibration::Calibration;
use crate::topics::{Offer, Place, Selection};
use crate::{Message, Role, Source};

/// Three frames' worth.
const MOST_AHEAD: usize = 12;
/// A camera info with this many images to each of its messages is sent only once in a while.
const LATCHED_RATIO: u64 = 10;

type Decoding<'a> = (Timestamp, &'a Source, Receiver<Result<Message>>);

pub struct BagFeed {
    pub bag: Bag,
    pub selection: Selection,
    /// The recording's first split, when this is a later one.
    beginning: Option<Bag>,
}

impl BagFeed {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let bag = Bag::open(path)?;
        let offers = bag.contents().topics.iter().map(|(name, topic)| Offer {
            name: name.clone(),
            type_name: topic.type_name.clone(),
            is_empty: topic.count == 0,
        });
        let selection = Selection::new(
            params,
            Calibration::of(&params.camera)?.as_ref(),
            &offers.collect::<Vec<_>>(),
            Place::Bag,
        );
        Ok(Self { beginning: bag.beginning()?, bag, selection })
    }

    pub fn count(&self, role: Role) -> u64 {
        let topic = self
            .selection
            .source(role)
            .and_then(|source| self.bag.contents().topics.get(&source.topic));
        topic.map_or(0, |topic| topic.count)
    }

    /// Whether static transforms may have been left behind in a split that is not here.
    pub fn lacks_beginning(&self) -> bool {
        self.bag.starts_late() && self.beginning.is_none() && self.count(Role::TfStatic) == 0
    }

    pub fn read(
        &mut self,
        window: &Window,
        is_wanted: impl Fn(Role) -> bool,
        mut visit: impl FnMut(Timestamp, &str, Result<Message>) -> Result<()>,
    ) -> Result<()> {
        let (contents, mut sources) = (self.bag.contents(), self.selection.sources.clone());
        let [first_ns, _] = contents.span_ns().unwrap_or_default();
        let [start_ns, end_ns] =
            [window.start(), window.end()].map(|s| first_ns.saturating_add((s * 1e9) as u64));
        ensure!(
            *window.start() <= contents.duration_s(),
            "the recording lasts only {:.2} s; give an earlier --start",
            contents.duration_s()
        );
        sources.retain(|source| is_wanted(source.role));
        // These hold from when they were sent, which may be before the start.
        let is_latched = |role: Role| {
            !role.is_image()
                && role.is_of_camera()
                && self.count(role) * LATCHED_RATIO < self.count(Role::Color)
        };
        let mut lasting: Vec<Source> =
            sources.iter().filter(|source| is_latched(source.role)).cloned().collect();
        let fixed = self
            .selection
            .source(Role::TfStatic)
            .cloned()
            .unwrap_or(Source::plain(Role::TfStatic, "/tf_static".into()));
        lasting.extend(is_wanted(Role::TfStatic).then_some(fixed));
        let arming = sources.iter().filter(|source| matches!(source.role, Role::Arm | Role::Plan));
        let earlier = &Vec::from_iter(lasting.iter().chain(arming).cloned());

        std::thread::scope(|scope| {
            let (sender, decodings) = sync_channel(MOST_AHEAD);
            let (Self { bag, beginning, .. }, sources, lasting) = (self, &sources, &lasting);
            let reader = scope.spawn(move || {
                beginning
                    .iter_mut()
                    .try_for_each(|first| send(first, lasting, 0..=u64::MAX, start_ns, &sender))?;
                if start_ns > first_ns {
                    send(bag, earlier, 0..=start_ns - 1, start_ns, &sender)?;
                }
                send(bag, sources, start_ns..=end_ns, start_ns, &sender)
            });
            decodings.into_iter().try_for_each(|(now, source, decoded)| {
                visit(now, &source.topic, decoded.recv()?)
            })?;
            reader.join().map_err(|_| anyhow!("reading the bag failed"))?
        })
    }
}

/// What is from before `start_ns` is given as of then.
fn send<'a>(
    bag: &mut Bag,
    sources: &'a [Source],
    times_ns: RangeInclusive<u64>,
    start_ns: u64,
    sender: &SyncSender<Decoding<'a>>,
) -> Result<()> {
    let names: Vec<&str> = sources.iter().map(|source| source.topic.as_str()).collect();
    bag.read(&names, times_ns, |message| {
        for source in sources.iter().filter(|source| source.topic == message.topic) {
            let ((done, decoded), own, data) =
                (sync_channel(1), source.clone(), message.data.clone());
            let is_heavy = source.schema == Schema::CompressedImage
                || (source.role.is_image() && data.first() != Some(&0));
            let decode = move || {
                drop(done.send(
                    inflate(data).map_err(Into::into).and_then(|data| Message::decode(&own, &data)),
                ))
            };
            if is_heavy {
                rayon::spawn(decode)
            } else {
                decode()
            }
            let now = Timestamp::from_nanos(message.log_time_ns.max(start_ns) as i64);
            sender.send((now, source, decoded)).map_err(|_| anyhow!("the replay has ended"))?;
        }
        Ok(())
    })
}
