//! Reads CVAT's XML 1.1, for images or for video.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use floret_eval::region::{Polygon, Region};
use floret_pipeline::xml;
use roxmltree::{Document, Node};

use super::cvat_frames::{Task, frame_files};
use super::files::{self, Listed, Problems, Text, number};
use crate::{Label, Picture, Set};

const SHAPES: [&str; 4] = ["box", "polygon", "ellipse", "mask"];
/// Over a million boxes.
const MOST_NODES: u32 = 5_000_000;
const MOST_LEVELS: usize = 64;

struct Reader<'a> {
    text: &'a Text,
    set: Set,
    problems: &'a mut Problems,
}

pub fn read(path: &Path, problems: &mut Problems) -> Result<Set> {
    let text = Text::read(path)?;
    let document = parse(&text.text, path)?;
    let root = document.root_element();
    ensure!(root.has_tag_name("annotations"), "it is not CVAT's XML; export as CVAT 1.1");
    let mut reader = Reader { text: &text, set: Set::default(), problems };
    let declared = children(root, "meta").flat_map(|meta| meta.descendants());
    for label in declared.filter(|node| node.has_tag_name("label")) {
        children(label, "name").filter_map(|name| name.text()).for_each(|name| {
            reader.set.class(name);
        });
    }
    let objects =
        root.children().filter(|node| !node.has_tag_name("meta")).flat_map(|n| n.children());
    let mut passed = objects.filter(|node| node.is_element() && !is_shape(node));
    if let Some(first) = passed.find(|node| !node.has_tag_name("tag")) {
        let (place, kind) = (text.place_at(first.range().start), first.tag_name().name());
        tracing::warn!("{place}: only boxes, polygons, ellipses and masks are read, not a {kind}");
    }
    if children(root, "image").next().is_some() {
        ensure!(
            children(root, "track").next().is_none(),
            "it has both images and tracks; export it again"
        );
        reader.read_images(root, path)?;
    } else {
        reader.read_tracks(root, path)?;
    }
    Ok(reader.set)
}

fn parse<'a>(text: &'a str, path: &Path) -> Result<Document<'a>> {
    let document = xml::parse(text, MOST_NODES).map_err(|error| {
        match error.downcast_ref::<roxmltree::Error>() {
            Some(cause) => anyhow!(
                "{}:{}: it is not well-formed XML: {cause}; export it again",
                path.display(),
                cause.pos().row
            ),
            None => anyhow!("{error}; export it from CVAT, in parts if need be"),
        }
    })?;
    ensure!(
        document.descendants().all(|node| node.ancestors().nth(MOST_LEVELS + 1).is_none()),
        "it has over {MOST_LEVELS} levels of nesting; export as CVAT 1.1"
    );
    let names = document.descendants().filter_map(|node| match node.tag_name().name() {
        "name" => node.text().filter(|_| node.parent().is_some_and(|at| at.has_tag_name("label"))),
        _ => node.attribute("label"),
    });
    files::check_class_count(names.collect::<HashSet<_>>().len())?;
    Ok(document)
}

