//! `floret simulate`.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use floret_bag::BagWriter;
use floret_core::detection::PixelBox;
use floret_core::params::{Params, Value};
use floret_core::time::Timestamp;
use floret_pipeline::settings::{self, Change};
use floret_pipeline::{Message, Role};
use floret_report::{Staging, TracksFile};
use floret_sim::{CAMERA_FRAME, Delivery, Reading, Rendered, Scenario, Simulation};

use crate::options::{WrongCall, progress};

#[derive(clap::Args)]
pub struct RowOptions {
    /// RIG-SPEED. The rig is d435 or zed2, alone or with -low or -high; the speed is 1kmh, 2kmh or 3kmh.
    /// Or d435-slip, d435-stop-and-go or zed2-default
    #[arg(long, value_name = "NAME", default_value = "d435-3kmh")]
    scenario: String,
    /// Chooses the plants, the weather and the calibration errors
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The length of the row. About one plant in ten is a stump
    #[arg(long, value_name = "N", default_value_t = 12)]
    plants: usize,
    /// What comes with the colour: aligned or unaligned depth, or a stereo pair's right eye
    #[arg(long, value_name = "aligned|unaligned|stereo", default_value = "aligned")]
    depth: Delivery,
    /// Turn the camera on its mount, as mount.* counts it
    #[arg(long, value_name = "ROLL,PITCH,YAW", value_parser = parse_turn, default_value = "0,0,0", allow_hyphen_values = true)]
    mount_deg: [f64; 3],
    /// Grow no crop, as for calibrating the mount
    #[arg(long)]
    bare: bool,
}

