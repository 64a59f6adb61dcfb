//! `tracks.txt`: each identified detection, in MOTChallenge's form.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use floret_core::detection::PixelBox;
use floret_core::time::Timestamp;
use floret_core::tracking::View;

/// A head gets its id within this many frames of its first sighting.
pub(crate) const REMEMBERED_FRAMES: usize = 256;

pub struct TracksFile {
    file: BufWriter<File>,
    frames: usize,
    /// The latest frames' boxes and the ids given so far, newest first.
    recent: VecDeque<(Timestamp, Vec<PixelBox>, Vec<u64>)>,
}

impl TracksFile {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: BufWriter::new(File::create(path)?), frames: 0, recent: VecDeque::new() })
    }

    pub fn add_frame(&mut self, stamp: Timestamp, boxes: Vec<PixelBox>) {
        self.frames += 1;
        self.recent.truncate(REMEMBERED_FRAMES);
        self.recent.push_front((stamp, boxes, Vec::new()));
    }

    pub fn identify(&mut self, (stamp, index): View, id: u64) -> Result<()> {
        if let Some(age) = self.recent.iter().position(|(known, ..)| *known == stamp)
            && let (_, boxes, ids) = &mut self.recent[age]
            // The form allows an id one box in a frame, though a leaf may split a head in two.
            && let Some(bounds) = boxes.get(index).filter(|_| !ids.contains(&id))
        {
            ids.push(id);
            let (frame, width, height) = (self.frames - age, bounds.width(), bounds.height());
            writeln!(
                self.file,
                "{frame},{id},{:.1},{:.1},{width:.1},{height:.1},1,-1,-1,-1",
                bounds.x0, bounds.y0
            )?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.file.flush()?)
    }
}
