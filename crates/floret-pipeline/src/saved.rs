//! Detections from a file, in place of a network.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use floret_core::detection::{Detection, is_head_class};
use floret_core::time::Timestamp;
use floret_detect::MAX_DETECTIONS;
use serde::{Deserialize, Serialize};

/// Three times what the most detections take, each with a mask of a whole 640 px input.
const LONGEST_LINE_BYTES: u64 = 32 << 20;
const MOST_CLASSES: usize = 10_000;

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
            let length =
                read_line(&mut file, &mut text).with_context(|| format!("line {number}"))?;
            if length == 0 {
                break;
            }
            if !text.trim().is_empty() {
                let line = parse(&text).with_context(|| format!("line {number}"))?;
                for Detection { class, bounds, .. } in line.detections {
                    classes.insert(class);
                    farthest_px = Some(bounds.x1.max(farthest_px.unwrap_or(0.0)));
                }
                ensure!(
                    classes.len() <= MOST_CLASSES,
                    "it has over {MOST_CLASSES} classes; check what `class` holds"
                );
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
        read_line(&mut self.file, &mut text)?;
        let mut detections = parse(&text)?.detections;
        detections.retain(|detection| is_head_class(&detection.class, &self.classes));
        Ok(detections)
    }
}

fn read_line(file: &mut BufReader<File>, text: &mut String) -> Result<usize> {
    text.clear();
    let length = file.take(LONGEST_LINE_BYTES + 1).read_line(text)?;
    ensure!(
        length as u64 <= LONGEST_LINE_BYTES,
        "it is over {} MiB; give each frame a line of its own",
        LONGEST_LINE_BYTES >> 20
    );
    Ok(length)
}

fn parse(text: &str) -> Result<DetectionsLine> {
    let line: DetectionsLine = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context(r#"expected {"stamp_ns": N, "detections": [{"box": [x0, y0, x1, y1], "score": S, "class": C}]}"#)?;
    ensure!(
        line.detections.len() <= MAX_DETECTIONS,
        "a frame may have at most {MAX_DETECTIONS} detections; keep the best"
    );
    for Detection { bounds, score, mask, .. } in &line.detections {
        let boxes = mask.iter().map(|mask| mask.bounds).chain([*bounds]);
        ensure!(
            boxes.flat_map(<[f32; 4]>::from).chain([*score]).all(|number| number.abs() < 1e6),
            "a box or a score is a million or more; give pixels, and scores from 0 to 1"
        );
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_too_large_to_hold_is_refused() {
        let line = |x1| {
            format!(
                r#"{{"stamp_ns": 1, "detections": [{{"box": [0, 0, {x1}, 9], "score": 1, "class": 0}}]}}"#
            )
        };
        assert!(parse(&line("9")).is_ok() && parse(&line("1e39")).is_err());
    }
}
