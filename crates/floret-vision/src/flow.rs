//! The camera's motion from the pictures: sparse optical flow, placed in space by depth.
//!
//! Points are followed from a reference frame until the scene has moved well on, so standing still
//! or creeping gathers no drift.

use floret_core::detection::{Exclusion, PixelBox};
use floret_core::image::{Depth, Frame};
use floret_core::motion::image::{ImageMotion, Match, slide, solve};
use floret_core::time::Timestamp;
use nalgebra::{Isometry3, Point2, Point3, UnitQuaternion, Vector3};
use opencv::core::{BORDER_CONSTANT, BORDER_REFLECT_101, Mat, Point2f, Size, TermCriteria, Vector};
use opencv::video::{
    OPTFLOW_USE_INITIAL_FLOW, build_optical_flow_pyramid, calc_optical_flow_pyr_lk,
};

use crate::VisionError;
use crate::grey::Grey;

const WINDOW: Size = Size::new(8, 8);
/// With a good guess of the motion the pyramid need not be high. Without one it must be.
const LEVELS: i32 = 3;
const GUIDED_LEVELS: i32 = 1;
/// The reference is replaced once its points have moved by this share of the picture's height.
const STALE_SHIFT: f64 = 0.14;
/// The mean difference in grey level over a window, past which it shows something else.
const MOST_DIFFERENCE: f32 = 14.0;
/// Beside odometry, the pictures need only be looked at this often.
const SPARING_S: f64 = 0.09;
/// Turns to try, about the camera's x and y axes, when the points are nowhere near where they should be.
const KNOCKS_DEG: [[f64; 2]; 8] = [
    [0.0, 6.0],
    [0.0, -6.0],
    [0.0, 11.0],
    [0.0, -11.0],
    [0.0, 16.0],
    [0.0, -16.0],
    [9.0, 0.0],
    [-9.0, 0.0],
];

/// `now_from_then`, and how many points agree with it.
type Located = (Isometry3<f64>, usize);

struct Reference {
    stamp: Timestamp,
    size_px: [u32; 2],
    pyramid: Vector<Mat>,
    points: Vec<(Point2f, Point3<f64>)>,
    /// With no depth, only the points on these are at the range that they were given.
    heads: Vec<PixelBox>,
    /// The last answer, as `now_from_then`, and its time.
    last: (Isometry3<f64>, Timestamp),
}

#[derive(Default)]
pub struct Flow {
    reference: Option<Reference>,
    /// How the scene has been moving in the camera's frame.
    velocity_m_per_s: Vector3<f64>,
    last_look: Timestamp,
}

impl Flow {
    /// `None` on a frame that is passed over because `sparing`, or when the motion cannot be told.
    pub fn follow(
        &mut self,
        frame: &Frame,
        heads: &[PixelBox],
        exclusion: &Exclusion,
        sparing: bool,
    ) -> Result<Option<ImageMotion>, VisionError> {
        if sparing && (0.0..SPARING_S).contains(&frame.stamp.seconds_since(self.last_look)) {
            return Ok(None);
        }
        self.last_look = frame.stamp;
        let Some(grey) = Grey::of(frame.color()) else { return Ok(None) };
        // These are too small to gain from threads, which would only compete with the network's.
        opencv::core::set_num_threads(1)?;
        let mut pyramid = Vector::<Mat>::new();
        let base = Mat::new_rows_cols_with_data(
            grey.size_px[1] as i32,
            grey.size_px[0] as i32,
            &grey.levels,
        )?;
        build_optical_flow_pyramid(
            &base,
            &mut pyramid,
            WINDOW,
            LEVELS,
            false,
            BORDER_REFLECT_101,
            BORDER_CONSTANT,
            false,
        )?;

        let mut motion = None;
        if let Some(mut reference) =
            self.reference.take().filter(|reference| reference.size_px == frame.color().size_px())
            && let Some((pose, inliers)) = self.locate(&reference, &pyramid, frame, &grey)?
        {
            let (last_pose, last_stamp) =
                std::mem::replace(&mut reference.last, (pose, frame.stamp));
            let middle_m = reference.points[reference.points.len() / 2].1;
            let velocity = (pose * middle_m - last_pose * middle_m)
                / frame.stamp.seconds_since(last_stamp).max(1e-3);
            self.velocity_m_per_s = self.velocity_m_per_s.lerp(&velocity.cap_magnitude(3.0), 0.6);
            motion =
                Some(ImageMotion { since: reference.stamp, then_from_now: pose.inverse().into() });
            let shifts = reference
                .points
                .iter()
                .map(|(_, point_m)| (pose * point_m - point_m).norm() / point_m.z);
            let shift_px = shifts.sum::<f64>() / reference.points.len() as f64
                * frame.intrinsics().focal_px()[1];
            if shift_px < STALE_SHIFT * f64::from(reference.size_px[1])
                && inliers > reference.points.len() / 3
            {
                self.reference = Some(reference);
            }
        }
        if self.reference.is_none() {
            let (stamp, size_px, points) =
                (frame.stamp, frame.color().size_px(), grey.corners(frame, exclusion));
            self.reference = Some(Reference {
                stamp,
                size_px,
                pyramid,
                points,
                heads: heads.iter().map(|head| head.grown(-0.1 * head.span_px())).collect(),
                last: (Isometry3::identity(), stamp),
            });
        }
        Ok(motion)
    }

