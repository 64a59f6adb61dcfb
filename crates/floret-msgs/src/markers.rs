//! `visualization_msgs/MarkerArray`: a ball and a label for each head.

use floret_core::time::Timestamp;
use serde::Serialize;

use crate::MessageError;
use crate::wire::{self, Header};

const SPHERE: i32 = 2;
const TEXT_VIEW_FACING: i32 = 9;
const LETTER_M: f64 = 0.04;

pub struct Ball {
    pub id: i32,
    pub top_m: [f64; 3],
    pub diameter_m: f64,
    pub color: [u8; 3],
    pub label: String,
}

#[derive(Default, Serialize)]
struct Marker<'a> {
    header: Header,
    ns: &'a str,
    id: i32,
    kind: i32,
    action: i32,
    position: [f64; 3],
    orientation: [f64; 4],
    scale: [f64; 3],
    color: [f32; 4],
    lifetime: (i32, u32),
    frame_locked: bool,
    points_and_colors: [Vec<u8>; 2],
    texture_resource: &'a str,
    texture: (Header, &'a str, Vec<u8>),
    uv_coordinates: Vec<u8>,
    text: &'a str,
    mesh_resource: &'a str,
    mesh_file: (&'a str, Vec<u8>),
    mesh_use_embedded_materials: bool,
}

/// A `lifetime_s` of zero is for ever.
pub fn encode_markers(
    stamp: Timestamp,
    frame_id: &str,
    balls: &[Ball],
    lifetime_s: i32,
) -> Result<Vec<u8>, MessageError> {
    let markers =
        balls.iter().flat_map(|Ball { id, top_m: [x_m, y_m, z_m], diameter_m, color, label }| {
            let [red, green, blue] = color.map(|level| f32::from(level) / 255.0);
            let at = |z_m: f64, size_m: f64| Marker {
                header: Header::new(stamp, frame_id),
                id: *id,
                position: [*x_m, *y_m, z_m],
                orientation: [0.0, 0.0, 0.0, 1.0],
                scale: [size_m; 3],
                color: [red, green, blue, 1.0],
                lifetime: (lifetime_s, 0),
                ..Default::default()
            };
            [
                Marker { ns: "heads", kind: SPHERE, ..at(z_m - diameter_m / 2.0, *diameter_m) },
                Marker {
                    ns: "labels",
                    kind: TEXT_VIEW_FACING,
                    text: label,
                    ..at(z_m + 2.0 * LETTER_M, LETTER_M)
                },
            ]
        });
    wire::encode_bare(markers.collect::<Vec<_>>())
}
