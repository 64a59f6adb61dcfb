//! Finds pictures in different subsets that show the same thing.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use floret_report::as_text;
use nalgebra::Vector2;
use rayon::prelude::*;

use crate::likeness::{Fingerprint, Look};
use crate::{Picture, Set};

/// Frames whose views are nearer than this many pictures apart overlap beyond doubt.
pub const SURE_REACH: f32 = 0.85;
/// Frames that one thread compares in turn.
const BATCH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Cause {
    /// One is a copy of the other, or they are cut from one file.
    #[strum(to_string = "same_picture")]
    Picture,
    /// They have a track in common.
    #[strum(to_string = "same_head")]
    Head,
    /// They are of one run, and overlap.
    #[strum(to_string = "same_ground")]
    Ground,
}

/// For each picture that shows what a later subset does, one such picture and the cause. Both are
/// indices into the set's pictures.
pub struct Leaks(pub BTreeMap<usize, (usize, Cause)>);

/// Where a frame's view lies, in picture widths and heights from the start of its chain of frames.
#[derive(Clone, Copy)]
struct Spot {
    chain: usize,
    place: Vector2<f32>,
}

impl Leaks {
    /// Frames within `reach` pictures of each other share ground.
    pub fn find(set: &Set, reach: f32) -> Result<Self> {
        let pictures = &set.pictures;
        let prints = set.map_images(|_, image| Fingerprint::of(image))?;
        let (mut spots, mut runs) = (Vec::new(), Vec::new());
        for run in pictures.chunk_by(|a, b| a.run == b.run) {
            runs.extend(run.iter().map(|_| spots.len()));
            spots.extend(spots_of(run)?);
        }
        let tracks =
            |picture: &Picture| picture.labels.iter().filter_map(|one| one.track).collect();
        let tracks: Vec<HashSet<u64>> = pictures.iter().map(tracks).collect();
        let origins: Vec<&str> = pictures.iter().map(Picture::origin).collect();
        let cause = |a: usize, b: usize| {
            if origins[a] == origins[b] || prints[a].is_copy_of(prints[b]) {
                return Some(Cause::Picture);
            }
            if runs[a] != runs[b] {
                return None;
            }
            if !tracks[a].is_disjoint(&tracks[b]) {
                return Some(Cause::Head);
            }
            let is_near = (spots[a].place - spots[b].place).amax() < reach;
            (spots[a].chain == spots[b].chain && is_near).then_some(Cause::Ground)
        };
        let subsets: Vec<_> = pictures.iter().map(|picture| picture.subset).collect();
        let leak = |a: usize| {
            let later =
                (0..subsets.len()).filter(|b| subsets[a].is_some() && subsets[*b] > subsets[a]);
            let leaks = later.filter_map(|b| Some((b, cause(a, b)?)));
            Some((a, leaks.min_by_key(|(b, _)| a.abs_diff(*b))?))
        };
        Ok(Self((0..pictures.len()).into_par_iter().filter_map(leak).collect()))
    }

    pub fn write(&self, set: &Set, path: &Path) -> Result<()> {
        let mut writer = csv::Writer::from_path(path)?;
        writer.write_record(["cause", "subset", "picture", "other_subset", "other_picture"])?;
        for (index, (other, cause)) in &self.0 {
            let cells = [index, other].into_iter().flat_map(|index| {
                let Picture { subset, name, .. } = &set.pictures[*index];
                [subset.map(|subset| subset.to_string()).unwrap_or_default(), as_text(name)]
            });
            writer.write_record([cause.to_string()].into_iter().chain(cells))?;
        }
        Ok(writer.flush()?)
    }
}

/// Adds up the shifts between neighbours, which finds ground that is passed again in reverse too.
fn spots_of(run: &[Picture]) -> Result<Vec<Spot>> {
    let mut spots: Vec<_> =
        (0..run.len()).map(|chain| Spot { chain, place: Vector2::zeros() }).collect();
    if !is_shared(run) {
        return Ok(spots);
    }
    let batch = |first: usize| -> Result<Vec<Option<Vector2<f32>>>> {
        let looks = run[first..].iter().take(BATCH + 1).map(|picture| Look::of(&picture.load()?));
        let step = |pair: &[Look]| {
            let whole = pair[0].whole;
            let shift_px = pair[0].shift_px(&pair[1])?;
            Ok(shift_px
                .map(|[x_px, y_px]| Vector2::new(x_px / whole.width(), y_px / whole.height())))
        };
        looks.collect::<Result<Vec<_>>>()?.windows(2).map(step).collect()
    };
    let steps = (0..run.len()).into_par_iter().step_by(BATCH).map(batch);
    let mut per_frame = None;
    for (step, index) in steps.collect::<Result<Vec<_>>>()?.into_iter().flatten().zip(1..) {
        let numbers = run[index].frame.zip(run[index - 1].frame);
        let frames = numbers.map(|(now, before)| (now - before) as f32);
        let frames = frames.filter(|frames| *frames > 0.0).unwrap_or(1.0);
        // Across one gap or blurred frame, the speed is taken to hold.
        if let Some(step) = step.or(per_frame.map(|per_frame| per_frame * frames)) {
            spots[index] = Spot { place: spots[index - 1].place + step, ..spots[index - 1] };
        }
        per_frame = step.map(|step| step / frames);
    }
    Ok(spots)
}

fn is_shared(run: &[Picture]) -> bool {
    run.iter().any(|picture| picture.subset != run[0].subset)
}

/// How many runs have pictures in more than one subset.
pub fn shared_runs(set: &Set) -> usize {
    set.pictures.chunk_by(|a, b| a.run == b.run).filter(|run| is_shared(run)).count()
}
