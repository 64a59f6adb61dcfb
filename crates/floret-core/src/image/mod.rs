//! Colour and depth images, left in the bytes that they arrived in so that no frame is copied.

use bytes::Bytes;

use crate::camera::{Intrinsics, IntrinsicsError, MAX_IMAGE_SIDE_PX, is_same_view};
use crate::time::Timestamp;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ImageError {
    #[error("the image is {}x{}; each side must be 1 to {MAX_IMAGE_SIDE_PX} px", .0[0], .0[1])]
    Size([u32; 2]),
    #[error(
        "a {}x{} image with {step} bytes a row does not fit its {bytes} bytes; \
         the message is damaged or its encoding is mislabelled",
        .size_px[0], .size_px[1]
    )]
    Layout { size_px: [u32; 2], step: usize, bytes: usize },
    #[error(
        "depth is {}x{} but colour is {}x{}, so they are not one view; \
         enable depth alignment in the camera driver",
        .depth_px[0], .depth_px[1], .color_px[0], .color_px[1]
    )]
    DepthNotAligned { depth_px: [u32; 2], color_px: [u32; 2] },
    #[error(transparent)]
    Intrinsics(#[from] IntrinsicsError),
}

/// How one pixel is stored.
pub trait Encoding: Copy {
    fn bytes_per_pixel(self) -> usize;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColorEncoding {
    Rgb8,
    Bgr8,
    Rgba8,
    Bgra8,
}

impl ColorEncoding {
    /// Where red, green and blue lie within a pixel.
    pub fn rgb_offsets(self) -> [usize; 3] {
        match self {
            Self::Rgb8 | Self::Rgba8 => [0, 1, 2],
            Self::Bgr8 | Self::Bgra8 => [2, 1, 0],
        }
    }
}

impl Encoding for ColorEncoding {
    fn bytes_per_pixel(self) -> usize {
        match self {
            Self::Rgb8 | Self::Bgr8 => 3,
            Self::Rgba8 | Self::Bgra8 => 4,
        }
    }
}

/// Little-endian distance along the optical axis (REP 118).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepthEncoding {
    MillimetresU16,
    MetresF32,
}

impl Encoding for DepthEncoding {
    fn bytes_per_pixel(self) -> usize {
        match self {
            Self::MillimetresU16 => 2,
            Self::MetresF32 => 4,
        }
    }
}

/// Cheap to clone: clones share their bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Image<E> {
    size_px: [u32; 2],
    step: usize,
    encoding: E,
    data: Bytes,
}

pub type ColorImage = Image<ColorEncoding>;
pub type DepthImage = Image<DepthEncoding>;

impl<E: Encoding> Image<E> {
    /// `step` is the distance between rows in bytes, padding included.
    pub fn new(
        size_px: [u32; 2],
        step: usize,
        encoding: E,
        data: Bytes,
    ) -> Result<Self, ImageError> {
        if !size_px.iter().all(|side| (1..=MAX_IMAGE_SIDE_PX).contains(side)) {
            return Err(ImageError::Size(size_px));
        }
        let row_fits = step >= size_px[0] as usize * encoding.bytes_per_pixel();
        if !row_fits || data.len() < step.saturating_mul(size_px[1] as usize) {
            return Err(ImageError::Layout { size_px, step, bytes: data.len() });
        }
        Ok(Self { size_px, step, encoding, data })
    }

    /// An image whose rows have no padding.
    pub fn packed(size_px: [u32; 2], encoding: E, data: Vec<u8>) -> Result<Self, ImageError> {
        Self::new(size_px, size_px[0] as usize * encoding.bytes_per_pixel(), encoding, data.into())
    }

    pub fn size_px(&self) -> [u32; 2] {
        self.size_px
    }

    pub fn step(&self) -> usize {
        self.step
    }