    fn locate(
        &self,
        reference: &Reference,
        pyramid: &Vector<Mat>,
        frame: &Frame,
        grey: &Grey,
    ) -> Result<Option<Located>, VisionError> {
        let (last_pose, last_stamp) = reference.last;
        let guess = Isometry3::from(
            self.velocity_m_per_s * frame.stamp.seconds_since(last_stamp).clamp(0.0, 1.0),
        ) * last_pose;
        let search = Search { reference, pyramid, frame, grey, guess };
        let mut best = None;
        for levels in [GUIDED_LEVELS, LEVELS] {
            let (found, tried) = search.attempt(UnitQuaternion::identity(), levels)?;
            best = [best, found].into_iter().flatten().max_by_key(|(_, inliers)| *inliers);
            if best.is_some_and(|(_, inliers)| inliers > tried / 2) {
                return Ok(best);
            }
        }
        // A knock turns the camera by more than the pyramid reaches, and must not go unseen.
        if best.is_none_or(|(_, inliers)| inliers < reference.points.len() / 4) {
            for [x_deg, y_deg] in KNOCKS_DEG {
                let turn =
                    UnitQuaternion::new(Vector3::new(x_deg, y_deg, 0.0).map(f64::to_radians));
                let (found, _) = search.attempt(turn, LEVELS)?;
                best = [found, best].into_iter().flatten().max_by_key(|(_, inliers)| *inliers);
            }
        }
        Ok(best)
    }
}

/// Looks in one frame for the reference's points.
struct Search<'a> {
    reference: &'a Reference,
    pyramid: &'a Vector<Mat>,
    frame: &'a Frame,
    grey: &'a Grey,
    /// Of `now_from_then`.
    guess: Isometry3<f64>,
}

impl Search<'_> {
    /// Supposes that the camera has also made that turn. Gives the answer, and how many points were tried.
    fn attempt(
        &self,
        turn: UnitQuaternion<f64>,
        levels: i32,
    ) -> Result<(Option<Located>, usize), VisionError> {
        let Self { reference, pyramid, frame, grey, guess } = *self;
        let guess = turn * guess;
        let in_view = reference.points.iter().filter_map(|(then, point_m)| {
            let expected_m = guess * point_m;
            let expected = grey
                .shrunk(frame.intrinsics().project(&expected_m.coords))
                .filter(|_| expected_m.z > 0.05)?;
            Some((*then, expected, turn * point_m))
        });
        let in_view: Vec<_> = in_view.collect();
        if in_view.is_empty() {
            return Ok((None, 0));
        }
        let then: Vector<Point2f> = in_view.iter().map(|point| point.0).collect();
        let mut now: Vector<Point2f> = in_view.iter().map(|point| point.1).collect();
        let (mut found, mut errors) = (Vector::<u8>::new(), Vector::<f32>::new());
        let stop = TermCriteria { typ: 3, max_count: 10, epsilon: 0.05 };
        calc_optical_flow_pyr_lk(
            &reference.pyramid,
            pyramid,
            &then,
            &mut now,
            &mut found,
            &mut errors,
            WINDOW,
            levels,
            stop,
            OPTFLOW_USE_INITIAL_FLOW,
            1e-5,
        )?;
        // A point that was not found stays near its guess, and would vote for it.
        let verdicts = (found.as_slice().iter().zip(errors.as_slice()))
            .map(|(found, error)| *found != 0 && *error < MOST_DIFFERENCE);
        let followed =
            in_view.iter().zip(now.as_slice()).zip(verdicts).filter(|(_, is_found)| *is_found);
        let matches = followed.map(|(((.., then_m), now), _)| {
            let [x_px, y_px] = grey.full(*now);
            let now = frame.intrinsics().ray(Point2::new(x_px, y_px).cast()).xy();
            Match { then_m: *then_m, now, depth_now_m: frame.depth_m(x_px, y_px).map(f64::from) }
        });
        let matches: Vec<Match> = matches.collect();
        let is_on_head = |point: &Match| {
            let px = frame.intrinsics().project(&point.then_m.coords).cast().into();
            reference.heads.iter().any(|head| head.contains(px))
        };
        let solved = match frame.depth() {
            Depth::Level { .. } => slide(&matches, is_on_head),
            _ => solve(&matches),
        };
        Ok((solved.map(|(pose, inliers)| (pose * turn, inliers)), in_view.len()))
    }
}
