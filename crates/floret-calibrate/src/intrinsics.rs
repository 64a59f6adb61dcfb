//! The lens, from pictures of a chessboard.

use anyhow::{Context, Result, ensure};
use floret_core::detection::PixelBox;
use floret_core::image::ColorImage;
use floret_pipeline::calibration::as_ros_yaml;
use floret_vision::Sketch;
use floret_vision::chessboard::{Board, Corners, Solution};
use nalgebra::Vector3;

use crate::Finding;
use crate::finding::rms;

const LEAST_VIEWS: usize = 6;
/// More add nothing, and the time grows with their cube.
const MOST_VIEWS: usize = 40;
/// A view is new if its corners lie this far from every other's, as a share of the image.
const LEAST_NOVELTY: f64 = 0.02;
/// As shares of the image's longer side, and of the focal length.
const MOST_RESIDUAL: f64 = 0.001;
const MOST_FOCAL_ERROR: f64 = 0.005;
/// Face on, a long lens far away looks like a short one nearby.
const LEAST_TILT_DEG: f64 = 15.0;
/// Of the image's width and height, that the corners must span between them.
const LEAST_SPAN: f64 = 0.5;

/// The distinct views of the board so far.
pub struct Views {
    board: Board,
    corners: Vec<Corners>,
    /// The first that showed the board.
    first: Option<ColorImage>,
    pictures: usize,
}

impl Views {
    pub fn new(board: Board) -> Self {
        Self { board, corners: Vec::new(), first: None, pictures: 0 }
    }

    pub fn add(&mut self, image: ColorImage) -> Result<()> {
        self.pictures += 1;
        let Some(found) = self.board.find(&image)? else { return Ok(()) };
        let (size_px, first_px) =
            (image.size_px(), self.first.get_or_insert(image.clone()).size_px());
        ensure!(
            size_px == first_px,
            "the pictures are of two sizes, {first_px:?} and {size_px:?}; give those of one camera setting"
        );
        let apart_px = |other: &Corners| rms(other.iter().zip(&found).map(|(a, b)| (a - b).norm()));
        if self.corners.iter().all(|other| apart_px(other) > LEAST_NOVELTY * f64::from(size_px[0]))
        {
            self.corners.push(found);
        }
        Ok(())
    }

    pub fn fit(self) -> Result<Finding> {
        let ([across, down], pictures) = (self.board.corners, self.pictures);
        let first = self.first.with_context(|| {
            format!("none of {pictures} pictures shows a whole board of {across}x{down}; --corners counts the inner corners, not the squares")
        })?;
        let views: Vec<Corners> =
            self.corners.iter().step_by(self.corners.len().div_ceil(MOST_VIEWS)).cloned().collect();
        ensure!(
            views.len() >= LEAST_VIEWS,
            "there are only {} different views of the board; give {LEAST_VIEWS} or more, tilted, and all over the picture",
            views.len()
        );
        let Solution { lens, focal_sd_px, camera_from_board } =
            self.board.solve_lens(&views, first.size_px())?;
        let misses = views.iter().zip(&camera_from_board).flat_map(|(view, pose)| {
            view.iter().zip(self.board.points_m()).map(move |(px, point_m)| {
                (*px, (lens.project(&(pose * point_m).coords) - px).norm())
            })
        });
        let misses: Vec<_> = misses.collect();
        let (residual_px, size_px) =
            (rms(misses.iter().map(|(_, px)| *px)), lens.size_px().map(f64::from));
        let ([fx, fy], [cx, cy]) = (lens.focal_px(), lens.centre_px());
        let lines = vec![
            format!(
                "focal length {fx:.2} +- {focal_sd_px:.2} and {fy:.2} px, centre {cx:.2}, {cy:.2}, at {}x{}",
                size_px[0], size_px[1]
            ),
            format!(
                "residual: {residual_px:.3} px, over {} views in {pictures} pictures",
                views.len()
            ),
        ];
        let tilts_deg = camera_from_board
            .iter()
            .map(|pose| (pose.rotation * Vector3::z()).z.abs().min(1.0).acos().to_degrees());
        let span = |axis: usize| {
            let places_px = || misses.iter().map(|(px, _)| px[axis]);
            (places_px().fold(f64::MIN, f64::max) - places_px().fold(f64::MAX, f64::min))
                / size_px[axis]
        };
        let most_px = MOST_RESIDUAL * size_px[0].max(size_px[1]);
        let file = if residual_px > most_px {
            Err(
                "the corners fit no one lens; use a flat, stiff board, hold it still, and keep the focus fixed",
            )
        } else if tilts_deg.filter(|deg| *deg > LEAST_TILT_DEG).count() < 2
            || focal_sd_px > MOST_FOCAL_ERROR * fx
        {
            Err(
                "these views do not fix the focal length; add some with the board tilted by 30 degrees, each way",
            )
        } else if span(0).min(span(1)) < LEAST_SPAN {
            Err("the board stayed in one part of the picture; add views that reach the edges")
        } else {
            Ok(lines.iter().map(|line| format!("# {line}\n")).chain([as_ros_yaml(&lens)]).collect())
        };
        let mut sketch = Sketch::of(&first, PixelBox::whole_image(first.size_px()), 1280)?;
        for (px, miss_px) in &misses {
            sketch.dot(
                px.cast().into(),
                if *miss_px > most_px { [255, 60, 60] } else { [60, 220, 60] },
            )?;
        }
        sketch.caption(&format!("all corners; red is over {most_px:.2} px out"), [255; 3])?;
        Ok(Finding {
            lines,
            picture: ("jpg", sketch.to_jpeg()?),
            changes: Vec::new(),
            file: file.map_err(String::from),
        })
    }
}