impl Reader<'_> {
    fn read_images(&mut self, root: Node, path: &Path) -> Result<()> {
        let listed = children(root, "image").map(|image| {
            let [width, height] = ["width", "height"].map(|name| value(image, name).ok());
            Listed {
                name: image.attribute("name").unwrap_or_default().into(),
                size_px: width.zip(height).map(|(x, y)| [x as u32, y as u32]),
                place: self.text.place_at(image.range().start),
            }
        });
        let pictures = self.problems.open_listed(path, &listed.collect::<Vec<_>>())?;
        for (image, picture) in children(root, "image").zip(pictures) {
            let Some(mut picture) = picture else { continue };
            picture.subset = image.attribute("subset").and_then(|name| name.parse().ok());
            let shapes = image.children().filter(is_shape);
            let labels = shapes.map(|shape| self.label(shape, shape, picture.size_px));
            let Some(labels) = Problems::all(labels) else { continue };
            self.set.pictures.push(Picture { labels, ..picture });
        }
        Ok(())
    }

    fn read_tracks(&mut self, root: Node, path: &Path) -> Result<()> {
        let meta = || children(root, "meta").flat_map(|meta| meta.descendants());
        ensure!(
            meta().filter(|node| node.has_tag_name("task")).count() <= 1,
            "it holds the tracks of several tasks; export each task, or the project as CVAT for images"
        );
        let stated = |name: &str| {
            let text = meta().find(|node| node.has_tag_name(name))?.text()?;
            text.trim().trim_start_matches("step=").parse::<usize>().ok()
        };
        let task = Task {
            start: stated("start_frame").unwrap_or(0),
            stop: stated("stop_frame"),
            step: stated("frame_filter").unwrap_or(1).max(1),
            size: stated("size"),
        };
        let (frames, files): (Vec<usize>, Vec<_>) =
            frame_files(path, &task, &mut self.set)?.into_iter().unzip();
        let opened = frames.into_iter().zip(self.problems.open_pictures(files));
        let mut pictures: BTreeMap<usize, Picture> =
            opened.filter_map(|(frame, picture)| Some((frame, picture?))).collect();
        let size_px = stated("width").zip(stated("height")).map(|(x, y)| [x as u32, y as u32]);
        pictures.values().try_for_each(|picture| files::check_size(picture, size_px))?;
        for (track, id) in children(root, "track").zip(0..) {
            self.read_track(track, id, &mut pictures);
        }
        self.set.pictures = pictures.into_values().filter(|picture| picture.is_labelled).collect();
        self.set.has_local_tracks = true;
        Ok(())
    }

    /// A bad shape leaves its picture unlabelled, and those that would be interpolated from it.
    fn read_track(&mut self, track: Node, id: u64, pictures: &mut BTreeMap<usize, Picture>) {
        // The frame of the last shape if that is in view, and its label unless it is bad.
        let mut last: Option<(usize, Option<Label>)> = None;
        for shape in track.children().filter(is_shape) {
            let is_outside = shape.attribute("outside").is_some_and(|flag| flag.trim() == "1");
            let place = self.text.place_at(shape.range().start);
            let frame = value(shape, "frame").and_then(|frame| {
                ensure!(frame >= 0.0, "its frame is {frame}, but they count from 0");
                Ok(frame as usize)
            });
            // With no frame, it could be on any picture from the last shape on.
            let Some(frame) = self.problems.check(&place, frame) else {
                let doubtful = pictures.range_mut(last.map_or(0, |(first, _)| first)..);
                doubtful.for_each(|(_, picture)| picture.is_labelled = false);
                return;
            };
            let (first, from) = last.take().unwrap_or((frame, None));
            let between = first.saturating_add(1).min(frame)..frame;
            let first_between = pictures.range(between.clone()).next().map(|(_, one)| one);
            // Nothing is drawn of an outside shape that follows at once, wherever it lies.
            if is_outside && first_between.is_none() {
                continue;
            }
            let size_px = if is_outside { first_between } else { pictures.get(&frame) };
            let size_px = size_px.map(|picture| picture.size_px);
            let size_px = size_px
                .with_context(|| format!("frame {frame} has no picture; export with the images"));
            let size_px = self.problems.check(&place, size_px);
            let label = size_px.and_then(|size_px| self.label(shape, track, size_px));
            let label = label.map(|label| Label { track: Some(id), ..label });
            for (at, picture) in pictures.range_mut(between) {
                match from.as_ref().zip(label.as_ref()) {
                    Some((from, to)) => {
                        let share = (at - first) as f64 / (frame - first) as f64;
                        picture.labels.push(interpolated(from, to, share));
                    }
                    None => picture.is_labelled = false,
                }
            }
            if !is_outside {
                if let Some(picture) = pictures.get_mut(&frame) {
                    picture.labels.extend(label.clone());
                    picture.is_labelled &= label.is_some();
                }
                last = Some((frame, label));
            }
        }
    }

    /// `owner` is the element that names the class: the shape itself, or its track.
    fn label(&mut self, shape: Node, owner: Node, size_px: [u32; 2]) -> Option<Label> {
        let place = self.text.place_at(shape.range().start);
        let class = owner.attribute("label").map(|name| self.set.class(name));
        let label =
            class.context("it has no label").and_then(|class| parse_shape(shape, class, size_px));
        let label = self.problems.check(&place, label.and_then(|label| label.checked(size_px)))?;
        Some(Label { place: Some(place), ..label })
    }
}

