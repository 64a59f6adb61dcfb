//! The SDK's own recordings, with every frame and as fast as they are taken.
//!
//! realsense-rust plays only in real time, and drops what its caller is too slow for. So this goes
//! to the C interface.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{NonNull, null_mut};

use anyhow::{Context, Result, bail};
use realsense_rust::frame::CompositeFrame;
use realsense_sys as sys;

use crate::Capture;

/// How often to ask whether the file has ended, and how many times before giving up.
const WAIT_MS: u32 = 100;
const MOST_WAITS: usize = 300;

/// An object of the SDK's, with the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it was made by the SDK with no error, and nothing else frees it.
        unsafe { self.1(self.0) }
    }
}

/// Makes a call whose last argument takes an error.
fn checked<T>(call: impl FnOnce(*mut *mut sys::rs2_error) -> T) -> Result<T> {
    let mut error = null_mut();
    let value = call(&raw mut error);
    if error.is_null() {
        return Ok(value);
    }
    let error = Owned(error, sys::rs2_free_error);
    // SAFETY: the message is a C string that lives as long as the error.
    bail!("{}", unsafe { CStr::from_ptr(sys::rs2_get_error_message(error.0)) }.to_string_lossy())
}

/// Its fields are freed in this order.
pub struct Playback {
    pipeline: Owned<sys::rs2_pipeline>,
    device: Owned<sys::rs2_device>,
    _context: Owned<sys::rs2_context>,
    last_numbers: Option<[u64; 2]>,
}

impl Playback {
    pub fn open(path: &Path) -> Result<Self> {
        Self::start(&CString::new(path.as_os_str().as_bytes())?)
    }

    fn start(file: &CStr) -> Result<Self> {
        let (any_index, any) = (-1, 0);
        // SAFETY: each pointer comes from an earlier call here that gave no error, and is still owned.
        unsafe {
            let context = Owned(
                checked(|e| sys::rs2_create_context(sys::RS2_API_VERSION as i32, e))?,
                sys::rs2_delete_context,
            );
            let pipeline = Owned(
                checked(|e| sys::rs2_create_pipeline(context.0, e))?,
                sys::rs2_delete_pipeline,
            );
            let config = Owned(checked(|e| sys::rs2_create_config(e))?, sys::rs2_delete_config);
            checked(|e| {
                sys::rs2_config_enable_device_from_file_repeat_option(config.0, file.as_ptr(), 0, e)
            })?;
            for stream in [sys::rs2_stream_RS2_STREAM_COLOR, sys::rs2_stream_RS2_STREAM_DEPTH] {
                let format = sys::rs2_format_RS2_FORMAT_ANY;
                checked(|e| {
                    sys::rs2_config_enable_stream(
                        config.0, stream, any_index, any, any, format, any, e,
                    )
                })?;
            }
            // Starting takes up the device that this resolves to, so no frame goes by in real time.
            let profile = Owned(
                checked(|e| sys::rs2_config_resolve(config.0, pipeline.0, e))?,
                sys::rs2_delete_pipeline_profile,
            );
            let device = Owned(
                checked(|e| sys::rs2_pipeline_profile_get_device(profile.0, e))?,
                sys::rs2_delete_device,
            );
            checked(|e| sys::rs2_playback_device_set_real_time(device.0, 0, e))?;
            let started =
                checked(|e| sys::rs2_pipeline_start_with_config(pipeline.0, config.0, e))?;
            sys::rs2_delete_pipeline_profile(started);
            Ok(Self { pipeline, device, _context: context, last_numbers: None })
        }
    }

    /// `None` at the end.
    pub fn capture(&mut self) -> Result<Option<Capture>> {
        while let Some(set) = self.next_set()? {
            if let Some(capture) = Capture::of(&set, &mut self.last_numbers)? {
                return Ok(Some(capture));
            }
        }
        Ok(None)
    }

    /// The SDK's own frames. `None` at the end.
    pub fn next_set(&mut self) -> Result<Option<CompositeFrame>> {
        for _ in 0..MOST_WAITS {
            let mut set = null_mut();
            // SAFETY: the device and the pipeline are owned, and the frames that come are ours to free.
            let (status, has_come) = unsafe {
                (
                    checked(|e| sys::rs2_playback_device_get_current_status(self.device.0, e))?,
                    checked(|e| {
                        sys::rs2_pipeline_try_wait_for_frames(
                            self.pipeline.0,
                            &raw mut set,
                            WAIT_MS,
                            e,
                        )
                    })?,
                )
            };
            if has_come != 0 {
                return Ok(Some(NonNull::new(set).context("the SDK gave no frames")?.into()));
            }
            if status == sys::rs2_playback_status_RS2_PLAYBACK_STATUS_STOPPED {
                return Ok(None);
            }
        }
        bail!("the SDK has stopped giving frames before the end of the file, which may be damaged")
    }
}
