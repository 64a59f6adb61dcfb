//! Block matching of a single point.

use opencv::core::{BORDER_REPLICATE, CV_8U, Mat, Point};
use opencv::imgproc;
use opencv::prelude::*;

use crate::VisionError;

/// From the middle of the block to its edge.
const REACH_PX: usize = 4;
/// Every other disparity must cost this many times as much as the best.
const UNIQUENESS: f32 = 1.2;

/// Each eye's slope across, which two eyes agree on better than on brightness.
#[derive(Debug)]
pub struct Gradients {
    eyes: [Vec<u8>; 2],
    size_px: [usize; 2],
}

impl Gradients {
    pub fn of(eyes: &[Mat; 2]) -> Result<Self, VisionError> {
        let slope = |eye: &Mat| {
            let mut slope = Mat::default();
            imgproc::sobel(eye, &mut slope, CV_8U, 1, 0, 1, 4.0, 128.0, BORDER_REPLICATE)?;
            Ok::<_, VisionError>(slope.data_bytes()?.to_vec())
        };
        let size_px = [eyes[0].cols(), eyes[0].rows()].map(|px| px as usize);
        Ok(Self { eyes: [slope(&eyes[0])?, slope(&eyes[1])?], size_px })
    }

    /// Under `count`. `None` if no disparity stands out.
    pub fn disparity_px(&self, at: Point, count: usize) -> Option<f32> {
        let ([width, height], [x, y]) = (self.size_px, [at.x, at.y].map(|px| px.max(0) as usize));
        if !(count + REACH_PX..width.saturating_sub(REACH_PX)).contains(&x)
            || !(REACH_PX..height.saturating_sub(REACH_PX)).contains(&y)
        {
            return None;
        }
        // From the greatest disparity down, as the right eye's pixels lie in memory.
        let mut costs = vec![0_u16; count];
        for row in y - REACH_PX..=y + REACH_PX {
            for index in row * width + x - REACH_PX..=row * width + x + REACH_PX {
                let (left, rights) =
                    (self.eyes[0][index], &self.eyes[1][index + 1 - count..=index]);
                costs
                    .iter_mut()
                    .zip(rights)
                    .for_each(|(cost, right)| *cost += u16::from(left.abs_diff(*right)));
            }
        }
        let least = *costs.iter().min()?;
        let best = costs
            .iter()
            .position(|cost| *cost == least)
            .filter(|best| (1..count - 1).contains(best))?;
        let rival = costs[..best - 1].iter().chain(&costs[best + 2..]).min()?;
        let [before, least, after] =
            [best - 1, best, best + 1].map(|index| f32::from(costs[index]));
        // Absolute differences fall to their least in a V.
        let between = (before - after) / (2.0 * (before.max(after) - least)).max(1.0);
        (f32::from(*rival) > UNIQUENESS * least).then(|| (count - 1 - best) as f32 - between)
    }
}
