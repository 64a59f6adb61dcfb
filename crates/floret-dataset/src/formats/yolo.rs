//! YOLO: a text file for each picture, with a line for each box or outline, and a `data.yaml`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use floret_eval::region::joined;
use floret_pipeline::settings::read_text;
use floret_pipeline::yaml;
use rayon::prelude::*;
use serde_json::Value as Tree;

use super::files::{
    self, MOST_CLASSES, PICTURE_ENDINGS, Problems, Text, has_ending, number, subset_of,
};
use super::write_file;
use crate::label::corners_of;
use crate::set::DEFAULT_CLASS;
use crate::{Label, Picture, Set, Subset};

/// Labels may overhang by this share of the picture, as rounding makes them.
const OVERHANG: f64 = 0.05;
const NAME_FILES: [&str; 6] =
    ["data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names", "labels/classes.txt"];

/// The pictures among `files`, which are all those below `root`.
pub fn read(root: &Path, files: &[PathBuf], problems: &mut Problems) -> Result<Set> {
    let mut pictures: Vec<_> = files.iter().filter(|f| has_ending(f, &PICTURE_ENDINGS)).collect();
    let is_filed = |file: &&PathBuf| images_folder(file).is_some_and(|at| at.starts_with(root));
    if pictures.iter().any(is_filed) {
        pictures.retain(is_filed);
    }
    let names = find_names(root, files)?;
    warn_of_strays(&pictures, files);
    let listed = pictures.into_iter().map(|file| {
        let below = file.strip_prefix(root).unwrap_or(file);
        Entry { file: file.clone(), below: below.to_owned(), subset: subset_of(below) }
    });
    let mut listed: Vec<Entry> = listed.collect();
    let index = NAME_FILES.iter().map(|name| root.join(name)).find(|file| file.is_file());
    if let Some(index) = index.filter(|file| has_ending(file, &["yaml", "yml"]))
        && listed.iter().all(|entry| entry.subset == listed[0].subset)
    {
        match split_as_indexed(&listed, &index) {
            Ok(split) => listed = split,
            Err(error) => tracing::warn!("the split in {} is not used: {error:#}", index.display()),
        }
    }
    read_pictures(listed, names, problems)
}

#[derive(Clone)]
struct Entry {
    file: PathBuf,
    /// Its path within the set.
    below: PathBuf,
    subset: Option<Subset>,
}

/// A folder's pictures in the subsets that its `data.yaml` gives them. None is lost or added.
fn split_as_indexed(pictures: &[Entry], index: &Path) -> Result<Vec<Entry>> {
    let key = |file: &Path| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    let mut subsets = HashMap::<_, Vec<Subset>>::new();
    // In a copy of a set, `path` may still name the original.
    for entry in index_entries(index, |root| index.parent().is_some_and(|at| root.starts_with(at)))?
    {
        if let Some(subset) = entry.subset {
            subsets.entry(key(&entry.file)).or_default().push(subset);
        }
    }
    if subsets.values().flatten().collect::<HashSet<_>>().len() < 2 {
        return Ok(pictures.to_vec());
    }
    let (mut split, mut is_used) = (Vec::new(), false);
    for entry in pictures {
        match subsets.get(&key(&entry.file)) {
            None => split.push(entry.clone()),
            Some(own) => {
                is_used = true;
                split.extend(own.iter().map(|own| Entry { subset: Some(*own), ..entry.clone() }));
            }
        }
    }
    ensure!(is_used, "it lists none of this folder's pictures");
    Ok(split)
}

/// They may lie above a folder such as `images/val` or `val/images`, or in the sets below `root`.
fn find_names(root: &Path, files: &[PathBuf]) -> Result<Option<Vec<String>>> {
    let mut top = images_folder(root).and_then(Path::parent).unwrap_or(root);
    if top.file_name().is_some_and(|name| subset_of(name.as_ref()).is_some()) {
        top = top.parent().unwrap_or(top);
    }
    let above = root.ancestors().take_while(|folder| folder.starts_with(top));
    let mut candidates = above.flat_map(|folder| NAME_FILES.map(|name| folder.join(name)));
    if let Some(file) = candidates.find(|file| file.is_file()) {
        return read_names(&file);
    }
    let mut known = None;
    for file in files.iter().filter(|file| NAME_FILES.iter().any(|name| file.ends_with(name))) {
        let names = read_names(file)?;
        ensure!(
            known.is_none() || known == names,
            "{} names other classes than the sets beside it; give each set by itself",
            file.display()
        );
        known = names;
    }
    Ok(known)
}

