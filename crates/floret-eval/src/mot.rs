//! HOTA, CLEAR and identity metrics on boxes, as MOTChallenge defines them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Add;

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

/// HOTA is averaged over overlaps of 0.05, 0.10 and so on to 0.95.
const LEVELS: usize = 19;
/// The overlap at which MOTA and IDF1 call two boxes a match.
const MATCH_OVERLAP: f64 = 0.5;
/// Assignment costs the cube of this, and a crowd scene has a few hundred.
const MOST_BOXES_IN_A_FRAME: usize = 1000;
const MOST_OVERLAPS_IN_A_FRAME: usize = 50_000;
/// Of either file, that overlaps link into one group. Matching them takes their square in memory.
const MOST_RIVAL_IDS: usize = 5000;
/// MOTChallenge has ten.
const MOST_CELLS: usize = 100;

/// Each frame's ids, with their boxes as left, top, width and height.
#[derive(Debug, Default, PartialEq)]
pub struct Tracks(BTreeMap<i64, Vec<(i64, [f64; 4])>>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TracksError {
    #[error("line {0} does not start with six numbers: frame, id, left, top, width, height")]
    Line(usize),
    #[error("line {0} gives an id a second box in one frame; an id may have only one")]
    Repeated(usize),
    #[error(
        "line {0} makes more than {MOST_BOXES_IN_A_FRAME} boxes in one frame; check the frame column"
    )]
    Crowded(usize),
    #[error("line {0} has a box of a thousand million or more; give it in pixels")]
    Far(usize),
    #[error(
        "frame {0} has over {MOST_OVERLAPS_IN_A_FRAME} pairs of boxes that overlap; check the box columns"
    )]
    Heaped(i64),
    #[error(
        "over {MOST_RIVAL_IDS} ids compete for the same tracks; score the run in shorter parts"
    )]
    Tangled,
}

impl Tracks {
    /// MOTChallenge text. Every row counts, whatever its later columns say.
    pub fn parse(text: &str) -> Result<Self, TracksError> {
        let mut tracks = Self::default();
        for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            // Where semicolons or tabs part the cells, a comma is a decimal mark.
            let line =
                if line.contains([';', '\t']) { line.replace(',', ".") } else { line.into() };
            let marks = [',', ';', '\t', '|'];
            let cells: Vec<&str> = match line.contains(marks) {
                true => line
                    .split(marks)
                    .take(MOST_CELLS)
                    .map(|cell| cell.trim().trim_matches('"'))
                    .collect(),
                false => line.split_whitespace().take(MOST_CELLS).collect(),
            };
            let numbers: Vec<Option<f64>> = cells
                .iter()
                .take(6)
                .map(|cell| cell.parse().ok().filter(|n: &f64| n.is_finite()))
                .collect();
            let is_title = tracks.0.is_empty() && numbers.first() == Some(&None);
            match numbers[..] {
                [Some(frame), Some(id), Some(left), Some(top), Some(width), Some(height)] => {
                    if [left, top, width, height].iter().any(|px| px.abs() >= 1e9) {
                        return Err(TracksError::Far(number));
                    }
                    let boxes = tracks.0.entry(frame as i64).or_default();
                    if boxes.iter().any(|(known, _)| *known == id as i64) {
                        return Err(TracksError::Repeated(number));
                    }
                    if boxes.len() == MOST_BOXES_IN_A_FRAME {
                        return Err(TracksError::Crowded(number));
                    }
                    boxes.push((id as i64, [left, top, width, height]));
                }
                _ if cells.concat().is_empty() || is_title => {}
                _ => return Err(TracksError::Line(number)),
            }
        }
        Ok(tracks)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many boxes each id has.
    fn lengths(&self) -> HashMap<i64, f64> {
        let mut lengths = HashMap::new();
        self.0.values().flatten().for_each(|(id, _)| *lengths.entry(*id).or_default() += 1.0);
        lengths
    }
}

/// Sums that add across sequences.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    true_boxes: f64,
    reported_boxes: f64,
    /// At each level: the matches, their summed association scores, and their summed overlaps.
    levels: [[f64; 3]; LEVELS],
    matches: f64,
    switches: usize,
    identity_matches: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Metrics {
    #[serde(rename = "HOTA")]
    pub hota: f64,
    #[serde(rename = "DetA")]
    pub detection: f64,
    #[serde(rename = "AssA")]
    pub association: f64,
    #[serde(rename = "LocA")]
    pub localisation: f64,
    #[serde(rename = "MOTA")]
    pub mota: f64,
    #[serde(rename = "IDF1")]
    pub idf1: f64,
    #[serde(rename = "IDSW")]
    pub switches: usize,
}

