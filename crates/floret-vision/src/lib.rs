//! Image operations on OpenCV: reading and writing pictures, drawing on them, and optical flow.

mod codec;
mod flow;
mod grey;
mod sketch;

pub use codec::{decode_color, decode_depth_counts, encode_grey_png};
pub use flow::Flow;
pub use sketch::Sketch;

#[derive(Debug, thiserror::Error)]
pub enum VisionError {
    #[error("it is not a JPEG, PNG, TIFF, BMP or WebP picture, or it is damaged")]
    NotAPicture,
    #[error(
        "it is not a 16-bit, one-channel picture; save the depth values, not a rendering of them"
    )]
    NotDepth,
    #[error(transparent)]
    Image(#[from] floret_core::image::ImageError),
    #[error("OpenCV failed: {0}")]
    OpenCv(#[from] opencv::Error),
}
