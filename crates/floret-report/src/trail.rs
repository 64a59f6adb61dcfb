//! The heads that were left standing, placed on the Earth, as GeoJSON.
//!
//! A fix gives no heading, and odometry's frame drifts. So for each head, the antenna's path nearby
//! is turned and moved onto the fixes of that stretch, and the head goes with it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use floret_core::engine::Core;
use floret_core::frames::Point;
use floret_core::grading::Decision;
use floret_core::params::{Gnss, Params};
use floret_core::plan::Head;
use floret_core::statistics::rounded;
use floret_core::time::Timestamp;
use floret_msgs::Position;
use nalgebra::Complex;
use serde_json::json;

use crate::HeadRow;

/// A fix is kept once the antenna has moved this far.
const SPACING_M: f64 = 0.1;
/// The stretch reaches this far either way, and must be this long to give a heading.
const REACH_M: f64 = 5.0;
const LEAST_LENGTH_M: f64 = 1.0;
/// A pose is carried to a fix's stamp over no more than this.
const MOST_LAG_S: f64 = 0.5;
/// WGS 84: the equator's radius, and the square of the eccentricity.
const RADIUS_M: f64 = 6_378_137.0;
const ECCENTRICITY_2: f64 = 6.694_379_990e-3;

struct Step {
    stamp: Timestamp,
    /// The antenna in the ground frame, as x + iy.
    ground_m: Complex<f64>,
    position: Position,
}

pub struct Trail {
    antenna: Gnss,
    steps: Vec<Step>,
    standing: Vec<(Timestamp, HeadRow)>,
}

impl Trail {
    pub fn new(params: &Params) -> Self {
        Self { antenna: params.gnss.clone(), steps: Vec::new(), standing: Vec::new() }
    }

    pub fn add(&mut self, stamp: Timestamp, position: Position, core: &Core) {
        let Some((posed, ground_from_machine)) = core.pose() else { return };
        // A receiver that stamps by its own clock is taken to be prompt.
        let lag_s =
            Some(stamp.seconds_since(posed)).filter(|s| s.abs() < MOST_LAG_S).unwrap_or(0.0);
        let ahead_m = self.antenna.x_m + core.plan().speed_m_per_s * lag_s;
        let antenna = ground_from_machine.apply(Point::new(ahead_m, self.antenna.y_m, 0.0));
        let ground_m = Complex::new(antenna.x, antenna.y);
        if self
            .steps
            .last()
            .is_none_or(|last| (ground_m - last.ground_m).norm_sqr() > SPACING_M.powi(2))
        {
            self.steps.push(Step { stamp: posed, ground_m, position });
        }
    }

    pub fn add_head(&mut self, head: &Head, row: &HeadRow) {
        self.standing
            .extend((head.decision != Decision::Cut).then(|| (head.first_seen, row.clone())));
    }

    pub fn write(mut self, path: &Path) -> Result<()> {
        self.standing.sort_by_key(|(_, row)| row.id);
        let (mut file, mut placed) = (BufWriter::new(File::create(path)?), 0);
        write!(file, r#"{{"type": "FeatureCollection", "format_version": 1, "features": ["#)?;
        for (seen, row) in &self.standing {
            let Some((Position { latitude, longitude }, misfit_m)) =
                self.place(*seen, Complex::new(row.x_m, row.y_m))
            else {
                continue;
            };
            let feature = json!({
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [rounded(longitude, 8), rounded(latitude, 8)]},
                "properties": {
                    "id": row.id,
                    "decision": row.decision,
                    "diameter_mm": row.size.diameter_mm,
                    "mass_g": row.size.mass_g,
                    "fix_misfit_m": rounded(misfit_m, 3),
                },
            });
            write!(file, "{}\n{feature}", if placed == 0 { "" } else { "," })?;
            placed += 1;
        }
        writeln!(file, "\n]}}")?;
        ensure!(
            placed > 0 || self.standing.is_empty(),
            "no head has {LEAST_LENGTH_M} m of driving with a fix near it; leave out --geojson"
        );
        if placed < self.standing.len() {
            tracing::warn!(
                "heads left off the map, for lack of fixes near them: {}",
                self.standing.len() - placed
            );
        }
        Ok(file.flush()?)
    }

    /// Where a point that was seen then is, and how far the fixes scatter about the path.
    fn place(&self, seen: Timestamp, point_m: Complex<f64>) -> Option<(Position, f64)> {
        let (before, after) =
            self.steps.split_at(self.steps.partition_point(|step| step.stamp < seen));
        let is_near = |step: &&Step| {
            (step.ground_m - point_m).norm_sqr()
                < (REACH_M + self.antenna.x_m.hypot(self.antenna.y_m)).powi(2)
        };
        let most = (2.0 * REACH_M / SPACING_M) as usize;
        let near: Vec<&Step> = before
            .iter()
            .rev()
            .take(most)
            .take_while(is_near)
            .chain(after.iter().take(most).take_while(is_near))
            .collect();
        let origin = near.first()?.position;
        let [east_m, north_m] = metres_per_degree(origin.latitude);
        let on_earth_m = |step: &Step| {
            let east_deg =
                (step.position.longitude - origin.longitude + 180.0).rem_euclid(360.0) - 180.0;
            Complex::new(east_deg * east_m, (step.position.latitude - origin.latitude) * north_m)
        };
        let mean = |of: &dyn Fn(&Step) -> Complex<f64>| {
            near.iter().map(|step| of(step)).sum::<Complex<f64>>() / near.len() as f64
        };
        let (from_m, to_m) = (mean(&|step| step.ground_m), mean(&on_earth_m));
        let turn = mean(&|step| (on_earth_m(step) - to_m) * (step.ground_m - from_m).conj());
        // Points spread evenly over a length have a twelfth of its square as their variance.
        let turn = (turn.norm_sqr().sqrt() > LEAST_LENGTH_M.powi(2) / 12.0)
            .then(|| turn / turn.norm_sqr().sqrt())?;
        let carried = |ground_m: Complex<f64>| to_m + turn * (ground_m - from_m);
        let misfit_m =
            mean(&|step| (carried(step.ground_m) - on_earth_m(step)).norm_sqr().into()).re.sqrt();
        let place_m = carried(point_m);
        Some((
            Position {
                latitude: origin.latitude + place_m.im / north_m,
                longitude: origin.longitude + place_m.re / east_m,
            },
            misfit_m,
        ))
    }
}

/// Eastwards and northwards.
fn metres_per_degree(latitude: f64) -> [f64; 2] {
    let (sin, cos) = latitude.to_radians().sin_cos();
    let squash = 1.0 - ECCENTRICITY_2 * sin * sin;
    [cos, (1.0 - ECCENTRICITY_2) / squash]
        .map(|share| (RADIUS_M / squash.sqrt() * share).to_radians())
}
