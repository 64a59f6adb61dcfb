//! Image operations on OpenCV: reading and writing pictures, drawing on them, optical flow,
//! stereo and chessboards.

pub mod chessboard;
mod codec;
mod flow;
mod grey;
mod patch;
pub mod pixels;
mod sketch;
mod stereo;
mod video;

pub use codec::{decode_color, decode_depth_counts, decode_yuv, encode_color, encode_grey_png};
pub use flow::Flow;
pub use patch::{Found, Texture};
pub use sketch::Sketch;
pub use stereo::Stereo;
pub use video::{Video, VideoFile};

#[derive(Debug, thiserror::Error)]
pub enum VisionError {
    #[error("it is not a JPEG, PNG, TIFF, BMP or WebP picture, or it is damaged")]
    NotAPicture,
    #[error(
        "it is not a 16-bit, one-channel picture; save the depth values, not a rendering of them"
    )]
    NotDepth,
    #[error("it is not a video that OpenCV can read; convert it to MP4 or AVI")]
    NotAVideo,
    #[error(
        "it cannot be opened as a camera; check the cable, that no other program has it, and that you are in the `video` group"
    )]
    NoWebcam,
    #[error(
        "this OpenCV cannot write H.264; use one with FFmpeg, or ask for --mcap in place of --video"
    )]
    NoEncoder,
    #[error(
        "it refuses camera.exposure_ms or camera.gain; leave them out, or set them with `v4l2-ctl`"
    )]
    ExposureRefused,
    #[error(transparent)]
    Intrinsics(#[from] floret_core::camera::IntrinsicsError),
    #[error(transparent)]
    Image(#[from] floret_core::image::ImageError),
    #[error("OpenCV failed: {0}")]
    OpenCv(#[from] opencv::Error),
}