/// The pictures that a `data.yaml` lists.
pub fn read_listed(index: &Path, problems: &mut Problems) -> Result<Set> {
    read_pictures(index_entries(index, |_| true)?, read_names(index)?, problems)
}

/// They are looked for beside the file, unless its `path` is a folder that `may_be_root`.
fn index_entries(index: &Path, may_be_root: impl Fn(&Path) -> bool) -> Result<Vec<Entry>> {
    let tree: Tree = yaml::parse(&read_text(index)?)?;
    let folder = index.parent().unwrap_or(index);
    let root = folder.join(tree["path"].as_str().unwrap_or_default()).canonicalize().ok();
    let root = root.filter(|root| root.is_dir() && may_be_root(root)).unwrap_or(folder.into());
    // CVAT writes its own names for them, such as Train and Validation.
    let mut sources = BTreeMap::<Subset, Vec<&str>>::new();
    for (key, value) in tree.as_object().into_iter().flatten() {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values.iter().filter_map(Tree::as_str).filter(|value| !value.is_empty()) {
            if let Ok(subset) = key.parse() {
                sources.entry(subset).or_default().push(value);
            }
        }
    }
    // A set that is not split gives its one folder twice.
    let paths =
        |subset| Vec::from_iter(sources.get(&subset).into_iter().flatten().map(|at| root.join(at)));
    let is_twice = paths(Subset::Train) == paths(Subset::Val);
    if is_twice {
        sources.remove(&Subset::Val);
    }
    let is_split = !is_twice || sources.contains_key(&Subset::Test);
    let mut listed = Vec::new();
    for (subset, entries) in sources {
        for entry in entries {
            // Roboflow writes ../train/images for train/images.
            let paths = [entry, entry.trim_start_matches("../")].map(|entry| root.join(entry));
            let path = paths.iter().find_map(|path| path.canonicalize().ok());
            let path =
                path.with_context(|| format!("its {subset} is {entry}, which does not exist"))?;
            let files = if path.is_file() { read_list(&path)? } else { files::walk(&path)? };
            for file in files.into_iter().filter(|file| has_ending(file, &PICTURE_ENDINGS)) {
                let below = file.strip_prefix(images_folder(&file).unwrap_or(&path));
                let below = below.unwrap_or(Path::new(file.file_name().unwrap_or_default())).into();
                listed.push(Entry { file, below, subset: is_split.then_some(subset) });
            }
        }
    }
    Ok(listed)
}

/// A text file with a picture's path on each line.
fn read_list(list: &Path) -> Result<Vec<PathBuf>> {
    let file = |line: &str| {
        let line = line.trim().replace('\\', "/");
        let stated = list.with_file_name(&line);
        // CVAT starts each with a folder that its export does not have.
        match line.strip_prefix("data/") {
            Some(rest) if !stated.exists() => list.with_file_name(rest),
            _ => stated,
        }
    };
    Ok(Text::read(list)?.text.lines().map(file).collect())
}

