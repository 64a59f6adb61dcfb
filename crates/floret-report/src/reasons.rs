//! Why a head was cut or left, in words and with the settings that decided it.

use floret_core::grading::Decision;
use floret_core::params::{GradedDiameter, Params};

use crate::HeadRow;

pub fn explain(row: &HeadRow, Params { grade, roi, cutter, .. }: &Params) -> String {
    let size = match grade.diameter {
        GradedDiameter::Mean => format!("{:.0} mm", row.size.diameter_mm.unwrap_or_default()),
        GradedDiameter::Longest => {
            format!("Its longest, {:.0} mm,", row.size.longest_mm.unwrap_or_default())
        }
    };
    let (least, most, sure) =
        (grade.min_diameter_mm, grade.max_diameter_mm, grade.confidence * 100.0);
    match row.decision {
        Decision::Cut if row.size.diameter_mm > Some(most) && !grade.cut_oversize => {
            format!(
                "{size} is too near {most} mm to be sure that it is oversize, and it would only get worse."
            )
        }
        Decision::Cut => format!("{size} is big enough, and an arm had time for it."),
        Decision::TooSmall => format!("{size} is under grade.min_diameter_mm, {least}."),
        Decision::TooLarge => format!("{size} is over grade.max_diameter_mm, {most}."),
        Decision::Unsure => {
            format!("{size} is too near {least} mm to be {sure:.0}% sure (grade.confidence).")
        }
        Decision::Unsized => {
            "No view gave a size: it was cut off by the picture's edge, hidden, or had no depth."
                .into()
        }
        Decision::Discoloured => format!(
            "{:.0}% of it is yellow or brown, over grade.max_discoloured_fraction, {}.",
            row.size.discoloured_fraction.unwrap_or_default() * 100.0,
            grade.max_discoloured_fraction
        ),
        Decision::UnwantedClass => {
            format!("The model calls it {}, which is in grade.leave_classes.", row.class)
        }
        Decision::TooLow => format!(
            "Its top is {:.2} m high, under roi.min_crown_height_m, {}.",
            row.z_m, roi.min_crown_height_m
        ),
        Decision::PositionLost => {
            "It was ripe, but its position came into doubt on its way to the knife; see the faults."
                .into()
        }
        Decision::OutOfReach => format!(
            "It was ripe, but not within cutter.side_reach_m, {}, and the knife's heights, {} to {} m.",
            cutter.side_reach_m, cutter.min_height_m, cutter.max_height_m
        ),
        Decision::NoTime => format!(
            "It was ripe, but the arms were busy: cutter.arms is {}, and cutter.cycle_s {}.",
            cutter.arms, cutter.cycle_s
        ),
        Decision::Disarmed => {
            "It was ripe, but the node was not armed when it reached the knife.".into()
        }
    }
}
