//! Camera faults in rendered frames, through the real detector and optical flow.

use anyhow::{Context, Result};
use floret_core::health::FaultKind;
use floret_core::image::{ColorImage, DepthImage, Frame};
use floret_core::params::Params;
use floret_core::plan::HarvestPlan;
use floret_pipeline::{Event, Perception, Run};
use floret_sim::{Simulation, frame_stamp};

/// At 3 km/h, the first heads are then well on their way to the cutter.
const ONSET: usize = 50;
const END: usize = ONSET + 33;
const CLEARED: usize = END + 24;

type Spoiler<'a> = &'a dyn Fn(&Frame) -> Result<Frame>;

fn simulation() -> Result<Simulation> {
    let seed = std::env::var("FLORET_SEED").map_or(Ok(42_000), |seed| seed.parse())?;
    Ok(Simulation::new("d435-3kmh".parse()?, seed)?)
}

fn render(simulation: &Simulation, indices: std::ops::Range<usize>) -> Result<Vec<Frame>> {
    simulation
        .render_all(indices)
        .into_iter()
        .flatten()
        .map(|rendered| Ok(rendered?.frame))
        .collect()
}

/// The fault shows in time and clears; earlier heads are still cut, and every target is on a head.
fn check(simulation: &Simulation, frames: &[Frame], kind: FaultKind, within_s: f64) -> Result<()> {
    let mut params = Params::default();
    (params.mount.height_m, params.cutter.cycle_s) = (Some(1.0), 0.0);
    let mut run = Run::new(&params, Default::default(), Perception::new(&params)?);
    let mut plans: Vec<HarvestPlan> = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        let sample = simulation.drive.odometry(index);
        run.feed(sample.stamp, Event::Odometry(sample))?;
        run.feed(frame.stamp, Event::Frame(frame.clone()))?;
        plans.push(run.plan().clone());
    }
    let first = plans.iter().find(|plan| plan.faults.iter().any(|fault| fault.kind == kind));
    let took_s = first
        .with_context(|| format!("no {kind}: {:?}", plans[END - 1].faults))?
        .stamp
        .seconds_since(frame_stamp(ONSET));
    println!("{kind}: {took_s:.2} s");
    assert!((0.0..=within_s).contains(&took_s), "{kind} took {took_s} s");
    assert_eq!(plans[CLEARED - 1].faults, [], "after {kind}");

    let heads = simulation.heads().len();
    for (plan, target) in
        plans.iter().flat_map(|plan| plan.targets.iter().map(move |target| (plan, target)))
    {
        let off_m = (0..heads).map(|id| {
            (*simulation.crown_on_machine(id, plan.stamp) - *target.crown_machine).xy().norm()
        });
        assert!(off_m.fold(f64::MAX, f64::min) < params.cutter.tolerance_m, "{kind}: {target:?}");
    }
    let earlier = &plans[ONSET - 20].targets;
    let is_cut =
        |id| plans.iter().flat_map(|plan| &plan.targets).any(|t| t.head_id == id && t.is_committed);
    assert!(!earlier.is_empty() && earlier.iter().all(|target| is_cut(target.head_id)), "{kind}");
    let newest = |plans: &[HarvestPlan]| {
        plans.iter().flat_map(|plan| &plan.targets).map(|t| t.head_id).max()
    };
    assert_eq!(newest(&plans[..END]), newest(&plans[..ONSET + 8]), "a target came during {kind}");
    Ok(())
}

fn retouched(frame: &Frame, level: impl Fn(&[u8], usize) -> f32) -> Result<Frame> {
    let image = frame.color();
    let grain =
        |at: usize| ((at.wrapping_mul(at).wrapping_mul(0x9e37_79b9) >> 29) % 7) as f32 - 3.0;
    let bytes = (0..image.data().len()).map(|at| (level(image.data(), at) + grain(at)) as u8);
    let color = ColorImage::packed(image.size_px(), image.encoding(), bytes.collect())?;
    Ok(Frame::with(frame.stamp, color, frame.depth().clone(), frame.intrinsics())?)
}

#[test]
fn a_spoilt_picture_or_lost_depth_is_found_within_half_a_second() -> Result<()> {
    let simulation = simulation()?;
    let clear = render(&simulation, 0..CLEARED)?;
    let step = clear[0].color().step();
    let mud = |frame: &Frame| {
        retouched(frame, |_, at| [70.0, 50.0, 30.0][at % 3] + (at / step) as f32 / 20.0)
    };
    let dusk = |frame: &Frame| retouched(frame, |bytes, at| f32::from(bytes[at]) * 0.06);
    let glare = |frame: &Frame| retouched(frame, |bytes, at| f32::from(bytes[at]) * 6.0);
    // As from 25 ms of exposure.
    let smear = |frame: &Frame| {
        retouched(frame, |bytes, at| {
            (0..20).map(|tap| f32::from(bytes[(at + 2 * tap * step) % bytes.len()])).sum::<f32>()
                / 20.0
        })
    };
    let no_depth = |frame: &Frame| {
        let depth = DepthImage::from_millimetres([16, 9], &[0; 144])?;
        Ok(Frame::new(frame.stamp, frame.color().clone(), depth, frame.intrinsics())?)
    };
    let in_wrong_unit = |frame: &Frame| {
        let depth = DepthImage::from_millimetres([16, 9], &[1; 144])?;
        Ok(Frame::new(frame.stamp, frame.color().clone(), depth, frame.intrinsics())?)
    };
    let spoilers: [(_, Spoiler); 6] = [
        (FaultKind::LensCovered, &mud),
        (FaultKind::TooDark, &dusk),
        (FaultKind::WashedOut, &glare),
        (FaultKind::Blurred, &smear),
        (FaultKind::DepthMissing, &no_depth),
        (FaultKind::DepthMissing, &in_wrong_unit),
    ];
    for (kind, spoil) in spoilers {
        let spoilt = clear[ONSET..END].iter().map(spoil).collect::<Result<Vec<_>>>()?;
        check(&simulation, &[&clear[..ONSET], &spoilt, &clear[END..]].concat(), kind, 0.5)?;
    }
    Ok(())
}

#[test]
fn a_knock_of_ten_degrees_about_any_axis_is_found_within_a_second() -> Result<()> {
    let before = render(&simulation()?, 0..ONSET)?;
    for turn_deg in [[10.0, 0.0, 0.0], [0.0, 10.0, 0.0], [0.0, 0.0, -10.0]] {
        let mut simulation = simulation()?;
        simulation.drive.knock(frame_stamp(ONSET), turn_deg);
        simulation.drive.knock(frame_stamp(END), turn_deg.map(|deg| -deg));
        let frames = [before.clone(), render(&simulation, ONSET..CLEARED)?].concat();
        check(&simulation, &frames, FaultKind::CameraKnocked, 1.0)
            .with_context(|| format!("{turn_deg:?}"))?;
    }
    Ok(())
}