/// A true id, a reported id, and how far their boxes overlap in one frame.
type Overlap = ((i64, i64), f64);

impl Tally {
    pub fn new(truth: &Tracks, reported: &Tracks) -> Result<Self, TracksError> {
        let frames: Vec<Vec<Overlap>> = (truth.0.iter())
            .filter_map(|(frame, real)| Some((frame, real, reported.0.get(frame)?)))
            .map(|(frame, real, found)| {
                let pairs = real.iter().flat_map(|(a, ours)| {
                    found.iter().map(|(b, theirs)| ((*a, *b), overlap(ours, theirs)))
                });
                let overlaps = Vec::from_iter(pairs.filter(|(_, overlap)| *overlap > 0.0));
                let is_heaped = overlaps.len() > MOST_OVERLAPS_IN_A_FRAME;
                if is_heaped { Err(TracksError::Heaped(*frame)) } else { Ok(overlaps) }
            })
            .collect::<Result<_, _>>()?;
        let lengths = [truth.lengths(), reported.lengths()];
        let is_match = |(_, overlap): &&Overlap| *overlap >= MATCH_OVERLAP - f64::EPSILON;
        let mut tally = Self {
            true_boxes: lengths[0].values().sum(),
            reported_boxes: lengths[1].values().sum(),
            ..Self::default()
        };

        let (mut last_frame, mut ever, mut together) =
            (HashMap::new(), HashMap::new(), BTreeMap::new());
        for overlaps in &frames {
            // A match from the frame before stands for as long as it still overlaps enough.
            let loyalty = |(real, found): &(i64, i64)| {
                if last_frame.get(real) == Some(found) { 1000.0 } else { 0.0 }
            };
            let chosen = best_pairs(
                overlaps
                    .iter()
                    .filter(is_match)
                    .map(|(pair, overlap)| (*pair, overlap + loyalty(pair))),
            )?;
            tally.matches += chosen.len() as f64;
            tally.switches += chosen
                .iter()
                .filter(|(real, found)| ever.insert(*real, *found).is_some_and(|id| id != *found))
                .count();
            last_frame = chosen.into_iter().collect();
            overlaps
                .iter()
                .filter(is_match)
                .for_each(|(pair, _)| *together.entry(*pair).or_default() += 1.0);
        }
        tally.identity_matches =
            best_pairs(together.clone())?.iter().fold(0.0, |sum, pair| sum + together[pair]);
        Ok(Self { levels: hota_levels(&frames, &lengths)?, ..tally })
    }

    pub fn metrics(&self) -> Metrics {
        let boxes = self.true_boxes + self.reported_boxes;
        let mean = |of: &dyn Fn(&[f64; 3]) -> f64| {
            self.levels.iter().fold(0.0, |sum, level| sum + of(level)) / LEVELS as f64
        };
        let detection = |[matches, ..]: &[f64; 3]| matches / (boxes - matches).max(1.0);
        let association = |[matches, scores, _]: &[f64; 3]| scores / matches.max(1.0);
        Metrics {
            hota: mean(&|level| (detection(level) * association(level)).sqrt()),
            detection: mean(&detection),
            association: mean(&association),
            localisation: mean(&|[matches, _, overlaps]| {
                if *matches > 0.0 { overlaps / matches } else { 1.0 }
            }),
            mota: (2.0 * self.matches - self.reported_boxes - self.switches as f64)
                / self.true_boxes.max(1.0),
            idf1: 2.0 * self.identity_matches / boxes.max(1.0),
            switches: self.switches,
        }
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            true_boxes: self.true_boxes + other.true_boxes,
            reported_boxes: self.reported_boxes + other.reported_boxes,
            levels: std::array::from_fn(|level| {
                [0, 1, 2].map(|i| self.levels[level][i] + other.levels[level][i])
            }),
            matches: self.matches + other.matches,
            switches: self.switches + other.switches,
            identity_matches: self.identity_matches + other.identity_matches,
        }
    }
}

