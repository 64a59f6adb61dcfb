//! Colour and depth images, left in the bytes that they arrived in so that no frame is copied.

mod frame;
mod unaligned;

use bytes::Bytes;

pub use self::frame::{Depth, DepthProbe, Frame};
pub use self::unaligned::Unaligned;
use crate::camera::{IntrinsicsError, MAX_IMAGE_SIDE_PX};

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
    #[error("the left and right images are {0:?} px; publish both at one size")]
    UnequalEyes([[u32; 2]; 2]),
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

/// Two pixels in four bytes, which share their colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yuv422 {
    Yuyv,
    Uyvy,
}

impl Encoding for Yuv422 {
    fn bytes_per_pixel(self) -> usize {
        2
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

    /// The left and right eyes, if this is a stereo pair side by side. No single camera is so wide.
    pub fn side_by_side(&self) -> Option<[Self; 2]> {
        let [width, height] = self.size_px;
        let half_bytes = width as usize / 2 * self.encoding.bytes_per_pixel();
        (width >= 3 * height).then(|| {
            [0, half_bytes].map(|start| Self {
                size_px: [width / 2, height],
                data: self.data.slice(start..),
                ..*self
            })
        })
    }

    /// With rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        /// Source rows that are read together, so that they stay in the cache.
        const STRIP: usize = 32;
        let [width, height] = self.size_px.map(|px| px as usize);
        let pixel_bytes = self.encoding.bytes_per_pixel();
        let mut data = vec![0; width * height * 3];
        for top in (0..height).step_by(STRIP) {
            let rows: Vec<&[u8]> = (top..height.min(top + STRIP)).map(|y| self.row(y)).collect();
            for (x, line) in data.chunks_exact_mut(height * 3).enumerate() {
                for (pixel, row) in line[top * 3..].as_chunks_mut::<3>().0.iter_mut().zip(&rows) {
                    pixel.copy_from_slice(&row[x * pixel_bytes..][..3]);
                }
            }
        }
        let is_rgb = self.encoding.rgb_offsets()[0] == 0;
        Self {
            size_px: [self.size_px[1], self.size_px[0]],
            step: height * 3,
            encoding: if is_rgb { ColorEncoding::Rgb8 } else { ColorEncoding::Bgr8 },
            data: data.into(),
        }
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
