//! `/diagnostics`: the faults with their remedies, the rate of each input, and the time that frames take.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use floret_core::health::Reaction;
use floret_core::plan::HarvestPlan;
use floret_core::statistics::median;
use floret_core::time::Timestamp;
use floret_pipeline::{Losses, Message, ModelInfo, Role};
use floret_ros::convert;
use r2r::diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue};
use r2r::std_msgs::msg::Header;
use r2r::{Publisher, QosProfile};
use tokio::sync::watch;

const PERIOD: Duration = Duration::from_secs(1);
const RATED: [Role; 5] = [Role::Color, Role::Depth, Role::Right, Role::CameraInfo, Role::Odometry];

pub struct Diagnostics {
    pub model: Option<ModelInfo>,
    pub image_px: Option<[u32; 2]>,
    /// Why each silent input is silent.
    pub silences: Option<watch::Receiver<Vec<String>>>,
    /// The newest of each origin in this window.
    pub errors: BTreeMap<String, String>,
    pub unpaired_images: u64,
    /// Of the last frame.
    pub depth_fill: Option<f64>,
    publisher: Publisher<DiagnosticArray>,
    node: String,
    losses: Losses,
    window: Window,
    /// What the last window showed.
    rates: Vec<KeyValue>,
}

/// What has happened since the last report.
struct Window {
    opened: Instant,
    /// By the node's clock.
    began: Timestamp,
    /// Messages of each rated role.
    counts: [u64; RATED.len()],
    pairs: u64,
    /// For each frame: from its arrival to its plan, and in the network.
    times: Vec<[Duration; 2]>,
}

impl Window {
    fn open(began: Timestamp) -> Self {
        Self {
            opened: Instant::now(),
            began,
            counts: Default::default(),
            pairs: 0,
            times: Vec::new(),
        }
    }
}

impl Diagnostics {
    pub fn new(ros: &mut r2r::Node, model: Option<ModelInfo>) -> Result<Self> {
        Ok(Self {
            image_px: None,
            silences: None,
            errors: BTreeMap::new(),
            unpaired_images: 0,
            depth_fill: None,
            publisher: ros.create_publisher("/diagnostics", QosProfile::default())?,
            node: ros.fully_qualified_name()?.trim_start_matches('/').into(),
            model,
            losses: Losses::default(),
            window: Window::open(Timestamp::default()),
            rates: Vec::new(),
        })
    }

    pub fn count(&mut self, message: &Message) {
        let rated = self.window.counts.iter_mut().zip(RATED);
        rated.for_each(|(count, role)| *count += u64::from(role == message.role()));
        match message {
            Message::Color { image, .. } => self.losses.add_image(image.stamp),
            Message::Info(Role::CameraInfo, info) => self.losses.add_info(info.stamp),
            _ => {}
        }
    }

    pub fn count_pair(&mut self) {
        self.window.pairs += 1;
    }

    pub fn time(&mut self, latency: Duration, inference: Duration) {
        self.window.times.push([latency, inference]);
    }

    /// Publishes once a second, and at once when the faults change.
    pub fn update(&mut self, before: &HarvestPlan, plan: &HarvestPlan) -> Result<()> {
        if self.window.began == Timestamp::default() {
            self.window.began = plan.stamp;
        }
        if self.window.opened.elapsed() >= PERIOD {
            self.close_window(plan);
        } else if before.faults == plan.faults {
            return Ok(());
        }
        if self.publisher.get_inter_process_subscription_count()? == 0 {
            return Ok(());
        }
        let header = Header { stamp: convert::time(plan.stamp), frame_id: String::new() };
        Ok(self.publisher.publish(&DiagnosticArray { header, status: vec![self.status(plan)] })?)
    }

    fn close_window(&mut self, plan: &HarvestPlan) {
        let Window { began, counts, pairs, times, .. } =
            std::mem::replace(&mut self.window, Window::open(plan.stamp));
        let elapsed_s = plan.stamp.seconds_since(began).max(1e-3);
        let counts = RATED.iter().map(Role::to_string).zip(counts);
        let frames = [("paired".into(), pairs), ("processed".into(), times.len() as u64)];
        let ms = |part: usize| times.iter().map(move |time| time[part].as_secs_f64() * 1e3);
        let timings = [
            ("latency_ms", median(ms(0))),
            ("longest_latency_ms", ms(0).fold(0.0, f64::max)),
            ("inference_ms", median(ms(1))),
        ];
        let timings = timings.into_iter().filter(|_| !times.is_empty());
        self.rates = (counts.chain(frames))
            .map(|(name, count)| {
                entry(format!("{name}_hz"), format!("{:.1}", count as f64 / elapsed_s))
            })
            .chain(timings.map(|(name, ms)| entry(name, format!("{ms:.1}"))))
            .chain(
                std::mem::take(&mut self.errors).into_values().map(|error| entry("error", error)),
            )
            .collect();
    }

    fn status(&self, plan: &HarvestPlan) -> DiagnosticStatus {
        let kinds = || plan.faults.iter().map(|fault| fault.kind);
        let (level, message) = match kinds().map(|kind| kind.reaction()).max() {
            None => (
                DiagnosticStatus::OK as u8,
                if plan.run_id.is_some() { "armed" } else { "disarmed" }.into(),
            ),
            Some(worst) => (
                if worst == Reaction::CarryOn {
                    DiagnosticStatus::WARN as u8
                } else {
                    DiagnosticStatus::ERROR as u8
                },
                kinds().map(|kind| kind.to_string()).collect::<Vec<_>>().join(", "),
            ),
        };
        let status = plan.status;
        let share =
            |share: Option<f64>| share.map_or("not known yet".into(), |it| format!("{it:.2}"));
        let readings = [
            entry("frames_lost", self.losses.count),
            entry("images_unpaired", self.unpaired_images),
            entry("depth_fill", share(self.depth_fill)),
            entry("frames_skipped", status.frames_skipped),
            entry("frames_rejected", status.frames_rejected),
            entry("frame_age_s", format!("{:.3}", status.frame_age_s)),
            entry("sharpness", share(status.sharpness)),
            entry("speed_m_per_s", format!("{:.2}", plan.speed_m_per_s)),
            entry("advised_speed_m_per_s", format!("{:.2}", plan.advised_speed_m_per_s)),
            entry(
                "detector",
                self.model
                    .iter()
                    .map(|model| format!("{} on {}", model.name, model.device))
                    .collect::<String>(),
            ),
            entry(
                "image_px",
                self.image_px
                    .map_or("none yet".into(), |[width, height]| format!("{width}x{height}")),
            ),
        ];
        let silences = self.silences.iter().flat_map(|problems| problems.borrow().clone());
        let remedies = kinds().map(|kind| entry(kind, kind.remedy()));
        DiagnosticStatus {
            level,
            name: format!("{}: health", self.node),
            message,
            hardware_id: self.node.clone(),
            values: remedies
                .chain(silences.map(|why| entry("silent_input", why)))
                .chain(self.rates.iter().cloned())
                .chain(readings)
                .collect(),
        }
    }
}

fn entry(key: impl ToString, value: impl ToString) -> KeyValue {
    KeyValue { key: key.to_string(), value: value.to_string() }
}
