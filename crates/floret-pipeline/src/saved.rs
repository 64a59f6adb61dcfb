//! Detections from a file, in place of a network.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::detection::{Detection, is_head_class};
use floret_core::time::Timestamp;
use floret_detect::MAX_DETECTIONS;
use serde::{Deserialize, Serialize};

/// A line of `detections.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct DetectionsLine {
    pub stamp_ns: Timestamp,
    pub detections: Vec<Detection>,
}

/// Holds only where each line starts, so that a long recording's masks stay on disk.
pub struct Saved {
    pub path: PathBuf,
    file: BufReader<File>,
    offsets: HashMap<i64, u64>,
    classes: Vec<String>,
    found: usize,
    missed: usize,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let (mut offsets, mut offset, mut text) = (HashMap::new(), 0, String::new());
        let (mut classes, mut farthest_px) = (BTreeSet::new(), None);
        for number in 1.. {
            text.clear();
            let length = file.read_line(&mut text).with_context(|| format!("line {number}"))?;
            if length == 0 {
                break;
            }
            if !text.trim().is_empty() {
                let line = parse(&text).with_context(|| format!("line {number}"))?;
                for Detection { class, bounds, .. } in line.detections {
                    classes.insert(class);
                    farthest_px = Some(bounds.x1.max(farthest_px.unwrap_or(0.0)));
                }
                let earlier = offsets.insert(line.stamp_ns.nanos(), offset);
                ensure!(
                    earlier.is_none(),
                    "line {number} repeats a stamp_ns; give each frame one line"
                );
            }
            offset += length as u64;
        }
        ensure!(
            farthest_px.is_none_or(|px| px > 2.0),
            "its boxes are fractions of the image; give them in pixels"
        );
        Ok(Self {
            path: path.into(),
            file,
            offsets,
            classes: classes.into_iter().collect(),
            found: 0,
            missed: 0,
        })
    }

    /// Detections that fit none of the frames would otherwise pass for an empty row.
    pub fn check_finished(&self) -> Result<()> {
        ensure!(
            self.found > 0 || self.missed == 0,
            "no stamp_ns in the detections file matches a frame; it must be the colour image's \
             header stamp in nanoseconds, from this recording"
        );
        if self.missed > 0 {
            tracing::warn!(
                "{} frames have no line in the detections file, and count as empty",
                self.missed
            );
        }
        Ok(())
    }

    pub fn at(&mut self, stamp: Timestamp) -> Result<Vec<Detection>> {
        let Some(offset) = self.offsets.get(&stamp.nanos()) else {
            self.missed += 1;
            return Ok(Vec::new());
        };
        self.found += 1;
        let mut text = String::new();
        self.file.seek(SeekFrom::Start(*offset))?;
        self.file.read_line(&mut text)?;
        let mut detections = parse(&text)?.detections;
        detections.retain(|detection| is_head_class(&detection.class, &self.classes));
        Ok(detections)
    }
}

fn parse(text: &str) -> Result<DetectionsLine> {
    let line: DetectionsLine = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context(r#"expected {"stamp_ns": N, "detections": [{"box": [x0, y0, x1, y1], "score": S, "class": C}]}"#)?;
    ensure!(
        line.detections.len() <= MAX_DETECTIONS,
        "a frame may have at most {MAX_DETECTIONS} detections"
    );
    Ok(line)
}
