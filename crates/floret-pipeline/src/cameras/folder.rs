//! A folder of pictures in the order of their names, with or without depth or a right eye.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::image::ColorEncoding;
use floret_core::params::Params;
use floret_msgs::Stamped;
use floret_vision::decode_color;

use super::{Camera, FILE_START, Shot};
use crate::calibration::{Calibration, MILLIMETRE_M, decode_depth};
use crate::{Message, Role};

pub const PICTURE_ENDINGS: [&str; 7] = ["jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp"];
const COLOR_FOLDERS: [&str; 5] = ["color", "colour", "rgb", "left", "images"];

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|end| endings.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// Those in a folder, with 9 before 10; or the one that `path` is.
pub fn pictures_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata()?.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut paths = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !hidden && has_ending(path, &PICTURE_ENDINGS)
    });
    ensure!(!paths.is_empty(), "it holds no picture that ends in {}", PICTURE_ENDINGS.join(", "));
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    Ok(paths)
}

pub struct Folder {
    colors: Vec<PathBuf>,
    /// One for each colour picture.
    partners: Option<(Role, Vec<PathBuf>)>,
    calibration: Option<Calibration>,
    depth_unit_m: f64,
    next: usize,
    frame_id: String,
    rate_hz: f64,
}

impl Folder {
    pub fn open(path: &Path, params: &Params) -> Result<Self> {
        let entries: Vec<PathBuf> =
            path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let inner = |name: &str| {
            entries
                .iter()
                .find(|entry| entry.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)))
        };
        let colors =
            pictures_in(COLOR_FOLDERS.into_iter().find_map(inner).map_or(path, PathBuf::as_path))?;
        let partner = [(Role::Depth, "depth"), (Role::Right, "right")]
            .into_iter()
            .find_map(|(role, name)| Some((role, inner(name)?)));
        let partners =
            partner.filter(|_| params.reference.length_mm.is_none()).map(|(role, folder)| {
                let pictures = pictures_in(folder).context(role)?;
                ensure!(
                    pictures.len() == colors.len(),
                    "it has {} colour pictures but {} in {role}/; give one of each for every frame",
                    colors.len(),
                    pictures.len()
                );
                Ok((role, pictures))
            });
        let own = inner("camera.json").map(|file| Calibration::read(file)).transpose()?;
        let given = Calibration::of(&params.camera)?;
        Ok(Self {
            depth_unit_m: own
                .as_ref()
                .or(given.as_ref())
                .map_or(MILLIMETRE_M, |file| file.depth_unit_m),
            partners: partners.transpose()?,
            colors,
            calibration: given.or(own),
            next: 0,
            frame_id: params.frames.camera.clone(),
            rate_hz: params.camera.rate_hz,
        })
    }
}

impl Camera for Folder {
    fn shoot(&mut self) -> Result<Option<Shot>> {
        let index = self.next;
        let Some(path) = self.colors.get(index) else { return Ok(None) };
        self.next += 1;
        let stamp = FILE_START.plus_seconds(index as f64 / self.rate_hz);
        let header = || Stamped { stamp, frame_id: self.frame_id.clone(), value: () };
        let color = |file: &[u8]| Ok(decode_color(file, ColorEncoding::Bgr8)?);
        let image = read(path, color)?;
        let eyes = self.calibration.as_ref().map(|file| file.eyes(image.size_px())).transpose()?;
        let mut shot = Shot::of_color(Some(stamp), &self.frame_id, image);
        if let Some((info, _)) = eyes {
            shot.messages
                .insert(0, Message::Info(Role::CameraInfo, header().map(|()| info).into()));
        }
        match &self.partners {
            Some((Role::Depth, paths)) => {
                let depth = read(&paths[index], |file| decode_depth(file, self.depth_unit_m))?;
                shot.messages.push(Message::Depth(header().map(|()| depth)));
            }
            Some((_, paths)) => {
                let right = read(&paths[index], color)?;
                shot.messages.push(Message::Right(header().map(|()| right)));
            }
            None => {}
        }
        Ok(Some(shot))
    }

    fn frame_count(&self) -> Option<u64> {
        Some(self.colors.len() as u64)
    }
}

fn read<T>(path: &Path, decode: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    crate::settings::read_picture_file(path)
        .and_then(|file| decode(&file))
        .with_context(|| path.display().to_string())
}
