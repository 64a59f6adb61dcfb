//! Sets of labelled pictures.

use std::path::PathBuf;
use std::sync::Once;

use anyhow::{Result, ensure};
use floret_core::image::{ColorEncoding, ColorImage};
use floret_dataset::{Selection, formats};

use crate::{assert_finite, scratch};

pub fn coco_cvat(data: &[u8]) -> Result<()> {
    let name = if data.starts_with(b"<") { "set/annotations.xml" } else { "set/annotations.json" };
    read(scratch::file(name, data), data)
}

/// A label file, then a zero byte, then a `data.yaml`.
pub fn yolo(data: &[u8]) -> Result<()> {
    let mut parts = data.splitn(2, |byte| *byte == 0);
    let [labels, index] = [parts.next(), parts.next()].map(Option::unwrap_or_default);
    // The index names folders, and must not lead out of the set.
    let stays = |pair: &[u8]| match pair {
        [before, b'/'] => before.is_ascii_alphanumeric(),
        _ => pair != b".." && pair[0] != b'\\',
    };
    ensure!(index.windows(2).all(stays) && !index.starts_with(b"/"), "it may lead elsewhere");
    scratch::file("set/labels/frame_000000.txt", labels);
    let index = scratch::file("set/data.yaml", index);
    drop(read(index, data));
    read("set".into(), data)
}

fn read(path: PathBuf, data: &[u8]) -> Result<()> {
    static PICTURES: Once = Once::new();
    PICTURES.call_once(|| {
        let image = ColorImage::packed([8, 6], ColorEncoding::Rgb8, vec![0; 8 * 6 * 3]);
        let file = floret_vision::encode_color(&image.expect("it fits"), "bmp").expect("a BMP");
        for frame in 0..3 {
            scratch::file(&format!("set/images/frame_{frame:06}.bmp"), &file);
        }
    });
    let selection = Selection { skips_bad: data.len().is_multiple_of(2), ..Default::default() };
    for set in formats::read(&[path], &selection)? {
        for picture in &set.pictures {
            for label in &picture.labels {
                assert!(label.class < set.classes.len());
                assert_finite(<[f32; 4]>::from(label.bounds).into_iter().chain(label.score));
                assert_finite(label.outlines.concat().concat());
                label.mask(picture.size_px);
            }
        }
    }
    Ok(())
}
