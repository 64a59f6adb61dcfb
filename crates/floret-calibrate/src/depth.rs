//! Checks depth against a chessboard, whose range its squares give in the colour image.

use anyhow::{Context, Result, ensure};
use floret_core::detection::PixelBox;
use floret_core::image::{Depth, Frame};
use floret_core::statistics::median;
use floret_vision::chessboard::Board;
use floret_vision::{Sketch, Stereo};

use crate::Finding;
use crate::finding::rms;

/// Of a view's corners, that must have depth.
const LEAST_SHARE: f64 = 0.5;
/// The most that the corners' ratios may scatter about their middle.
const MOST_SCATTER: f64 = 0.015;

pub struct Ranges {
    board: Board,
    stereo: Stereo,
    /// For each corner of each view: its range by the board, and that over its depth.
    readings: Vec<[f64; 2]>,
    views: usize,
    sketch: Option<Sketch>,
}

impl Ranges {
    pub fn new(board: Board) -> Self {
        Self { board, stereo: Stereo::default(), readings: Vec::new(), views: 0, sketch: None }
    }

    pub fn add(&mut self, mut frame: Frame) -> Result<()> {
        ensure!(
            !matches!(frame.depth(), Depth::Level { .. }),
            "there is no depth to check; leave out reference.*"
        );
        let Some(corners) = self.board.find(frame.color())? else { return Ok(()) };
        // So that the result is the same whatever scale was in force.
        frame.depth_scale = 1.0;
        let whole = PixelBox::whole_image(frame.color().size_px());
        let frame = self.stereo.complete(frame, &[whole])?;
        let pose = self.board.camera_from_board(&corners, frame.intrinsics())?;
        let read = corners.iter().zip(self.board.points_m()).filter_map(|(px, point_m)| {
            let range_m = (pose * point_m).z;
            Some((px, [range_m, range_m / f64::from(frame.depth_m(px.x as f32, px.y as f32)?)]))
        });
        let read: Vec<_> = read.collect();
        if (read.len() as f64) < LEAST_SHARE * corners.len() as f64 {
            return Ok(());
        }
        if self.sketch.is_none() {
            let sketch = self.sketch.insert(Sketch::of(frame.color(), whole, 1280)?);
            read.iter().try_for_each(|(px, _)| sketch.dot(px.cast().into(), [60, 220, 60]))?;
        }
        self.views += 1;
        self.readings.extend(read.into_iter().map(|(_, reading)| reading));
        Ok(())
    }

    pub fn fit(self) -> Result<Finding> {
        let [across, down] = self.board.corners;
        let mut sketch = self.sketch.with_context(|| {
            format!("no frame shows a whole board of {across}x{down} inner corners with depth on it; lay it as high as the crowns, out of glare")
        })?;
        let [range_m, scale] =
            [0, 1].map(|part| median(self.readings.iter().map(|reading| reading[part])));
        let misfits = || self.readings.iter().map(|[_, ratio]| ratio / scale - 1.0);
        // A corner on a false patch of depth counts as only so far out.
        let scatter =
            rms(misfits().map(|misfit| misfit.clamp(-3.0 * MOST_SCATTER, 3.0 * MOST_SCATTER)));
        let headline = format!("depth reads {:+.2}% at {range_m:.2} m", 100.0 / scale - 100.0);
        sketch.caption(&headline, [255; 3])?;
        let lines = vec![
            format!("{headline}, so its scale is {scale:.4}"),
            format!(
                "residual: {:.2}% over {} corners in {} views",
                100.0 * scatter,
                self.readings.len(),
                self.views
            ),
        ];
        let refusal = if scatter > MOST_SCATTER {
            Some(
                "the depth does not follow the board; hold it still and flat, and check that depth and colour line up",
            )
        } else {
            (!(0.9..=1.1).contains(&scale))
                .then_some("that is more than any working camera is out by; check --square-mm, then calibrate the camera with its maker's tool")
        };
        Ok(Finding::of_parameters(
            lines,
            ("jpg", sketch.to_jpeg()?),
            &[("camera.depth_scale", scale)],
            refusal.map(String::from),
        ))
    }
}
