//! A simulated harvester as a ROS 2 node: camera, odometry, driver and cutter controller.
//!
//! It owns `/clock`, and waits for the plan that answers each frame. So a slow computer makes the
//! run longer, but not different.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use floret_core::image::Frame;
use floret_core::params::Params;
use floret_pipeline::{Message, Role};
use floret_ros::{Spinner, Stop, convert};
use floret_sim::{CAMERA_FRAME, Controller, Scenario, Simulation, Tally, frame_stamp};
use futures::stream::LocalBoxStream;
use futures::{FutureExt, StreamExt};
use r2r::floret_interfaces::msg;
use r2r::rosgraph_msgs::msg::Clock;
use r2r::std_msgs::msg::Bool;
use r2r::{Publisher, PublisherUntyped, QosProfile};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

const OWN: [&str; 6] = ["scenario", "seed", "plants", "follow_advice", "own_cutter", "lost_plans"];
/// The driver's reaction time has settled the drive this many frames ahead.
const BATCH: usize = 4;
/// While the node does not answer, the machine rolls on by one frame in this time.
const PATIENCE: Duration = Duration::from_millis(400);
/// Lets other nodes answer each frame too.
const LEAST_FRAME_TIME: Duration = Duration::from_millis(16);

#[derive(serde::Deserialize)]
#[serde(default)]
struct Own {
    scenario: String,
    seed: u64,
    plants: usize,
    follow_advice: bool,
    own_cutter: bool,
    lost_plans: f64,
}

impl Default for Own {
    fn default() -> Self {
        let scenario = "d435-1kmh".into();
        Self {
            scenario,
            seed: 1,
            plants: 12,
            follow_advice: true,
            own_cutter: true,
            lost_plans: 0.0,
        }
    }
}

fn main() -> ExitCode {
    floret_ros::run(run())
}

async fn run() -> Result<()> {
    let (mut ros, settings) = floret_ros::start("floret_simulator", &OWN)?;
    let own: Own = settings.own()?;
    ensure!((0.0..=1.0).contains(&own.lost_plans), "lost_plans is a share, from 0 to 1");
    let mut simulation =
        Simulation::new(own.scenario.parse::<Scenario>()?.with_plants(own.plants)?, own.seed)?;
    if own.follow_advice {
        simulation.drive.hand_over();
    }
    let mut link = Link::new(&mut ros, &settings.params)?;
    let mut stop = Stop::listen()?;
    let _spinner = Spinner::start(ros);
    tokio::select! {
        tally = harvest(&mut simulation, &settings.params, &own, &mut link) => {
            let tally = serde_json::to_string(&tally?)?;
            // Another controller's strokes are not seen here.
            Ok(if own.own_cutter { writeln!(std::io::stdout(), "{tally}") } else { Ok(()) }?)
        }
        () = stop.requested() => Ok(()),
    }
}

async fn harvest(
    simulation: &mut Simulation,
    params: &Params,
    own: &Own,
    link: &mut Link,
) -> Result<Tally> {
    link.wait_for_node(params).await?;
    tracing::info!(
        "at the start of the row{}",
        if own.own_cutter { "" } else { "; arm the node to set off" }
    );
    let (mut crop, mut controller) = (simulation.crop(), Controller::new(params));
    controller.lost_plans = own.lost_plans;
    let (mut frames, mut index) = (Vec::new().into_iter(), 0);
    while !crop.is_passed(&simulation.drive, params, frame_stamp(index)) {
        if frames.len() == 0 {
            frames = simulation.render_all(index..index + BATCH).into_iter();
        }
        let (began, now) = (Instant::now(), frame_stamp(index));
        controller.work(now, |at, knife| {
            let outcome = crop.strike(&simulation.drive, params, at, knife);
            tracing::info!("a stroke: {outcome}");
            outcome
        });
        link.clock.publish(&Clock { clock: convert::time(now) })?;
        link.odometry
            .publish_raw(&floret_msgs::encode_odometry(&simulation.drive.odometry(index))?)?;
        if !link.last.armed && own.own_cutter {
            link.arming.publish(&Bool { data: true })?;
        }
        controller
            .reports()
            .iter()
            .try_for_each(|report| link.reports.publish(&convert::report(report)))?;
        if let Some(rendered) = frames.next().flatten()
            && let Some(plan) = link.show(&rendered?.frame).await?.filter(|_| own.own_cutter)
        {
            controller.hear(&convert::heard(plan));
        }
        simulation.drive.advise(now, link.last.advised_speed_m_per_s);
        sleep_until(began + LEAST_FRAME_TIME).await;
        index += 1;
    }
    link.arming.publish(&Bool { data: false })?;
    sleep(PATIENCE).await;
    let mut tally = Tally::default();
    crop.add_to(&mut tally, &simulation.drive, params);
    Ok(tally)
}

/// The topics between the machine and Floret.
struct Link {
    clock: Publisher<Clock>,
    odometry: PublisherUntyped,
    /// Camera info, colour and depth.
    camera: [PublisherUntyped; 3],
    arming: Publisher<Bool>,
    reports: Publisher<msg::CutReport>,
    plans: LocalBoxStream<'static, msg::HarvestPlan>,
    last: msg::HarvestPlan,
}

impl Link {
    fn new(ros: &mut r2r::Node, params: &Params) -> Result<Self> {
        let (topic, qos) = (|role: Role| role.topic(&params.topics), QosProfile::default);
        let mut sensor = |role: Role| {
            ros.create_publisher_untyped(&topic(role), role.schemas()[0].name(), qos())
        };
        Ok(Self {
            odometry: sensor(Role::Odometry)?,
            camera: [sensor(Role::CameraInfo)?, sensor(Role::Color)?, sensor(Role::Depth)?],
            clock: ros.create_publisher("/clock", qos())?,
            arming: ros.create_publisher(&topic(Role::Arm), qos())?,
            reports: ros.create_publisher(&topic(Role::Report), qos())?,
            plans: ros.subscribe(&topic(Role::Plan), qos())?.boxed_local(),
            last: Default::default(),
        })
    }

    async fn wait_for_node(&mut self, params: &Params) -> Result<()> {
        tracing::info!("waiting for {}", Role::Plan.topic(&params.topics));
        self.last = self.plans.next().await.context("ROS has shut down")?;
        // These frames would be taken for the real row's.
        ensure!(
            self.last.simulated,
            "the node is on real time; start it with -p use_sim_time:=true"
        );
        for publisher in self.camera.iter().chain([&self.odometry]) {
            publisher.wait_for_inter_process_subscribers()?.await?;
        }
        Ok(())
    }

    /// The plan that answers this frame, if one comes.
    async fn show(&mut self, frame: &Frame) -> Result<Option<&msg::HarvestPlan>> {
        while let Some(Some(earlier)) = self.plans.next().now_or_never() {
            self.last = earlier;
        }
        for (publisher, message) in self.camera.iter().zip(Message::of_frame(frame, CAMERA_FRAME)) {
            publisher.publish_raw(&message.encode()?)?;
        }
        let (processed, deadline) = (self.last.frames_processed, Instant::now() + PATIENCE);
        while let Ok(Some(plan)) = timeout_at(deadline, self.plans.next()).await {
            ensure!(plan.simulated, "a node on real time is publishing plans; stop it");
            self.last = plan;
            if self.last.frames_processed != processed {
                return Ok(Some(&self.last));
            }
        }
        Ok(None)
    }
}