    pub fn encoding(&self) -> E {
        self.encoding
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// Row `y` without its padding.
    #[inline]
    pub fn row(&self, y: usize) -> &[u8] {
        &self.data[y * self.step..][..self.size_px[0] as usize * self.encoding.bytes_per_pixel()]
    }

    #[inline]
    fn pixel(&self, x: i32, y: i32) -> Option<&[u8]> {
        // A negative coordinate wraps to a huge one.
        let inside = (x as u32) < self.size_px[0] && (y as u32) < self.size_px[1];
        inside.then(|| {
            &self.data[y as usize * self.step + x as usize * self.encoding.bytes_per_pixel()..]
        })
    }
}

impl ColorImage {
    /// `None` outside the image.
    #[inline]
    pub fn rgb(&self, x: i32, y: i32) -> Option<[u8; 3]> {
        let pixel = self.pixel(x, y)?;
        let [red, green, blue] = self.encoding.rgb_offsets();
        Some([pixel[red], pixel[green], pixel[blue]])
    }
}

impl DepthImage {
    /// No camera that Floret supports reads outside this; 0 and 65535 mm both mean "no reading".
    const READABLE_M: std::ops::RangeInclusive<f32> = 0.05..=20.0;

    /// `None` outside the image, and where there is no reading.
    #[inline]
    pub fn depth_m(&self, x: i32, y: i32) -> Option<f32> {
        let pixel = self.pixel(x, y)?;
        let depth_m = match self.encoding {
            DepthEncoding::MillimetresU16 => {
                f32::from(u16::from_le_bytes(*pixel.first_chunk()?)) * 0.001
            }
            DepthEncoding::MetresF32 => f32::from_le_bytes(*pixel.first_chunk()?),
        };
        Self::READABLE_M.contains(&depth_m).then_some(depth_m)
    }

    pub fn from_millimetres(size_px: [u32; 2], depth_mm: &[u16]) -> Result<Self, ImageError> {
        let data = depth_mm.iter().flat_map(|mm| mm.to_le_bytes()).collect();
        Self::packed(size_px, DepthEncoding::MillimetresU16, data)
    }

    pub fn from_metres(
        size_px: [u32; 2],
        depth_m: impl IntoIterator<Item = f32>,
    ) -> Result<Self, ImageError> {
        let data = depth_m.into_iter().flat_map(f32::to_le_bytes).collect();
        Self::packed(size_px, DepthEncoding::MetresF32, data)
    }
}

/// One exposure: colour, and depth of the same view at any resolution.
#[derive(Clone, Debug)]
pub struct Frame {
    pub stamp: Timestamp,
    color: ColorImage,
    depth: DepthImage,
    intrinsics: Intrinsics,
    depth_per_color_px: [f32; 2],
}

impl Frame {
    pub fn new(
        stamp: Timestamp,
        color: ColorImage,
        depth: DepthImage,
        intrinsics: &Intrinsics,
    ) -> Result<Self, ImageError> {
        let (color_px, depth_px) = (color.size_px, depth.size_px);
        if !is_same_view(color_px, depth_px) {
            return Err(ImageError::DepthNotAligned { depth_px, color_px });
        }
        Ok(Self {
            stamp,
            color,
            depth,
            intrinsics: intrinsics.resized(color_px)?,
            depth_per_color_px: [0, 1].map(|i| depth_px[i] as f32 / color_px[i] as f32),
        })
    }

    pub fn color(&self) -> &ColorImage {
        &self.color
    }

    pub fn depth(&self) -> &DepthImage {
        &self.depth
    }

    /// Those of the colour image, as it was delivered.
    pub fn intrinsics(&self) -> &Intrinsics {
        &self.intrinsics
    }

    /// The depth under a position in the colour image.
    #[inline]
    pub fn depth_m(&self, x_px: f32, y_px: f32) -> Option<f32> {
        let [scale_x, scale_y] = self.depth_per_color_px;
        // The offset makes the cast round down for positions just outside the image too.
        let index = |px: f32, scale: f32| ((px + 0.5) * scale + 1.0) as i32 - 1;
        self.depth.depth_m(index(x_px.max(-9.0), scale_x), index(y_px.max(-9.0), scale_y))
    }
}
