//! A cutter that is not as drawn, calibrated from ten strikes.

use anyhow::{Result, anyhow};
use floret_calibrate::cutter::{self, Strike};
use floret_core::params::Params;
use floret_sim::{Harvester, KnifeError, Mark, ObservedRow};
use rand::{RngExt, SeedableRng};

pub struct Rig {
    pub knife_error: KnifeError,
    pub params: Params,
    pub heading_error_deg: f64,
}

pub fn calibrated(drawn: &Params, seed: u64) -> Result<Rig> {
    let mut dice = rand_pcg::Pcg64::seed_from_u64(seed);
    let knife_error = KnifeError {
        heading_deg: dice.random_range(-1.0..1.0),
        x_m: Some(drawn.knife_x_m(0) + dice.random_range(-0.03..0.03)),
        height_m: dice.random_range(-0.02..0.02),
        delay_s: dice.random_range(0.0..0.06),
    };
    let as_taped = |Mark { speed_m_per_s, side_m, miss_m, .. }| {
        let [ahead_m, left_m, above_m] = miss_m.map(|m| (m * 1e3).round() / 1e3);
        Strike { speed_m_per_s, side_m, arm: 0, ahead_m, left_m, above_m: Some(above_m) }
    };
    let strikes: Vec<Strike> =
        Harvester::strike_markers(drawn, seed, knife_error, 5)?.into_iter().map(as_taped).collect();
    let finding = cutter::fit(&strikes, drawn)?;
    finding.file.map_err(|reason| anyhow!("seed {seed}: {reason}"))?;
    let params = drawn.with(finding.changes)?;
    // The heading is from the camera's, which is a little off the machine's.
    let camera_deg = ObservedRow::new("d435-1kmh".parse()?, seed, 1).drive.rig().turn_deg[2];
    Ok(Rig {
        heading_error_deg: params.cutter.heading_deg - (knife_error.heading_deg - camera_deg),
        knife_error,
        params,
    })
}
