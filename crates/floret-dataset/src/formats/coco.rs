//! COCO: one JSON file of images, categories and annotations.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use floret_core::detection::PixelBox;
use floret_eval::region::{Polygon, Region};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value as Tree, json};

use super::files::{Listed, Problems, Text, check_class_count, rounded};
use super::{run_lengths, write_file};
use crate::{Label, Picture, Set};

/// Entries are parsed one by one, so that each has a line.
#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    images: Vec<&'a RawValue>,
    #[serde(borrow)]
    annotations: Option<Vec<&'a RawValue>>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Category {
    id: Tree,
    name: String,
    #[serde(default)]
    supercategory: Tree,
}

#[derive(Deserialize)]
struct Image {
    id: Tree,
    file_name: String,
    width: Option<f64>,
    height: Option<f64>,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Tree,
    category_id: Tree,
    bbox: Option<Vec<f64>>,
    segmentation: Option<Segmentation>,
    #[serde(default)]
    iscrowd: Tree,
    score: Option<f32>,
    track_id: Option<u64>,
    /// Where CVAT puts the track.
    #[serde(default)]
    attributes: Tree,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a segmentation must be a list of polygons, or run lengths")]
enum Segmentation {
    Polygons(Vec<Vec<f64>>),
    Lengths { counts: Vec<u32> },
    Packed { counts: String },
}

pub fn read(path: &Path, problems: &mut Problems) -> Result<Set> {
    let text = Text::read(path)?;
    let file: File = serde_json::from_str(&text.text).map_err(|error| {
        anyhow!(
            "{}:{}: it is not a COCO file: {error}; mend it, or export it again",
            path.display(),
            error.line()
        )
    })?;
    check_class_count(file.categories.len())?;
    let mut set = Set::default();
    let classes: HashMap<String, usize> =
        file.categories.iter().map(|one| (key(&one.id), set.class(&one.name))).collect();
    let (mut index_of, mut listed) = (HashMap::new(), Vec::new());
    for raw in &file.images {
        let place = text.place_of(raw.get());
        let Some(image) = problems.check(&place, parse::<Image>(raw)) else { continue };
        let is_new = index_of.insert(key(&image.id), listed.len()).is_none();
        ensure!(is_new, "{place}: two images have the id {}; renumber one", image.id);
        let size_px = image.width.zip(image.height).map(|(x, y)| [x as u32, y as u32]);
        listed.push(Listed { name: image.file_name, size_px, place });
    }
    let mut pictures = problems.open_listed(path, &listed)?;
    let mut spoilt = Vec::<usize>::new();
    for (raw, number) in file.annotations.iter().flatten().zip(1..) {
        let place = text.place_of(raw.get());
        let mut add = || {
            let entry: Annotation = parse(raw)?;
            let index = index_of.get(&key(&entry.image_id));
            let index = index.with_context(|| format!("no image has the id {}", entry.image_id))?;
            let class = classes.get(&key(&entry.category_id));
            let class =
                class.with_context(|| format!("no category has the id {}", entry.category_id))?;
            if let Some(picture) = &mut pictures[*index] {
                let label = entry.label(*class, picture.size_px)?;
                picture.labels.push(Label { place: Some(place.clone()), ..label });
            }
            anyhow::Ok(())
        };
        // The whole file may be one line.
        if problems.check(format_args!("{place}: annotation {number}"), add()).is_none() {
            let entry: Tree = parse(raw).with_context(|| {
                format!("{place}: annotation {number} cannot be read; export it again")
            })?;
            spoilt.extend(index_of.get(&key(&entry["image_id"])));
        }
    }
    spoilt.into_iter().for_each(|index| pictures[index] = None);
    let is_labelled = file.annotations.is_some();
    set.pictures = pictures.into_iter().flatten().map(|p| Picture { is_labelled, ..p }).collect();
    drop_empty_parents(&mut set, &file.categories);
    Ok(set)
}

/// Roboflow adds a category that only groups the others, and is often named after the crop.
fn drop_empty_parents(set: &mut Set, categories: &[Category]) {
    let parent = |one: &Category| {
        let parent = set.find_class(one.supercategory.as_str()?);
        parent.filter(|_| parent != set.find_class(&one.name))
    };
    let (parents, in_use): (HashSet<usize>, _) =
        (categories.iter().filter_map(parent).collect(), set.classes_in_use());
    let kept = set.classes.iter().enumerate();
    let kept = kept.filter(|(class, _)| in_use.contains(class) || !parents.contains(class));
    set.keep_classes(&kept.map(|(_, name)| (name.clone(), name.clone())).collect::<Vec<_>>());
}

/// Some tools quote an id in one place and not in another.
fn key(id: &Tree) -> String {
    id.as_str().map(String::from).or(id.as_f64().map(|id| id.to_string())).unwrap_or_default()
}

fn parse<T: DeserializeOwned>(raw: &RawValue) -> Result<T> {
    // Through a tree, since the parser would count lines from the start of the entry.
    Ok(serde_json::from_value(serde_json::from_str(raw.get())?)?)
}

impl Annotation {
    fn label(self, class: usize, size_px: [u32; 2]) -> Result<Label> {
        let traced = |lengths: &[u32]| {
            let sum: u64 = lengths.iter().copied().map(u64::from).sum();
            let area = u64::from(size_px[0] * size_px[1]);
            ensure!(
                sum == area,
                "its mask has {sum} pixels but its picture {area}; export it again"
            );
            Ok(vec![Region::from_run_lengths(lengths, size_px[1]).outline()])
        };
        let mut outlines: Vec<Polygon> = match &self.segmentation {
            None => Vec::new(),
            Some(Segmentation::Lengths { counts }) => traced(counts)?,
            Some(Segmentation::Packed { counts }) => traced(&run_lengths::unpack(counts)?)?,
            Some(Segmentation::Polygons(parts)) => {
                ensure!(
                    parts.iter().all(|part| part.len() % 2 == 0),
                    "a polygon has an x with no y"
                );
                parts.iter().map(|part| part.as_chunks().0.to_vec()).collect()
            }
        };
        outlines.retain(|outline| !outline.is_empty());
        let mut label = Label::outlined(class, outlines);
        match self.bbox.as_deref() {
            Some(&[x, y, w, h]) => label.bounds = [x, y, x + w, y + h].map(|px| px as f32).into(),
            None | Some([]) if !label.outlines.is_empty() => {}
            _ => bail!("its bbox must be x, y, width and height"),
        }
        label.is_crowd = key(&self.iscrowd) == "1" || self.iscrowd == true;
        label.track = self.track_id.or(self.attributes["track_id"].as_u64());
        label.track = label.track.or_else(|| key(&self.attributes["track_id"]).parse().ok());
        ensure!(
            self.score.is_none_or(f32::is_finite),
            "its score is too large; give it from 0 to 1"
        );
        label.score = self.score;
        label.checked(size_px)
    }
}

/// Ids count from 1, in the set's order.
pub fn write(set: &Set, path: &Path) -> Result<()> {
    let categories = set.classes.iter().zip(1..).map(|(name, id)| json!({"id": id, "name": name}));
    let (mut images, mut annotations) = (Vec::new(), Vec::new());
    for (picture, id) in set.pictures.iter().zip(1..) {
        let [width, height] = picture.size_px;
        images.push(
            json!({"id": id, "file_name": picture.name, "width": width, "height": height})
                .to_string(),
        );
        for label in &picture.labels {
            let flat =
                |outline: &Polygon| outline.iter().flatten().map(|px| rounded(*px)).collect();
            let area = label.mask(picture.size_px).map(|mask| mask.area() as f32);
            let mut entry = json!({
                "id": annotations.len() + 1,
                "image_id": id,
                "category_id": label.class + 1,
                "bbox": bbox(label.bounds),
                "area": rounded(area.unwrap_or(label.bounds.area())),
                "iscrowd": u8::from(label.is_crowd),
                "segmentation": label.outlines.iter().map(flat).collect::<Vec<Vec<f64>>>(),
            });
            if let Some(track) = label.track {
                entry["attributes"] = json!({"track_id": track});
            }
            if let Some(score) = label.score {
                entry["score"] = rounded(score).into();
            }
            annotations.push(entry.to_string());
        }
    }
    // An entry a line, so that a line number finds it.
    let categories = Tree::from_iter(categories);
    let (images, annotations) = (images.join(",\n"), annotations.join(",\n"));
    write_file(
        path,
        format!(
            "{{\"info\": {{}}, \"licenses\": [],\n\"categories\": {categories},\n\
             \"images\": [\n{images}\n],\n\"annotations\": [\n{annotations}\n]}}\n"
        ),
    )
}

pub fn bbox(bounds: PixelBox) -> [f64; 4] {
    [bounds.x0, bounds.y0, bounds.width(), bounds.height()].map(rounded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(fields: &str) -> Result<Label> {
        let entry =
            format!(r#"{{"image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5], {fields}}}"#);
        serde_json::from_str::<Annotation>(&entry)?.label(0, [9, 9])
    }

    #[test]
    fn a_crowd_and_a_track_are_kept_however_their_numbers_are_written() {
        for one in ["1", "1.0", r#""1""#] {
            let read = label(&format!(r#""iscrowd": {one}, "attributes": {{"track_id": {one}}}"#))
                .unwrap();
            assert_eq!((read.is_crowd, read.track), (true, Some(1)), "{one}");
        }
    }

    #[test]
    fn a_score_too_large_to_hold_is_refused() {
        assert!(label(r#""score": 0.5"#).is_ok() && label(r#""score": 1e39"#).is_err());
    }
}
