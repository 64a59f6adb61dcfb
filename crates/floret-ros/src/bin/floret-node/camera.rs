//! A camera that the node opens itself, on its own thread, so that no image need cross DDS.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_pipeline::cameras::{self, Camera, Shot};
use floret_pipeline::{Message, Role};
use floret_ros::{Arrival, Clock};
use r2r::{PublisherUntyped, QosProfile};
use tokio::sync::mpsc::Sender;

const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// A gap in a recording is shortened to this.
const LONGEST_PAUSE_S: f64 = 1.0;
/// As the RealSense driver names them, so that a replay finds them.
const TOPICS: [(Role, &str); 5] = [
    (Role::Color, "~/color/image_raw"),
    (Role::CameraInfo, "~/color/camera_info"),
    (Role::Depth, "~/depth/image_rect_raw"),
    (Role::DepthInfo, "~/depth/camera_info"),
    (Role::TfStatic, "/tf_static"),
];

/// The thread ends once nothing takes its arrivals.
pub fn start(
    ros: &mut r2r::Node,
    params: &Params,
    clock: Clock,
    arrivals: Sender<Arrival>,
) -> Result<JoinHandle<()>> {
    let mut outlet = Outlet::new(ros)?;
    let (params, is_recorded) = (params.clone(), cameras::is_recorded(params));
    let origin: Arc<str> = params.camera.source.to_string().into();
    // A recording that cannot be opened now never will be.
    if is_recorded {
        cameras::open(&params)?;
    }
    Ok(thread::spawn(move || {
        let send = |role, message| {
            arrivals
                .blocking_send(Arrival {
                    role,
                    origin: origin.clone(),
                    is_reliable: true,
                    came: Instant::now(),
                    message,
                })
                .is_ok()
        };
        let mut shift_s = None;
        for shot in shots(|| cameras::open(&params), || thread::sleep(RETRY_PERIOD)) {
            let Shot { stamp, mut messages } = match shot {
                Ok(shot) => shot,
                Err(error) => match send(Role::Color, Err(error)) && !is_recorded {
                    true => continue,
                    false => return,
                },
            };
            let stamp = match stamp {
                Some(recorded) if is_recorded => wait_for(recorded, &mut shift_s, &clock),
                stamp => stamp.unwrap_or_else(|| clock.now()),
            };
            messages.iter_mut().filter_map(Message::stamp_mut).for_each(|own| *own = stamp);
            if !messages.iter().all(|message| send(message.role(), Ok(message.clone()))) {
                return;
            }
            if let Err(error) = outlet.publish(&messages) {
                send(Role::Color, Err(error));
            }
        }
        tracing::info!("the recording has ended");
    }))
}

/// After any error it rests, and opens the camera again.
fn shots(
    open: impl Fn() -> Result<Box<dyn Camera>>,
    rest: impl Fn(),
) -> impl Iterator<Item = Result<Shot>> {
    let (mut camera, mut has_failed) = (None, false);
    std::iter::from_fn(move || {
        if has_failed {
            rest();
        }
        let shot = camera.take().map_or_else(&open, Ok).and_then(|mut opened| {
            let shot = opened.shoot()?;
            camera = Some(opened);
            Ok(shot)
        });
        has_failed = shot.is_err();
        shot.transpose()
    })
}

/// Plays a recording at its own pace, and gives each shot's time by the node's clock.
fn wait_for(recorded: Timestamp, shift_s: &mut Option<f64>, clock: &Clock) -> Timestamp {
    let now = clock.now();
    let lead_s = shift_s.map(|shift_s| recorded.plus_seconds(shift_s).seconds_since(now));
    let lead_s = lead_s.filter(|s| s.abs() < LONGEST_PAUSE_S).unwrap_or_else(|| {
        *shift_s = Some(now.seconds_since(recorded));
        0.0
    });
    thread::sleep(Duration::from_secs_f64(lead_s.max(0.0)));
    now.plus_seconds(lead_s)
}

/// Publishes the camera's messages, but only to a listener, such as a recorder.
struct Outlet {
    publishers: BTreeMap<Role, PublisherUntyped>,
    has_sent_link: bool,
}

impl Outlet {
    fn new(ros: &mut r2r::Node) -> Result<Self> {
        let publishers = TOPICS.into_iter().map(|(role, topic)| {
            let qos = QosProfile::default().keep_last(2);
            let qos = if role == Role::TfStatic { qos.transient_local() } else { qos };
            Ok((role, ros.create_publisher_untyped(topic, role.schemas()[0].name(), qos)?))
        });
        Ok(Self { publishers: publishers.collect::<Result<_>>()?, has_sent_link: false })
    }

    fn publish(&mut self, messages: &[Message]) -> Result<()> {
        for message in messages {
            let Some(publisher) = self.publishers.get(&message.role()) else { continue };
            let is_wanted = match message.role() {
                Role::TfStatic => !std::mem::replace(&mut self.has_sent_link, true),
                _ => publisher.get_inter_process_subscription_count()? > 0,
            };
            if is_wanted {
                publisher.publish_raw(&message.encode()?)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use anyhow::ensure;

    use super::*;

    /// Gives so many shots, and then its cable drops out.
    struct Loose(u32);

    impl Camera for Loose {
        fn shoot(&mut self) -> Result<Option<Shot>> {
            ensure!(self.0 > 0, "stopped");
            self.0 -= 1;
            Ok(Some(Shot { stamp: None, messages: Vec::new() }))
        }
    }

    #[test]
    fn a_camera_whose_cable_drops_out_is_looked_for_until_it_is_back() {
        let rests = Cell::new(0);
        let open = || -> Result<Box<dyn Camera>> {
            ensure!(!(1..=2).contains(&rests.get()), "absent");
            Ok(Box::new(Loose(2)))
        };
        let story = shots(open, || rests.set(rests.get() + 1)).take(7);
        let story: Vec<String> = story
            .map(|shot| shot.map_or_else(|error| error.to_string(), |_| "shot".into()))
            .collect();
        assert_eq!(story, ["shot", "shot", "stopped", "absent", "absent", "shot", "shot"]);
    }
}