fn parse_turn(text: &str) -> Result<[f64; 3]> {
    let numbers =
        text.split(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<f64>>>();
    let turn_deg = numbers.and_then(|numbers| <[f64; 3]>::try_from(numbers).ok());
    let is_drawable = |[roll, pitch, yaw]: &[f64; 3]| {
        roll.abs() <= 20.0 && pitch.abs() <= 20.0 && yaw.abs() <= 180.0
    };
    turn_deg
        .filter(is_drawable)
        .context("expected three angles: roll and pitch within 20 degrees, and yaw within 180")
}

/// The mount as the scenario's drawing has it.
pub fn nominal_mount(scenario: &Scenario) -> Vec<Change> {
    let turns =
        ["roll", "pitch", "yaw"].into_iter().zip(scenario.mount_deg).filter(|(_, deg)| *deg != 0.0);
    let turns = turns.map(|(axis, deg)| (format!("mount.{axis}_deg"), Value::Number(deg)));
    [("mount.height_m".into(), Value::Number(scenario.camera_height_m))]
        .into_iter()
        .chain(turns)
        .collect()
}

impl RowOptions {
    pub fn simulation(&self) -> Result<Simulation> {
        let scenario: Scenario = self.scenario.parse().context(WrongCall("--scenario"))?;
        let scenario = Scenario {
            delivery: self.depth,
            mount_deg: self.mount_deg,
            is_bare: self.bare,
            ..scenario
        };
        Ok(Simulation::new(
            scenario.with_plants(self.plants).context(WrongCall("--plants"))?,
            self.seed,
        )?)
    }

    pub fn describe(&self) -> String {
        format!("simulated row {}, seed {}", self.scenario, self.seed)
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    row: RowOptions,
    /// Stamp the frames this much behind odometry's clock
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = clap::value_parser!(i16).range(-1500..=1500), allow_hyphen_values = true)]
    clock_offset_ms: i16,
    /// The folder for the bag and its truth
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(arguments: Arguments, out: &mut impl Write) -> Result<()> {
    let folder = &arguments.out;
    ensure!(
        Staging::is_vacant(folder) || folder.join("truth.jsonl").exists(),
        "{} holds other files, which may be a real recording; choose a new or empty --out",
        folder.display()
    );
    let simulation = arguments.row.simulation()?;
    let staging = Staging::new(folder)?;
    let clock_offset_s = f64::from(arguments.clock_offset_ms) / 1e3;
    write_bag(&simulation, clock_offset_s, &staging)?;
    let mut rig = simulation.drive.rig();
    rig.clock_offset_s += clock_offset_s;
    fs::write(staging.path("truth_rig.json"), serde_json::to_string(&rig)? + "\n")?;
    let heads = simulation.heads();
    let mut table = csv::Writer::from_path(staging.path("truth.csv"))?;
    heads.iter().try_for_each(|head| table.serialize(head))?;
    table.flush()?;
    fs::write(
        staging.path("params.yaml"),
        settings::file_setting(&nominal_mount(simulation.scenario())),
    )?;
    staging.publish()?;
    Ok(writeln!(
        out,
        "{} frames and {} heads in {}",
        simulation.frame_count(),
        heads.len(),
        folder.display()
    )?)
}

/// As the camera's driver names it.
fn topic(role: Role, delivery: Delivery) -> String {
    let mut topics = Params::default().topics;
    match delivery {
        Delivery::Aligned => {}
        Delivery::Unaligned => topics.depth = "/camera/camera/depth/image_rect_raw".into(),
        Delivery::Stereo => {
            [topics.color, topics.camera_info, topics.right] =
                ["left/color/raw/image", "left/color/raw/camera_info", "right/color/raw/image"]
                    .map(|tail| format!("/zed/zed_node/{tail}"));
        }
    }
    role.topic(&topics)
}

fn write_bag(simulation: &Simulation, clock_offset_s: f64, staging: &Staging) -> Result<()> {
    let (mut bag, mut has_link) = (BagWriter::create(&staging.path(""))?, false);
    let mut write = |role: Role, when: Timestamp, message: Vec<u8>| {
        if role == Role::TfStatic && std::mem::replace(&mut has_link, true) {
            return Ok(());
        }
        let name = topic(role, simulation.scenario().delivery);
        bag.write(&name, || role.schemas()[0].definition(), when.nanos() as u64, &message)
    };
    let mut views = BufWriter::new(File::create(staging.path("truth.jsonl"))?);
    let mut tracks = TracksFile::create(&staging.path("truth_tracks.txt"))?;
    let params = Params::default().with(nominal_mount(simulation.scenario()))?;
    let bar = progress(Some(simulation.frame_count() as u64));
    for reading in simulation.readings() {
        let Rendered { mut frame, truth } = match reading? {
            Reading::Frame(rendered) => *rendered,
            Reading::Odometry(sample) => {
                bar.inc(1);
                write(Role::Odometry, sample.stamp, floret_msgs::encode_odometry(&sample)?)?;
                continue;
            }
        };
        let (recorded, stamp) = (frame.stamp, frame.stamp.plus_seconds(-clock_offset_s));
        frame.stamp = stamp;
        for message in Message::of_frame(&frame, CAMERA_FRAME) {
            write(message.role(), recorded, message.encode()?)?;
        }
        let band = PixelBox::along_row(
            frame.color().size_px(),
            params.roi.width_fraction,
            params.mount.is_sideways(),
        );
        writeln!(views, "{}", serde_json::json!({"stamp_ns": stamp, "heads": truth}))?;
        let in_band = truth
            .iter()
            .filter(|view| !view.is_speck())
            .filter_map(|view| Some((view.id?, view.bounds.intersection(&band))));
        let (ids, boxes): (Vec<_>, Vec<_>) =
            in_band.filter(|(_, bounds)| bounds.area() > 0.0).unzip();
        tracks.add_frame(stamp, boxes);
        ids.into_iter()
            .enumerate()
            .try_for_each(|(index, id)| tracks.identify((stamp, index), id as u64))?;
    }
    views.flush()?;
    tracks.finish()?;
    Ok(bag.finish()?)
}