fn read_pictures(
    listed: Vec<Entry>,
    names: Option<Vec<String>>,
    problems: &mut Problems,
) -> Result<Set> {
    let named = listed.iter().map(|Entry { file, below, .. }| {
        (files::name_below_images(&below.components().collect::<Vec<_>>()), file.clone())
    });
    let mut set = Set::default();
    for (picture, entry) in problems.open_pictures(named.collect()).into_iter().zip(&listed) {
        let Some(mut picture) = picture else { continue };
        let text = label_file(&picture.file).map(|file| Text::read(&file)).transpose()?;
        (picture.is_labelled, picture.subset) = (text.is_some(), entry.subset);
        if let Some(text) = text {
            let labels = text.text.lines().filter(|line| !line.trim().is_empty()).map(|line| {
                let place = text.place_of(line);
                let label = parse_line(line, picture.size_px, names.as_deref());
                problems.check(&place, label).map(|label| Label { place: Some(place), ..label })
            });
            let Some(labels) = Problems::all(labels) else { continue };
            picture.labels = labels;
        }
        set.pictures.push(picture);
    }
    set.classes = names.unwrap_or_else(|| match set.labels().map(|label| label.class).max() {
        None | Some(0) => vec![DEFAULT_CLASS.into()],
        Some(last) => (0..=last).map(|class| class.to_string()).collect(),
    });
    Ok(set)
}

fn parse_line(line: &str, size_px: [u32; 2], names: Option<&[String]>) -> Result<Label> {
    // Where spaces part the numbers, a comma inside one is a decimal mark.
    let cells: Vec<&str> =
        line.split([' ', '\t', ';', '\u{a0}']).filter(|c| !c.is_empty()).collect();
    let cells = if cells.len() == 1 { cells[0].split(',').collect() } else { cells };
    let numbers = cells.iter().map(|cell| number(&cell.trim_end_matches(',').replace(',', ".")));
    let numbers = numbers.collect::<Result<Vec<f64>>>()?;
    let (&class, rest) = numbers.split_first().context("it has no numbers; delete it")?;
    let count = names.map_or(MOST_CLASSES, <[String]>::len);
    ensure!(
        class.fract() == 0.0 && (0.0..count as f64).contains(&class),
        "the class is {class}, but must be a whole number under {count}; mend it, or the class names"
    );
    if let Some(value) = rest.iter().find(|value| !(-OVERHANG..=1.0 + OVERHANG).contains(*value)) {
        bail!("{value} is not from 0 to 1; divide pixels by the picture's width and height");
    }
    let [width, height] = size_px.map(f64::from);
    let label = match *rest {
        [x, y, w, h] | [x, y, w, h, _] => {
            let [x0, x1] = [x - w / 2.0, x + w / 2.0].map(|share| (share * width) as f32);
            let [y0, y1] = [y - h / 2.0, y + h / 2.0].map(|share| (share * height) as f32);
            let score = rest.get(4).map(|score| *score as f32);
            Label { score, ..Label::boxed(class as usize, [x0, y0, x1, y1].into()) }
        }
        _ if rest.len() >= 6 && rest.len() % 2 == 0 => {
            let outline = rest.chunks(2).map(|pair| [pair[0] * width, pair[1] * height]).collect();
            let label = Label::outlined(class as usize, vec![outline]);
            // So a box is written in a file that has outlines too.
            let corners = label.outlines[0].iter().map(|at| at.map(|px| f64::from(px as f32)));
            let is_box = corners.eq(corners_of(label.bounds));
            if is_box { Label::boxed(label.class, label.bounds) } else { label }
        }
        _ => bail!(
            "it has {} numbers after the class; a box has x, y, width and height, and an outline \
             three or more x y pairs",
            rest.len()
        ),
    };
    label.checked(size_px)
}

fn read_names(file: &Path) -> Result<Option<Vec<String>>> {
    let read = || {
        let text = read_text(file)?;
        if !has_ending(file, &["yaml", "yml"]) {
            let names = text.split(['\n', '\r']).map(str::trim).filter(|name| !name.is_empty());
            return Ok(Some(names.map(String::from).collect()));
        }
        let name = |tree: &Tree| tree.as_str().map_or_else(|| tree.to_string(), String::from);
        match &yaml::parse::<Tree>(&text)?["names"] {
            Tree::Null => Ok(None),
            Tree::Array(names) => Ok(Some(names.iter().map(name).collect())),
            Tree::Object(names) => {
                let numbered = (0..names.len()).map(|id| names.get(&id.to_string()).map(name));
                let names = numbered.collect::<Option<_>>();
                names.context("number the names from 0, with no gaps").map(Some)
            }
            _ => bail!("names must be a list, as in names: [broccoli]"),
        }
    };
    let counted = read().and_then(|names: Option<Vec<String>>| {
        files::check_class_count(names.as_ref().map_or(0, Vec::len)).map(|()| names)
    });
    counted.with_context(|| file.display().to_string())
}

