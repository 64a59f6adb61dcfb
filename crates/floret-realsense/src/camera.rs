//! A camera on the USB.

use std::collections::HashSet;
use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use floret_core::params;
use realsense_rust::config::Config;
use realsense_rust::context::Context;
use realsense_rust::device::Device;
use realsense_rust::kind::{Rs2CameraInfo, Rs2Format, Rs2Option, Rs2StreamKind};
use realsense_rust::pipeline::{ActivePipeline, InactivePipeline};

use crate::Capture;

/// The size at which a D435's depth is best, by its maker's advice.
const DEPTH_PX: [usize; 2] = [848, 480];
/// What a D435 can send over USB 2, of both streams.
const SLOW_LINK: ([usize; 2], usize) = ([640, 480], 15);
/// For the first frame, and for each later one.
const PATIENCE: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(1)];

#[derive(Clone, Debug)]
pub struct Connected {
    pub name: String,
    pub serial: String,
    /// Such as `3.2`.
    pub usb: String,
}

impl Connected {
    pub fn is_on_slow_link(&self) -> bool {
        self.usb.starts_with('2')
    }

    /// An empty `serial` takes the only one. Guessing among several could cut by another row's camera.
    pub fn choose<'a>(cameras: &'a [Self], serial: &str) -> Result<&'a Self> {
        // YAML drops a number's leading zeros, which the ROS driver's users guard with an underscore.
        let digits = |serial: &str| serial.trim().trim_start_matches(['_', '0']).to_owned();
        let fitting = cameras
            .iter()
            .filter(|camera| serial.is_empty() || digits(&camera.serial) == digits(serial));
        let serials: Vec<&str> = cameras.iter().map(|camera| camera.serial.as_str()).collect();
        match fitting.collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ if cameras.is_empty() => {
                bail!(
                    "no RealSense camera is connected; check its cable, and that librealsense's udev rules are installed"
                )
            }
            [] => bail!(
                "no camera has the serial number {serial}; set camera.device to one of {serials:?}, in quotes"
            ),
            _ => bail!(
                "several cameras are connected; set camera.device to one of {serials:?}, in quotes"
            ),
        }
    }
}

pub fn connected() -> Result<Vec<Connected>> {
    Ok(list(&Context::new()?))
}

fn list(context: &Context) -> Vec<Connected> {
    let describe = |device: Device| {
        let text = |info| device.info(info).unwrap_or_default().to_string_lossy().into_owned();
        Connected {
            name: text(Rs2CameraInfo::Name),
            serial: text(Rs2CameraInfo::SerialNumber),
            usb: text(Rs2CameraInfo::UsbTypeDescriptor),
        }
    };
    // The SDK lists a computer's own webcam too.
    let devices = context.query_devices(HashSet::new()).into_iter().map(describe);
    devices.filter(|camera| camera.name.contains("RealSense")).collect()
}

pub struct Camera {
    pub identity: Connected,
    pipeline: ActivePipeline,
    last_numbers: Option<[u64; 2]>,
}

impl Camera {
    pub fn open(asked: &params::Camera) -> Result<Self> {
        let context = Context::new()?;
        let identity = Connected::choose(&list(&context), &asked.device.0)?.clone();
        let (color_px, depth_px, rate_hz) = if identity.is_on_slow_link() {
            tracing::warn!(
                "the camera is on USB {}, which is too slow; use a USB 3 port and cable",
                identity.usb
            );
            (SLOW_LINK.0, SLOW_LINK.0, SLOW_LINK.1)
        } else {
            ([asked.width_px, asked.height_px], DEPTH_PX, asked.rate_hz.round() as usize)
        };
        let mut config = Config::new();
        config
            .enable_device_from_serial(&CString::new(identity.serial.as_str())?)?
            .enable_stream(
                Rs2StreamKind::Color,
                None,
                color_px[0],
                color_px[1],
                Rs2Format::Rgb8,
                rate_hz,
            )?
            .enable_stream(
                Rs2StreamKind::Depth,
                None,
                depth_px[0],
                depth_px[1],
                Rs2Format::Z16,
                rate_hz,
            )?;
        let pipeline = InactivePipeline::try_from(&context)?.start(Some(config)).with_context(|| {
            format!(
                "{} did not start with {}x{} colour at {rate_hz} fps; stop any other program that has it, and check \
                 camera.width_px, camera.height_px and camera.rate_hz",
                identity.name, color_px[0], color_px[1]
            )
        })?;
        set_exposure(pipeline.profile().device(), asked)?;
        tracing::info!("camera: {} {} on USB {}", identity.name, identity.serial, identity.usb);
        Ok(Self { identity, pipeline, last_numbers: None })
    }

    /// Waits for the next one. After an error, open the camera again.
    pub fn capture(&mut self) -> Result<Capture> {
        const STOPPED: &str = "the camera has stopped; check its cable";
        let (began, patience) =
            (Instant::now(), PATIENCE[usize::from(self.last_numbers.is_some())]);
        // Depth may go on coming after the colour has stopped.
        while began.elapsed() < patience {
            let set = self.pipeline.wait(Some(patience)).context(STOPPED)?;
            if let Some(capture) = Capture::of(&set, &mut self.last_numbers)? {
                return Ok(capture);
            }
        }
        bail!(STOPPED)
    }
}

fn set_exposure(device: &Device, asked: &params::Camera) -> Result<()> {
    // Only the colour sensor has this option. On, dim light lowers the frame rate.
    let priority = Rs2Option::AutoExposurePriority;
    let settings = [
        (priority, Some(0.0)),
        (Rs2Option::EnableAutoExposure, Some(asked.exposure_ms.is_none().into())),
        // It counts in tenths of a millisecond.
        (Rs2Option::Exposure, asked.exposure_ms.map(|ms| (ms * 10.0).round())),
        (Rs2Option::Gain, asked.exposure_ms.and(asked.gain)),
    ];
    for mut sensor in device.sensors().into_iter().filter(|sensor| sensor.supports_option(priority))
    {
        for (option, value) in
            settings.iter().filter_map(|(option, value)| Some((*option, (*value)?)))
        {
            sensor.set_option(option, value as f32).with_context(|| {
                format!("the camera refused {value} for {option:?}; check camera.exposure_ms and camera.gain")
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serial_number_chooses_among_cameras_and_nothing_else_does() {
        let camera = |serial: &str| Connected {
            name: String::new(),
            serial: serial.into(),
            usb: String::new(),
        };
        let two = [camera("021222070560"), camera("943222071234")];
        for typed in ["021222070560", "21222070560", "_021222070560"] {
            assert_eq!(Connected::choose(&two, typed).unwrap().serial, two[0].serial);
        }
        for typed in ["", "1234"] {
            assert!(
                Connected::choose(&two, typed).unwrap_err().to_string().contains("943222071234")
            );
        }
        assert_eq!(Connected::choose(&two[1..], "").unwrap().serial, two[1].serial);
    }
}
