//! The core, a controller and the crop, joined up in simulated time.

use floret_core::engine::{Core, Input};
use floret_core::frames::{Machine, Point};
use floret_core::motion::OdometrySample;
use floret_core::observation::Observation;
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use nalgebra::{Point3, Rotation3, Vector3};

use crate::controller::Controller;
use crate::crop::{Crop, Mark};
use crate::drive::{Drive, frame_stamp};
use crate::{ObservedRow, ScenarioError};

/// From an exposure to its plan.
const LATENCY_S: f64 = 0.015;

/// How a cutter differs from its drawing.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnifeError {
    /// About the machine's origin.
    pub heading_deg: f64,
    /// From the origin to where the knife really is along the machine, if not where the parameters say.
    pub x_m: Option<f64>,
    pub height_m: f64,
    pub delay_s: f64,
}

impl KnifeError {
    fn landing(&self, sent: Point<Machine>) -> Point<Machine> {
        let turn = Rotation3::new(Vector3::z() * self.heading_deg.to_radians());
        (turn * Point3::new(self.x_m.unwrap_or(sent.x), sent.y, sent.z + self.height_m)).into()
    }
}

pub struct Harvester {
    pub knife_error: KnifeError,
    /// What becomes of each sample on its way to the core.
    pub wheels: Box<dyn Fn(OdometrySample) -> Option<OdometrySample>>,
    /// `None` while the node is down.
    pub core: Option<Core>,
    pub crop: Crop,
    pub controller: Controller,
    params: Params,
    runs: u64,
}

impl Harvester {
    pub fn new(params: &Params, crop: Crop) -> Self {
        let controller = Controller::new(params);
        let mut harvester = Self {
            knife_error: KnifeError::default(),
            wheels: Box::new(Some),
            core: None,
            crop,
            controller,
            params: params.clone(),
            runs: 0,
        };
        harvester.restart();
        harvester
    }

    /// Strikes at so many markers at 1 km/h, and as many at 3, as one would to calibrate that seed's rig.
    pub fn strike_markers(
        params: &Params,
        seed: u64,
        knife_error: KnifeError,
        each: usize,
    ) -> Result<Vec<Mark>, ScenarioError> {
        let mut params = params.clone();
        (params.cutter.arms, params.cutter.cycle_s) = (1, 0.0);
        let mut marks = Vec::new();
        for scenario in ["d435-1kmh", "d435-3kmh"] {
            let row = ObservedRow::of_markers(scenario.parse()?, seed, each);
            let (mut harvester, mut observer) =
                (Self { knife_error, ..Self::new(&params, row.crop()) }, row.observer());
            for index in 0.. {
                if harvester.crop.is_passed(
                    &row.drive,
                    &params,
                    frame_stamp(index).plus_seconds(-0.5),
                ) {
                    break;
                }
                harvester.step(&row.drive, index, row.observe(&mut observer, index));
            }
            marks.append(&mut harvester.crop.marks);
        }
        Ok(marks)
    }

    /// With a core that knows nothing.
    pub fn restart(&mut self) {
        self.core = Some(Core::new(self.params.clone(), Default::default()).with_cutter());
    }

    /// One frame's worth of time. The driver keeps the core armed, except on headlands.
    pub fn step(
        &mut self,
        drive: &Drive,
        index: usize,
        seen: Option<Observation>,
    ) -> Option<HarvestPlan> {
        let Self { core, crop, params, controller, knife_error, .. } = self;
        let now = frame_stamp(index).plus_seconds(LATENCY_S);
        controller.work(now, |at, knife| {
            crop.strike(
                drive,
                params,
                at.plus_seconds(knife_error.delay_s),
                knife_error.landing(knife),
            )
        });
        let core = core.as_mut()?;
        let sample = drive.odometry(index);
        core.step(sample.stamp, (self.wheels)(sample).map_or(Input::Tick, Input::Odometry));
        match (core.plan().run_id, drive.is_in_row(now)) {
            (None, true) => {
                self.runs += 1;
                core.step(now, Input::Arm(self.runs));
            }
            (Some(_), false) => core.step(now, Input::Disarm),
            _ => {}
        }
        controller.reports().iter().for_each(|report| core.step(now, Input::Report(*report)));
        core.step(now, seen.map_or(Input::Tick, Input::Observation));
        let plan = core.plan();
        controller.hear(&plan);
        Some(plan)
    }
}
