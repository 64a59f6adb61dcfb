//! Subscribes to the inputs as their publishers offer them, and says why any of them is silent.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use floret_core::params::Params;
use floret_msgs::Schema;
use floret_pipeline::calibration::Calibration;
use floret_pipeline::topics::{Offer, Place, Selection};
use floret_pipeline::{Message, Role, Source};
use futures::{Stream, StreamExt};
use r2r::QosProfile;
use r2r::qos::{DurabilityPolicy, ReliabilityPolicy};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;

/// How often the network is looked at while an image is missing, and while none is.
const REVIEW_PERIODS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
/// An image topic that has not spoken for this long is reported.
const SILENCE: Duration = Duration::from_secs(2);

pub struct Arrival {
    pub role: Role,
    /// The topic or the camera.
    pub origin: Arc<str>,
    pub is_reliable: bool,
    /// Before it was decoded.
    pub came: Instant,
    pub message: Result<Message>,
}

struct Publisher {
    node: String,
    type_name: String,
    qos: QosProfile,
}

struct Line {
    source: Source,
    qos: QosProfile,
    opened: Instant,
    last_heard: watch::Receiver<Option<Instant>>,
    task: AbortHandle,
}

impl Line {
    fn is_heard(&self) -> bool {
        self.last_heard.borrow().is_some_and(|then| then.elapsed() < SILENCE)
    }

