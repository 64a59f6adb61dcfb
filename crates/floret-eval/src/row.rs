//! Which of the heads that were reported are which of the real ones.

/// Under half the closest plant spacing, so a report can belong to only one head.
const SAME_HEAD_M: f64 = 0.12;
/// No more heads than this stand in one place, and comparing them all would take their square.
const MOST_IN_A_CELL: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct Matching {
    /// For each real head, the nearest report of it.
    pub found: Vec<Option<usize>>,
    /// Further reports of a head that was already found.
    pub doubles: Vec<usize>,
    /// Reports with no head near them.
    pub phantoms: Vec<usize>,
}

/// Positions are x and y on the ground, in metres.
pub fn match_heads(real_m: &[[f64; 2]], reported_m: &[[f64; 2]]) -> Matching {
    let distance_m = |real: usize, report: usize| {
        (real_m[real][0] - reported_m[report][0]).hypot(real_m[real][1] - reported_m[report][1])
    };
    let cell = |[x_m, y_m]: [f64; 2]| [x_m, y_m].map(|m| (m / SAME_HEAD_M).floor() as i32 as i64);
    let mut by_cell = std::collections::HashMap::<_, Vec<usize>>::new();
    for (index, position_m) in real_m.iter().enumerate() {
        let known = by_cell.entry(cell(*position_m)).or_default();
        if known.len() < MOST_IN_A_CELL && position_m.iter().all(|m| m.is_finite()) {
            known.push(index);
        }
    }
    let mut matching = Matching { found: vec![None; real_m.len()], ..Default::default() };
    for (report, position_m) in reported_m.iter().enumerate() {
        let [column, row] = cell(*position_m);
        let near =
            (0..9).filter_map(|i| by_cell.get(&[column + i % 3 - 1, row + i / 3 - 1])).flatten();
        let nearest =
            near.copied().min_by(|a, b| distance_m(*a, report).total_cmp(&distance_m(*b, report)));
        match nearest.filter(|real| distance_m(*real, report) < SAME_HEAD_M) {
            None => matching.phantoms.push(report),
            Some(real) => match matching.found[real] {
                Some(earlier) if distance_m(real, earlier) <= distance_m(real, report) => {
                    matching.doubles.push(report)
                }
                _ => matching.doubles.extend(matching.found[real].replace(report)),
            },
        }
    }
    matching
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_doubles_and_phantoms_are_told_apart() {
        let real_m = [[0.0, 0.0], [0.4, 0.0], [0.8, 0.0]];
        let reported_m = [[0.05, 0.0], [-0.01, 0.0], [0.6, 0.0], [0.8, -0.02]];
        let expected =
            Matching { found: vec![Some(1), None, Some(3)], doubles: vec![0], phantoms: vec![2] };
        assert_eq!(match_heads(&real_m, &reported_m), expected);
    }
}
