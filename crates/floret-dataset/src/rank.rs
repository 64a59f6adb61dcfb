//! Orders pictures by how well a model already does on them.

use std::path::Path;

use anyhow::Result;
use floret_eval::detection::average_precision;
use floret_report::as_text;

use crate::Set;
use crate::evaluation::Trial;
use crate::finder::Finder;

/// The hardest `keep` of the set. `table` gets every picture's score, hardest first.
pub fn hardest(set: &Set, finder: &Finder, keep: f64, table: &Path) -> Result<Set> {
    let by_name = set.classes_in_use().len() > 1;
    let ids: Vec<usize> = (0..set.classes.len()).map(|id| if by_name { id } else { 0 }).collect();
    let trial = Trial::run(set, finder, &ids, false)?;
    let score = |index: usize| {
        let scores = trial.found[index].iter().map(|(_, score)| f64::from(*score));
        if !set.pictures[index].is_labelled {
            // With nothing to check it against, the model's own doubt stands in.
            return scores.map(|score| (2.0 * score - 1.0).abs()).fold(1.0, f64::min);
        }
        let ap = average_precision(&trial.matched[index..=index], None);
        ap.map_or_else(|| 1.0 - scores.fold(0.0, f64::max), |[_, ap50_95]| ap50_95)
    };
    let mut ranked: Vec<(usize, f64)> = (0..set.pictures.len()).map(|i| (i, score(i))).collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    // Held-out pictures stay whole, or the test would be harder than the field.
    let is_held_out = |index: usize| set.pictures[index].is_held_out();
    let candidates = ranked.iter().filter(|(index, _)| !is_held_out(*index)).count();
    let mut wanted = ((keep * candidates as f64).round() as usize).max(1);

    let (mut writer, mut kept) = (csv::Writer::from_path(table)?, Vec::new());
    writer.write_record(["picture", "score", "labels", "kept"])?;
    for (index, score) in ranked {
        let (picture, is_kept) = (&set.pictures[index], is_held_out(index) || wanted > 0);
        wanted -= usize::from(is_kept && !is_held_out(index));
        writer.serialize((
            as_text(&picture.name),
            format!("{score:.4}"),
            picture.labels.len(),
            is_kept,
        ))?;
        kept.extend(is_kept.then(|| picture.clone()));
    }
    writer.flush()?;
    let mut kept = set.with(kept);
    kept.sort();
    Ok(kept)
}