    /// Camera info may be sent only once.
    fn is_alive(&self) -> bool {
        self.is_heard() || (self.last_heard.borrow().is_some() && !self.source.role.is_image())
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Subscriber {
    params: Params,
    file: Option<Calibration>,
    lines: BTreeMap<Role, Line>,
    arrivals: mpsc::Sender<Arrival>,
    problems: watch::Sender<Vec<String>>,
    runtime: Handle,
    reviewed: Instant,
}

impl Subscriber {
    pub fn start(
        ros: &mut r2r::Node,
        params: &Params,
        arrivals: mpsc::Sender<Arrival>,
    ) -> Result<Self> {
        let mut subscriber = Self {
            params: params.clone(),
            file: Calibration::of(&params.camera)?,
            lines: BTreeMap::new(),
            arrivals,
            problems: watch::Sender::default(),
            runtime: Handle::current(),
            reviewed: Instant::now(),
        };
        subscriber.adapt(ros)?;
        Ok(subscriber)
    }

    /// For each of the camera's topics that is silent, why, and what to do.
    pub fn problems(&self) -> watch::Receiver<Vec<String>> {
        self.problems.subscribe()
    }

    /// Call it often, on the thread that spins.
    pub fn review(&mut self, ros: &mut r2r::Node) {
        if self.reviewed.elapsed() >= REVIEW_PERIODS[usize::from(self.has_images())] {
            self.reviewed = Instant::now();
            if let Err(error) = self.adapt(ros) {
                self.report(vec![format!("{error:#}")]);
            }
        }
    }

    fn has_images(&self) -> bool {
        self.lines.values().all(|line| line.is_alive() || !line.source.role.is_image())
    }

    fn adapt(&mut self, ros: &mut r2r::Node) -> Result<()> {
        let publishers = publishers(ros)?;
        let offers = publishers.iter().flat_map(|(name, ends)| {
            ends.iter().map(|end| Offer {
                name: name.clone(),
                type_name: end.type_name.clone(),
                is_empty: false,
            })
        });
        let mut offers: Vec<Offer> = offers.collect();
        offers.dedup_by(|a, b| (&a.name, &a.type_name) == (&b.name, &b.type_name));
        let selection = Selection::new(
            &self.params,
            self.file.as_ref(),
            &offers,
            Place::Network { namespace: &ros.namespace()? },
        );
        // What is missing is listened for all the same, since ROS may have remapped its name.
        let missing = selection.missing.iter().map(|(source, _)| source);
        let wanted: Vec<&Source> = selection.sources.iter().chain(missing).collect();
        // A line that is heard under a name that nobody publishes has been remapped, and stays.
        let is_remapped =
            |line: &Line| line.is_heard() && !publishers.contains_key(&line.source.topic);
        self.lines.retain(|role, line| {
            is_remapped(line) || wanted.iter().any(|source| source.role == *role)
        });
        for source in wanted {
            let qos =
                self.qos(source.role, publishers.get(&source.topic).map_or(&[], Vec::as_slice));
            let is_fit = |line: &Line| {
                is_remapped(line)
                    || (line.source == *source && (line.qos == qos || line.is_heard()))
            };
            if !self.lines.get(&source.role).is_some_and(is_fit) {
                self.open(ros, source, qos)?;
            }
        }
        let silent = self.lines.values().filter(|line| {
            matches!(line.source.role, Role::Color | Role::Depth | Role::Right | Role::CameraInfo)
                && !line.is_alive()
                && line.opened.elapsed() > SILENCE
        });
        let problems = silent.map(|Line { source, .. }| {
            match selection.missing.iter().find(|(missing, _)| missing == source) {
                Some((_, problem)) => problem.clone(),
                None => no_data(source, publishers.get(&source.topic).map_or(&[], Vec::as_slice)),
            }
        });
        self.report(problems.collect());
        Ok(())
    }

    fn report(&self, problems: Vec<String>) {
        let before = self.problems.send_replace(problems.clone());
        problems
            .iter()
            .filter(|problem| !before.contains(problem))
            .for_each(|problem| tracing::warn!("{problem}"));
    }

    /// Best effort suits every publisher, but loses large images unless the publisher's shared
    /// memory has been enlarged. So images are reliable wherever that would match.
    fn qos(&self, role: Role, ends: &[Publisher]) -> QosProfile {
        let offered = || ends.iter().map(|end| &end.qos);
        let is_reliable = offered().all(|qos| qos.reliability != ReliabilityPolicy::BestEffort);
        let is_latched = !ends.is_empty()
            && offered().all(|qos| qos.durability == DurabilityPolicy::TransientLocal);
        match role {
            _ if role.is_image() && is_reliable && self.params.topics.reliable_images => {
                QosProfile::default().keep_last(2)
            }
            _ if role.is_of_camera() && !role.is_image() && is_reliable && is_latched => {
                QosProfile::default().transient_local()
            }
            Role::TfStatic => QosProfile::default().keep_last(100).transient_local(),
            Role::Tf | Role::Report => QosProfile::sensor_data().keep_last(100),
            // A lost request to disarm would not be noticed.
            Role::Arm => QosProfile::default(),
            _ => QosProfile::sensor_data(),
        }
    }

    fn open(&mut self, ros: &mut r2r::Node, source: &Source, qos: QosProfile) -> Result<()> {
        let Source { role, topic, schema, .. } = source;
        let messages = (ros.subscribe_raw(topic, schema.name(), qos.clone()))
            .with_context(|| format!("cannot subscribe to {topic:?}; check topics.{role}"))?;
        let is_reliable = qos.reliability == ReliabilityPolicy::Reliable;
        tracing::info!(
            "{role} from {topic}{}",
            if role.is_image() && !is_reliable { ", best effort" } else { "" }
        );
        let (heard, last_heard) = watch::channel(None);
        let task = self
            .runtime
            .spawn(forward(source.clone(), is_reliable, messages, heard, self.arrivals.clone()))
            .abort_handle();
        self.lines.insert(
            *role,
            Line { source: source.clone(), qos, opened: Instant::now(), last_heard, task },
        );
        Ok(())
    }
}

/// Of every topic that has any.
fn publishers(ros: &r2r::Node) -> Result<HashMap<String, Vec<Publisher>>> {
    let topics = ros.get_topic_names_and_types()?.into_keys();
    let published = topics.filter_map(|topic| {
        let ends =
            ros.get_publishers_info_by_topic(&topic, false).ok().filter(|ends| !ends.is_empty())?;
        let ends = ends.into_iter().map(|end| Publisher {
            node: end.node_name,
            type_name: end.topic_type,
            qos: end.qos_profile,
        });
        Some((topic, ends.collect()))
    });
    Ok(published.collect())
}

fn no_data(Source { topic, role, .. }: &Source, ends: &[Publisher]) -> String {
    let nodes: Vec<&str> = ends.iter().map(|end| end.node.as_str()).collect();
    let transport = match topic.ends_with("/compressedDepth") {
        true => format!(
            " That transport of a colour topic stays empty, and topics.{role} must carry 16UC1, mono16 or 32FC1 depth."
        ),
        false => String::new(),
    };
    format!(
        "{topic} has a publisher ({}), but no data comes.{transport} Check that the camera is streaming. If the driver runs in \
         another container or as another user, share /dev/shm and the user, or turn shared memory off",
        nodes.join(", ")
    )
}

async fn forward(
    source: Source,
    is_reliable: bool,
    mut messages: impl Stream<Item = Vec<u8>> + Unpin,
    heard: watch::Sender<Option<Instant>>,
    arrivals: mpsc::Sender<Arrival>,
) {
    let (origin, source) = (Arc::<str>::from(source.topic.as_str()), Arc::new(source));
    while let Some(bytes) = messages.next().await {
        let came = Instant::now();
        heard.send_replace(Some(came));
        let own = Arc::clone(&source);
        let decode = move || Message::decode(&own, &bytes.into());
        // Unpacking a picture takes long enough to hold up the plan.
        let message = match source.schema {
            Schema::CompressedImage => {
                tokio::task::spawn_blocking(decode).await.unwrap_or_else(|error| Err(error.into()))
            }
            _ => decode(),
        };
        if arrivals
            .send(Arrival { role: source.role, origin: origin.clone(), is_reliable, came, message })
            .await
            .is_err()
        {
            break;
        }
    }
}