fn parse_shape(shape: Node, class: usize, size_px: [u32; 2]) -> Result<Label> {
    let get = |name: &str| value(shape, name);
    let list = |name: &str| -> Result<Vec<f64>> {
        let text = shape.attribute(name).with_context(|| format!("it has no {name}"))?;
        text.split([',', ';']).filter(|cell| !cell.trim().is_empty()).map(number).collect()
    };
    let mut label = match shape.tag_name().name() {
        "box" => {
            let corners = [get("xtl")?, get("ytl")?, get("xbr")?, get("ybr")?];
            Label::boxed(class, corners.map(|px| px as f32).into())
        }
        "polygon" => {
            let numbers = list("points")?;
            ensure!(numbers.len() % 2 == 0, "its points have an x with no y");
            Label::outlined(class, vec![numbers.as_chunks().0.to_vec()])
        }
        "ellipse" => {
            let [x, y, rx, ry] = [get("cx")?, get("cy")?, get("rx")?, get("ry")?];
            let angles = (0..48).map(|step| (f64::from(step) * 7.5).to_radians().sin_cos());
            Label::outlined(
                class,
                vec![angles.map(|(sin, cos)| [x + rx * cos, y + ry * sin]).collect()],
            )
        }
        _ => {
            let (left, top, width) = (get("left")?, get("top")?, get("width")?);
            let lengths: Vec<u32> = list("rle")?.into_iter().map(|length| length as u32).collect();
            let pixels = lengths.iter().copied().map(f64::from).sum::<f64>();
            ensure!(
                pixels == width * get("height")?
                    && (1.0..=f64::from(size_px[0])).contains(&width)
                    && pixels / width <= f64::from(size_px[1]),
                "its rle does not fill its width and height, or they exceed the picture's"
            );
            // These runs go along rows, so the region comes out mirrored in its diagonal.
            let mirrored = Region::from_run_lengths(&lengths, width as u32).outline();
            let outline: Polygon = mirrored.iter().map(|[y, x]| [left + x, top + y]).collect();
            Label::outlined(class, vec![outline])
        }
    };
    if shape.has_attribute("rotation") && get("rotation")? != 0.0 {
        let (sin, cos) = get("rotation")?.to_radians().sin_cos();
        let [cx, cy] = label.bounds.centre_px().map(|px| f64::from(px) + 0.5);
        label = label.mapped(|[x, y]| {
            [cx + (x - cx) * cos - (y - cy) * sin, cy + (x - cx) * sin + (y - cy) * cos]
        });
        if !label.outlines.is_empty() {
            label = Label::outlined(class, label.outlines);
        }
    }
    let mut attributes = children(shape, "attribute");
    let track = attributes.find(|node| node.attribute("name") == Some("track_id"));
    label.track = track.and_then(|node| node.text()?.trim().parse().ok());
    Ok(label)
}

/// The earlier shape, stretched into a box that moves evenly to the later one's.
fn interpolated(from: &Label, to: &Label, share: f64) -> Label {
    let [a, b] = [from, to].map(|label| <[f32; 4]>::from(label.bounds).map(f64::from));
    from.mapped(|corner| {
        [0, 1].map(|i| {
            let later = b[i] + (corner[i] - a[i]) / (a[i + 2] - a[i]) * (b[i + 2] - b[i]);
            corner[i] + share * (later - corner[i])
        })
    })
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

fn is_shape(node: &Node) -> bool {
    SHAPES.contains(&node.tag_name().name())
}

fn value(node: Node, name: &str) -> Result<f64> {
    number(node.attribute(name).with_context(|| format!("it has no {name}"))?)
        .context(name.to_owned())
}