fn hota_levels(
    frames: &[Vec<Overlap>],
    lengths: &[HashMap<i64, f64>; 2],
) -> Result<[[f64; 3]; LEVELS], TracksError> {
    let jaccard = |(real, found): &(i64, i64), shared: f64| {
        shared / (lengths[0][real] + lengths[1][found] - shared)
    };
    // How well each pair of tracks goes together over the whole sequence steers each frame's matching.
    let mut affinity: HashMap<(i64, i64), f64> = HashMap::new();
    for overlaps in frames {
        let mut sums: [HashMap<i64, f64>; 2] = Default::default();
        for ((real, found), overlap) in overlaps {
            *sums[0].entry(*real).or_default() += overlap;
            *sums[1].entry(*found).or_default() += overlap;
        }
        for (pair, overlap) in overlaps {
            *affinity.entry(*pair).or_default() +=
                overlap / (sums[0][&pair.0] + sums[1][&pair.1] - overlap);
        }
    }
    let mut matched: Vec<Overlap> = Vec::new();
    for overlaps in frames {
        let chosen = best_pairs(
            overlaps.iter().map(|(pair, overlap)| (*pair, overlap * jaccard(pair, affinity[pair]))),
        )?;
        matched.extend(overlaps.iter().filter(|(pair, _)| chosen.contains(pair)));
    }
    Ok(std::array::from_fn(|level| {
        let passing = || {
            matched
                .iter()
                .filter(|(_, overlap)| *overlap >= 0.05 * (level + 1) as f64 - f64::EPSILON)
        };
        let mut counts: BTreeMap<(i64, i64), f64> = BTreeMap::new();
        passing().for_each(|(pair, _)| *counts.entry(*pair).or_default() += 1.0);
        let scores = counts.iter().map(|(pair, count)| count * jaccard(pair, *count)).sum();
        [counts.values().sum(), scores, passing().map(|(_, overlap)| overlap).sum()]
    }))
}

/// The pairs with the greatest total weight that use no id twice. Each group of ids that compete
/// is solved alone, so a long run costs no more than its parts.
fn best_pairs(
    weights: impl IntoIterator<Item = Overlap>,
) -> Result<BTreeSet<(i64, i64)>, TracksError> {
    let weights: BTreeMap<(i64, i64), f64> = weights.into_iter().collect();
    let links: Vec<Vec<(bool, i64)>> =
        weights.keys().map(|(real, found)| vec![(true, *real), (false, *found)]).collect();
    let mut chosen = BTreeSet::new();
    for group in pathfinding::undirected::connected_components::components(&links) {
        let [real, found] = [true, false].map(|side| {
            let mut ids: Vec<i64> =
                group.iter().filter(|(is_real, _)| *is_real == side).map(|(_, id)| *id).collect();
            ids.sort_unstable();
            ids
        });
        if real.len().max(found.len()) > MOST_RIVAL_IDS {
            return Err(TracksError::Tangled);
        }
        let pair = |row: usize, column: usize| found.get(column).map(|id| (real[row], *id));
        let matrix = Matrix::from_fn(real.len(), found.len().max(real.len()), |(row, column)| {
            pair(row, column)
                .and_then(|pair| weights.get(&pair))
                .map_or(0, |weight| (weight * 1e10) as i64)
        });
        let assigned = kuhn_munkres(&matrix).1.into_iter().enumerate();
        chosen.extend(
            assigned
                .filter_map(|(row, column)| pair(row, column))
                .filter(|pair| weights.contains_key(pair)),
        );
    }
    Ok(chosen)
}

fn overlap(a: &[f64; 4], b: &[f64; 4]) -> f64 {
    let shared = |axis: usize| {
        ((a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]) - a[axis].max(b[axis])).max(0.0)
    };
    shared(0) * shared(1) / (a[2] * a[3] + b[2] * b[3] - shared(0) * shared(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_track_that_changes_id_half_way_scores_as_on_paper() {
        let truth = Tracks::parse("1,1,0,0,9,9\n2,1,0,0,9,9\n3,1,0,0,9,9\n4,1,0,0,9,9").unwrap();
        let reported = Tracks::parse(
            "frame;id\r\n1;7;0;0;9,0;9\r\n2;7;0;0;9;9\r\n\r\n3;8;0;0;9;9\r\n4;8;0;0;9;9",
        )
        .unwrap();
        let metrics = Tally::new(&truth, &reported).unwrap().metrics();
        assert_eq!(
            (metrics.detection, metrics.association, metrics.mota, metrics.idf1, metrics.switches),
            (1.0, 0.5, 0.75, 0.5, 1)
        );
        assert!((metrics.hota - 0.5_f64.sqrt()).abs() < 1e-12);
    }

    #[test]
    fn a_bad_line_is_named() {
        assert_eq!(Tracks::parse("1,1,0,0,9,9\n2,1,0,,9,9,1"), Err(TracksError::Line(2)));
        assert_eq!(Tracks::parse("1,1,0,0,9,9\n1,1,5,5,9,9"), Err(TracksError::Repeated(2)));
        assert_eq!(Tracks::parse("1,1,0,0,1e300,1e300"), Err(TracksError::Far(1)));
    }
}
