//! Finds a chessboard, and solves for the lens and for the board's pose.

use floret_core::camera::Intrinsics;
use floret_core::image::ColorImage;
use nalgebra::{Isometry3, Point2, Point3, Vector3};
use opencv::calib3d::{
    self, CALIB_CB_ADAPTIVE_THRESH, CALIB_CB_FAST_CHECK, CALIB_CB_NORMALIZE_IMAGE,
};
use opencv::core::{Mat, Point2f, Point3f, Size, TermCriteria, Vector};
use opencv::imgproc;
use opencv::prelude::*;

use crate::{VisionError, pixels};

/// Row by row.
pub type Corners = Vec<Point2<f64>>;

#[derive(Clone, Copy, Debug)]
pub struct Board {
    /// Inner corners across and down.
    pub corners: [u16; 2],
    pub square_m: f64,
}

pub struct Solution {
    pub lens: Intrinsics,
    pub focal_sd_px: f64,
    /// One for each view.
    pub camera_from_board: Vec<Isometry3<f64>>,
}

impl Board {
    pub fn points_m(&self) -> impl Iterator<Item = Point3<f64>> {
        let ([across, down], square_m) = (self.corners, self.square_m);
        (0..down)
            .flat_map(move |y| (0..across).map(move |x| Point3::new(x, y, 0).cast() * square_m))
    }

    pub fn find(&self, image: &ColorImage) -> Result<Option<Corners>, VisionError> {
        let (grey, mut found) = (pixels::to_grey(image)?, Vector::<Point2f>::new());
        let pattern = Size::new(self.corners[0].into(), self.corners[1].into());
        let flags = CALIB_CB_ADAPTIVE_THRESH | CALIB_CB_NORMALIZE_IMAGE | CALIB_CB_FAST_CHECK;
        if !calib3d::find_chessboard_corners(&grey, pattern, &mut found, flags)? {
            return Ok(None);
        }
        // The window must not take in a neighbouring corner.
        let (rough, across) = (found.as_slice(), usize::from(self.corners[0]));
        let neighbours = rough.iter().zip(&rough[1..]).chain(rough.iter().zip(&rough[across..]));
        let square_px = neighbours.map(|(a, b)| (*a - *b).norm()).fold(f64::MAX, f64::min);
        let reach_px = (square_px / 4.0).clamp(2.0, 11.0) as i32;
        let stop = TermCriteria { typ: 3, max_count: 40, epsilon: 0.001 };
        imgproc::corner_sub_pix(
            &grey,
            &mut found,
            Size::new(reach_px, reach_px),
            Size::new(-1, -1),
            stop,
        )?;
        Ok(Some(found.iter().map(|corner| Point2::new(corner.x, corner.y).cast()).collect()))
    }

    pub fn solve_lens(
        &self,
        views: &[Corners],
        size_px: [u32; 2],
    ) -> Result<Solution, VisionError> {
        let boards: Vector<Vector<Point3f>> = views.iter().map(|_| self.points()).collect();
        let seen: Vector<Vector<Point2f>> =
            views.iter().map(|view| flat(view.iter().copied())).collect();
        let [mut matrix, mut distortion, mut deviations, mut unused, mut errors] =
            [(); 5].map(|()| Mat::default());
        let (mut turns, mut shifts) = (Vector::<Mat>::new(), Vector::<Mat>::new());
        calib3d::calibrate_camera_extended_def(
            &boards,
            &seen,
            Size::new(size_px[0] as i32, size_px[1] as i32),
            &mut matrix,
            &mut distortion,
            &mut turns,
            &mut shifts,
            &mut deviations,
            &mut unused,
            &mut errors,
        )?;
        let k: &[f64] = matrix.data_typed()?;
        let poses = turns.iter().zip(&shifts).map(|(turn, shift)| pose(&turn, &shift));
        Ok(Solution {
            lens: Intrinsics::new(size_px, [k[0], k[4]], [k[2], k[5]], distortion.data_typed()?)?,
            focal_sd_px: *deviations.at(0)?,
            camera_from_board: poses.collect::<Result<_, _>>()?,
        })
    }

    pub fn camera_from_board(
        &self,
        view: &Corners,
        lens: &Intrinsics,
    ) -> Result<Isometry3<f64>, VisionError> {
        let ideal = flat(view.iter().map(|px| lens.ray(*px).xy().into()));
        let [mut turn, mut shift] = [Mat::default(), Mat::default()];
        let pinhole = Mat::eye(3, 3, opencv::core::CV_64F)?;
        calib3d::solve_pnp_def(
            &self.points(),
            &ideal,
            &pinhole,
            &Mat::default(),
            &mut turn,
            &mut shift,
        )?;
        pose(&turn, &shift)
    }

    fn points(&self) -> Vector<Point3f> {
        self.points_m().map(|point| Point3f::new(point.x as f32, point.y as f32, 0.0)).collect()
    }
}

fn flat(points: impl Iterator<Item = Point2<f64>>) -> Vector<Point2f> {
    points.map(|point| Point2f::new(point.x as f32, point.y as f32)).collect()
}

fn pose(turn: &Mat, shift: &Mat) -> Result<Isometry3<f64>, VisionError> {
    let vector = |values: &Mat| values.data_typed().map(Vector3::from_column_slice);
    Ok(Isometry3::new(vector(shift)?, vector(turn)?))
}