pub fn images_folder(path: &Path) -> Option<&Path> {
    path.ancestors()
        .find(|at| at.file_name().is_some_and(|name| name.eq_ignore_ascii_case("images")))
}

/// Under `labels` as the picture is under `images`, or else beside it.
pub fn label_file(picture: &Path) -> Option<PathBuf> {
    let mirrored = |name: &str| {
        let images = images_folder(picture)?;
        Some(images.with_file_name(name).join(picture.strip_prefix(images).ok()?))
    };
    let places =
        [mirrored("labels"), mirrored("Labels"), Some(picture.into())].into_iter().flatten();
    let places = places.filter(|_| has_ending(picture, &PICTURE_ENDINGS));
    places.flat_map(|at| ["txt", "TXT"].map(|end| at.with_extension(end))).find(|at| at.is_file())
}

fn warn_of_strays(pictures: &[&PathBuf], files: &[PathBuf]) {
    let used: HashSet<_> = pictures.iter().filter_map(|file| label_file(file)).collect();
    let mut strays = files.iter().filter(|file| {
        has_ending(file, &["txt"])
            && file.iter().any(|part| part == "labels")
            && !file.ends_with("classes.txt")
            && !used.contains(*file)
    });
    if let Some(first) = strays.next() {
        tracing::warn!(
            "label files with no picture: {}, such as {}",
            1 + strays.count(),
            first.display()
        );
    }
}

pub fn write(set: &Set, folder: &Path) -> Result<()> {
    let labelled = set.pictures.par_iter().filter(|picture| picture.is_labelled);
    labelled.try_for_each(|picture| write_labels(picture, folder))?;
    write_index(&set.classes, &[], folder)
}

pub fn write_labels(picture: &Picture, folder: &Path) -> Result<()> {
    let [width, height] = picture.size_px.map(f64::from);
    // Ultralytics reads every line of a file as an outline if any is one.
    let is_outlined = picture.labels.iter().any(|label| !label.outlines.is_empty());
    let mut text = String::new();
    for label in picture.labels.iter().filter_map(|label| label.clipped(picture.whole())) {
        let (low, high) = (corners_of(label.bounds)[0], corners_of(label.bounds)[2]);
        let pairs = match is_outlined {
            true => joined(&label.shapes()),
            false => {
                vec![[0, 1].map(|i| (low[i] + high[i]) / 2.0), [0, 1].map(|i| high[i] - low[i])]
            }
        };
        write!(text, "{}", label.class)?;
        for [x_px, y_px] in pairs {
            let [x, y] = [x_px / width, y_px / height].map(|share| share.clamp(0.0, 1.0));
            write!(text, " {x:.6} {y:.6}")?;
        }
        text.push('\n');
    }
    write_file(&folder.join("labels").join(format!("{}.txt", picture.stem())), text)
}

/// With no `path`, Ultralytics looks beside the file, so the folder can be moved.
pub fn write_index(classes: &[String], subsets: &[Subset], folder: &Path) -> Result<()> {
    let mut folders: BTreeMap<Subset, String> =
        subsets.iter().map(|subset| (*subset, format!("{subset}/images"))).collect();
    let stand_in = folders.values().next().cloned().unwrap_or_else(|| "images".into());
    for subset in [Subset::Train, Subset::Val] {
        folders.entry(subset).or_insert_with(|| stand_in.clone());
    }
    let mut text = String::new();
    if folders[&Subset::Train] == folders[&Subset::Val] {
        text += "# Ultralytics needs both, but a score on the training pictures means nothing.\n\
                 # `floret dataset split` holds some out.\n";
    }
    for (subset, folder) in folders {
        writeln!(text, "{subset}: {folder}")?;
    }
    text += "names:\n";
    for (class, name) in classes.iter().enumerate() {
        writeln!(text, "  {class}: {}", serde_json::to_string(name)?)?;
    }
    write_file(&folder.join("data.yaml"), text)
}
