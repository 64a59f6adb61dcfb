//! One smooth dome over soil, ray-traced exactly, so that each test can spoil one thing.

use floret_core::camera::Intrinsics;
use floret_core::detection::{Detection, Mask, PixelBox};
use floret_core::image::{ColorEncoding, ColorImage, DepthImage, Frame};
use floret_core::params::Params;
use floret_core::sizing::{Measurement, Unsized, measure};
use floret_core::time::Timestamp;
use nalgebra::{Point2, Rotation3, Vector3};

pub const SIZE_PX: [u32; 2] = [1280, 720];
const WIDTH: usize = SIZE_PX[0] as usize;

pub struct Scene {
    pub diameter_m: f64,
    /// The middle of the rim, in the camera's frame.
    pub centre_m: Vector3<f64>,
    pub tilt_deg: f64,
    pub distortion: Vec<f64>,
    pub crown_rgb: [u8; 3],
    /// The share of the head's width, from the right, behind a leaf 10 cm above the crown.
    pub leaf_cover: f64,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            diameter_m: 0.14,
            centre_m: Vector3::new(0.0, 0.0, 0.5),
            tilt_deg: 0.0,
            distortion: Vec::new(),
            crown_rgb: [70, 110, 60],
            leaf_cover: 0.0,
        }
    }
}

#[derive(Clone)]
pub struct Shot {
    pub lens: Intrinsics,
    pub color: ColorImage,
    pub depth_m: Vec<f32>,
    pub is_head: Vec<bool>,
    /// Around what shows of the head.
    pub bounds: PixelBox,
}

impl Scene {
    pub fn shoot(&self) -> Shot {
        let lens = Intrinsics::new(SIZE_PX, [920.0; 2], [639.5, 359.5], &self.distortion).unwrap();
        let radius_m = self.diameter_m / 2.0;
        let axes_m = Vector3::new(radius_m, radius_m, 0.7 * radius_m);
        let upright = Rotation3::from_euler_angles(self.tilt_deg.to_radians(), 0.0, 0.0);
        let eye = (upright * -self.centre_m).component_div(&axes_m);
        let leaf_edge =
            (self.centre_m.x + radius_m * (1.0 - 2.0 * self.leaf_cover)) / self.centre_m.z;
        let (mut rgb, mut depth_m, mut is_head) = (Vec::new(), Vec::new(), Vec::new());
        let mut bounds = PixelBox::from([f32::MAX, f32::MAX, 0.0, 0.0]);
        for index in 0..WIDTH * SIZE_PX[1] as usize {
            let (x, y) = ((index % WIDTH) as f32, (index / WIDTH) as f32);
            let ray = lens.ray(Point2::new(x, y).cast());
            let along = (upright * ray).component_div(&axes_m);
            let reach = eye.dot(&along).powi(2) - along.norm_squared() * (eye.norm_squared() - 1.0);
            let behind_leaf = self.leaf_cover > 0.0 && ray.x > leaf_edge;
            let (z_m, color) = if behind_leaf {
                (self.centre_m.z - axes_m.z - 0.1, [100, 135, 125])
            } else if reach > 0.0 {
                bounds =
                    [bounds.x0.min(x), bounds.y0.min(y), bounds.x1.max(x + 1.0), y + 1.0].into();
                let bud = ((index / 2 * 7919 + index / WIDTH / 2 * 104_729) % 23) as u8;
                (
                    (-eye.dot(&along) - reach.sqrt()) / along.norm_squared(),
                    self.crown_rgb.map(|level| level + bud),
                )
            } else {
                (self.centre_m.z + 0.3, [120, 95, 70])
            };
            rgb.extend(color);
            depth_m.push(z_m as f32);
            is_head.push(reach > 0.0 && !behind_leaf);
        }
        let color = ColorImage::packed(SIZE_PX, ColorEncoding::Rgb8, rgb).unwrap();
        Shot { lens, color, depth_m, is_head, bounds }
    }
}

impl Shot {
    /// `change` is given each pixel's offset from the middle of the box, in half-boxes, and its depth.
    pub fn with_depth(&self, change: impl Fn([f32; 2], usize, f32) -> f32) -> Self {
        let [middle_x, middle_y] = self.bounds.centre_px();
        let depth_m = self.depth_m.iter().enumerate().map(|(index, depth_m)| {
            let x = 2.0 * ((index % WIDTH) as f32 - middle_x) / self.bounds.width();
            let y = 2.0 * ((index / WIDTH) as f32 - middle_y) / self.bounds.height();
            change([x, y], index, *depth_m)
        });
        Self { depth_m: depth_m.collect(), ..self.clone() }
    }

    pub fn frame(&self) -> Frame {
        self.frame_with(DepthImage::from_metres(SIZE_PX, self.depth_m.clone()).unwrap())
    }

    pub fn frame_with(&self, depth: DepthImage) -> Frame {
        Frame::new(Timestamp::default(), self.color.clone(), depth, &self.lens).unwrap()
    }

    /// The head as a box alone, and as a box with a mask as coarse as a network's.
    pub fn detections(&self) -> [Detection; 2] {
        const CELL_PX: usize = 10;
        let columns = WIDTH / CELL_PX;
        let odds = (0..columns * SIZE_PX[1] as usize / CELL_PX).map(|cell| {
            let first = cell / columns * CELL_PX * WIDTH + cell % columns * CELL_PX;
            let pixels = (0..CELL_PX * CELL_PX)
                .filter(|i| self.is_head[first + i / CELL_PX * WIDTH + i % CELL_PX]);
            12.0 * (pixels.count() as f32 / (CELL_PX * CELL_PX) as f32 - 0.5)
        });
        let mask = Some(Mask::new(PixelBox::whole_image(SIZE_PX), columns, odds));
        [Detection::given(self.bounds), Detection { mask, ..Detection::given(self.bounds) }]
    }

    pub fn measure(&self) -> [Result<Measurement, Unsized>; 2] {
        self.measure_in(&self.frame())
    }

    pub fn measure_in(&self, frame: &Frame) -> [Result<Measurement, Unsized>; 2] {
        self.detections()
            .map(|found| measure(frame, &found, PixelBox::whole_image(SIZE_PX), &Params::default()))
    }
}
