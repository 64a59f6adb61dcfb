//! Measurement sheets as people and spreadsheets save them.
//!
//! The header is found by its column names, under any title and with any common separator.

/// A title block is never longer than this.
const MOST_TITLE_ROWS: usize = 50;
const MOST_LINES: usize = 2_000_000;
/// Room for every column that a spreadsheet has.
const LONGEST_LINE_BYTES: usize = 1 << 20;
const BLANKS: [&str; 10] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"];
/// Rows that start with one of these words sum up the data, and are not heads.
const FOOTERS: [&str; 16] = [
    "total", "totals", "grand", "subtotal", "sum", "mean", "average", "avg", "median", "count",
    "sd", "std", "stdev", "standard", "min", "max",
];

/// What a column holds, the names that it goes by, and the factor from each one's unit.
pub struct Quantity {
    names: &'static [(&'static str, f64)],
    range: std::ops::RangeInclusive<f64>,
}

const fn length_mm(names: &'static [(&'static str, f64)]) -> Quantity {
    Quantity { names, range: 1.0..=1000.0 }
}

const fn miss_mm(names: &'static [(&'static str, f64)]) -> Quantity {
    Quantity { names, range: -500.0..=500.0 }
}

pub const DIAMETER_MM: Quantity = length_mm(&[("diameter_mm", 1.0), ("diameter_cm", 10.0)]);
pub const LONGEST_MM: Quantity =
    length_mm(&[("longest_mm", 1.0), ("diameter_max_mm", 1.0), ("longest_cm", 10.0)]);
pub const SHORTEST_MM: Quantity =
    length_mm(&[("shortest_mm", 1.0), ("diameter_min_mm", 1.0), ("shortest_cm", 10.0)]);
pub const DIAMETER_SD_MM: Quantity =
    Quantity { names: &[("diameter_sd_mm", 1.0)], range: 0.0..=1000.0 };
pub const MASS_G: Quantity = Quantity {
    names: &[("mass_g", 1.0), ("weight_g", 1.0), ("mass_kg", 1e3), ("weight_kg", 1e3)],
    range: 0.01..=20_000.0,
};
pub const ID: Quantity =
    Quantity { names: &[("id", 1.0), ("head_id", 1.0), ("head", 1.0)], range: 0.0..=1e15 };
pub const X_M: Quantity = Quantity { names: &[("x_m", 1.0)], range: -1e8..=1e8 };
pub const Y_M: Quantity = Quantity { names: &[("y_m", 1.0)], range: -1e8..=1e8 };
pub const HIDDEN_FRACTION: Quantity =
    Quantity { names: &[("hidden_fraction", 1.0), ("hidden_percent", 0.01)], range: 0.0..=1.0 };
pub const VISIBLE_FRACTION: Quantity =
    Quantity { names: &[("visible_fraction", 1.0)], range: 0.0..=1.0 };
pub const SPEED_M_PER_S: Quantity = Quantity {
    names: &[("speed_km_per_h", 1.0 / 3.6), ("speed_kmh", 1.0 / 3.6), ("speed_m_per_s", 1.0)],
    range: 0.0..=3.0,
};
pub const SIDE_MM: Quantity =
    Quantity { names: &[("side_mm", 1.0), ("side_cm", 10.0)], range: -3000.0..=3000.0 };
pub const AHEAD_MM: Quantity = miss_mm(&[("ahead_mm", 1.0), ("ahead_cm", 10.0)]);
pub const LEFT_MM: Quantity = miss_mm(&[("left_mm", 1.0), ("left_cm", 10.0)]);
pub const ABOVE_MM: Quantity = miss_mm(&[("above_mm", 1.0), ("above_cm", 10.0)]);
pub const STAMP_S: Quantity = Quantity { names: &[("stamp_s", 1.0)], range: -1e10..=1e10 };
pub const ARM: Quantity = Quantity { names: &[("arm", 1.0)], range: 0.0..=7.0 };

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TableError {
    #[error("no header row has {0}; save the sheet as CSV with one")]
    NoHeader(&'static str),
    #[error("it has no column {0}; add one, with the unit in its name")]
    NoColumn(&'static str),
    #[error("it has more than one column for {0}; rename or delete all but one")]
    RepeatedColumn(&'static str),
    #[error(
        "line {0} has more cells than the header; with decimal commas, separate cells by semicolons"
    )]
    Ragged(u64),
    #[error("line {0} opens a quote that takes in the rows after it; close or remove it")]
    OpenQuote(u64),
    #[error(
        "it has over {MOST_LINES} lines, or one of over 1 MiB; check that it is the right file"
    )]
    TooLarge,
    #[error("line {line}: {column} is {text:?}, {problem}")]
    Cell { line: u64, column: &'static str, text: String, problem: String },
}

pub struct Table {
    header: Vec<String>,
    /// Each with its line in the file.
    rows: Vec<(u64, csv::StringRecord)>,
    /// The marks that nothing in the sheet shows to be its decimal mark.
    doubtful_marks: &'static str,
}

impl Table {
    /// A sheet of heads, whose diameters mark its header.
    pub fn parse(text: &str) -> Result<Self, TableError> {
        let described = "a column diameter_mm, or both longest_mm and shortest_mm";
        Self::with_header(text, &[&[&DIAMETER_MM], &[&LONGEST_MM, &SHORTEST_MM]], described)
    }

    /// A sheet of a cutter's strikes.
    pub fn of_strikes(text: &str) -> Result<Self, TableError> {
        Self::with_header(text, &[&[&AHEAD_MM, &LEFT_MM]], "the columns ahead_mm and left_mm")
    }

    /// The header is the first row with all the columns of any one of the `marks`.
    fn with_header(
        text: &str,
        marks: &[&[&Quantity]],
        described: &'static str,
    ) -> Result<Self, TableError> {
        let lines = text.as_bytes().split(|byte| b"\r\n".contains(byte));
        let mut lines = lines.filter(|line| !line.is_empty()).enumerate();
        if lines.any(|(index, line)| index == MOST_LINES || line.len() > LONGEST_LINE_BYTES) {
            return Err(TableError::TooLarge);
        }
        let found = (*b",;\t|").into_iter().find_map(|delimiter| {
            let mut reader = csv::ReaderBuilder::new();
            reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
            let mut records =
                reader.from_reader(text.as_bytes()).into_records().map_while(Result::ok);
            let header = records.by_ref().take(MOST_TITLE_ROWS).map(|record| keys(&record)).find(
                |header| {
                    let has = |quantity: &&Quantity| quantity.columns(header).next().is_some();
                    header.len() > 1 && marks.iter().any(|columns| columns.iter().all(has))
                },
            )?;
            Some((header, records, delimiter))
        });
        let (header, records, delimiter) = found.ok_or(TableError::NoHeader(described))?;
        let mut rows = Vec::new();
        for record in records {
            let (cells, line) = (keys(&record), record.position().map_or(0, csv::Position::line));
            let is_comment = record.get(0).is_some_and(|cell| cell.starts_with("# "));
            let first_word = record
                .iter()
                .flat_map(|cell| cell.split([' ', '.']))
                .map(key)
                .find(|word| !word.is_empty());
            let is_units = cells.iter().any(|cell| ["mm", "cm"].contains(&cell.as_str()))
                && !cells.concat().contains(char::is_numeric);
            if is_comment
                || is_units
                || first_word.is_none_or(|word| FOOTERS.contains(&word.as_str()))
                || cells == header
            {
                continue;
            }
            let swallows_a_row = |cell: &str| {
                cell.lines().skip(1).any(|text| {
                    text.split(char::from(delimiter))
                        .any(|part| part.trim().replace(',', ".").parse::<f64>().is_ok())
                })
            };
            if record.iter().any(swallows_a_row) {
                return Err(TableError::OpenQuote(line));
            }
            if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                return Err(TableError::Ragged(line));
            }
            rows.push((line, record));
        }
        let is_decimal = |mark: char| {
            let shows_it = |cell: &str| {
                cell.contains(mark)
                    && !could_be_thousands(cell, mark)
                    && cell.replace(',', ".").parse::<f64>().is_ok()
            };
            rows.iter().any(|(_, record)| record.iter().any(shows_it))
        };
        // Semicolons come from places that write 1.050 for a thousand and fifty.
        let doubtful_marks = match (is_decimal(','), delimiter != b';' || is_decimal('.')) {
            (true, _) => ".",
            (false, true) => ",",
            (false, false) => ".,",
        };
        Ok(Self { header, rows, doubtful_marks })
    }

    pub fn has(&self, quantity: &Quantity) -> bool {
        quantity.columns(&self.header).next().is_some()
    }

    /// A value for each row, `None` where its cell is blank.
    pub fn column(&self, quantity: &Quantity) -> Result<Vec<Option<f64>>, TableError> {
        let (index, column, factor) = match quantity.columns(&self.header).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => return Err(TableError::NoColumn(quantity.names[0].0)),
            _ => return Err(TableError::RepeatedColumn(quantity.names[0].0)),
        };
        let unit = column.rsplit('_').next().unwrap_or_default().replace("percent", "%");
        let (low, high) = (quantity.range.start() / factor, quantity.range.end() / factor);
        let values = self.rows.iter().map(|(line, record)| {
            let text = record.get(index).unwrap_or_default();
            let refusal = |problem: String| TableError::Cell { line: *line, column, text: text.into(), problem };
            match self.number(text, &unit).map_err(|problem| refusal(problem.into()))? {
                Some(value) if !(low..=high).contains(&value) => Err(refusal(format!(
                    "but must be from {} to {}; check the unit, and leave the cell empty if it was not measured", low as f32, high as f32
                ))),
                value => Ok(value.map(|value| value * factor)),
            }
        });
        values.collect()
    }

    /// A column of words, in lower case.
    pub fn words(&self, name: &'static str) -> Result<Vec<String>, TableError> {
        let index = self
            .header
            .iter()
            .position(|title| *title == key(name))
            .ok_or(TableError::NoColumn(name))?;
        Ok(self
            .rows
            .iter()
            .map(|(_, record)| record.get(index).unwrap_or_default().to_lowercase())
            .collect())
    }

    /// `x_m` and `y_m`. NaN, which is near nothing, where a cell is blank.
    pub fn positions_m(&self) -> Result<Vec<[f64; 2]>, TableError> {
        let pairs = self.column(&X_M)?.into_iter().zip(self.column(&Y_M)?);
        Ok(pairs.map(|(x_m, y_m)| [x_m, y_m].map(|m| m.unwrap_or(f64::NAN))).collect())
    }

    /// As `column`, but all `None` if there is no such column.
    pub fn optional(&self, quantity: &Quantity) -> Result<Vec<Option<f64>>, TableError> {
        if self.has(quantity) { self.column(quantity) } else { Ok(vec![None; self.rows.len()]) }
    }

    /// The diameter column, or else the mean of the longest and shortest.
    pub fn diameters_mm(&self) -> Result<Vec<Option<f64>>, TableError> {
        if self.has(&DIAMETER_MM) {
            return self.column(&DIAMETER_MM);
        }
        let pairs = self.column(&LONGEST_MM)?.into_iter().zip(self.column(&SHORTEST_MM)?);
        Ok(pairs.map(|(longest, shortest)| Some((longest? + shortest?) / 2.0)).collect())
    }

    fn number(&self, text: &str, unit: &str) -> Result<Option<f64>, &'static str> {
        let text = text.to_lowercase().replace('−', "-");
        if BLANKS.contains(&text.as_str()) {
            return Ok(None);
        }
        let text = text.trim_end_matches(unit).trim().trim_matches(['"', '\'']);
        if self.doubtful_marks.chars().any(|mark| could_be_thousands(text, mark)) {
            return Err(
                "which could be thousands or a decimal; save it without a thousands separator",
            );
        }
        text.replace(',', ".")
            .parse()
            .map(Some)
            .or(Err("which is not a number; correct it, or leave the cell empty"))
    }
}

impl Quantity {
    /// Each matching column's index, name and factor.
    fn columns(&self, header: &[String]) -> impl Iterator<Item = (usize, &'static str, f64)> {
        header.iter().enumerate().filter_map(|(index, title)| {
            self.names
                .iter()
                .find(|(name, _)| key(name) == *title)
                .map(|(name, factor)| (index, *name, *factor))
        })
    }
}

/// "Diameter (mm)" and "diameter_mm" are one name.
fn key(title: &str) -> String {
    title
        .to_lowercase()
        .replace('%', "percent")
        .chars()
        .filter(|letter| letter.is_alphanumeric())
        .collect()
}

fn keys(record: &csv::StringRecord) -> Vec<String> {
    record.iter().map(key).collect()
}

fn could_be_thousands(text: &str, mark: char) -> bool {
    text.split_once(mark).is_some_and(|(before, after)| {
        (1..=3).contains(&before.len()) && !before.starts_with(['0', '-']) && after.len() == 3
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<Option<(f64, f64)>>, TableError> {
        let table = Table::parse(text)?;
        Ok(table
            .diameters_mm()?
            .into_iter()
            .zip(table.column(&MASS_G)?)
            .map(|(d, m)| d.zip(m))
            .collect())
    }

    #[test]
    fn a_sheet_reads_the_same_however_it_was_saved() {
        for text in [
            "diameter_mm,mass_g\n120.5,310\n150,420\n",
            "Field 3, north end\r\n\r\nPlant;Diameter (mm);Mass [g];\r\nA;120,5;310;\r\n;;;\r\nB;150;420;\r\nTotal weight;270,5;730;\r\nSD;20;77\r\n",
            "weight_kg\tDIAMETER CM\r0.31\t12.05\r0.42\t15",
            "longest_mm, shortest_mm, mass_g\nmm, mm, g\n125 mm, 116 mm, 310 g\n155, 145, 420\n",
        ] {
            assert_eq!(read(text).unwrap(), [Some((120.5, 310.0)), Some((150.0, 420.0))], "{text}");
        }
    }

    #[test]
    fn what_cannot_be_read_safely_is_refused_with_its_line() {
        for (rows, hint) in [
            ("120,310\n200,\"1,050\"", "line 3: mass_g is \"1,050\", which could be thousands"),
            ("120,\"310\n150,420", "line 2 opens a quote"),
            ("120,5,310", "line 2 has more cells"),
            ("12o,310", "line 2: diameter_mm is \"12o\", which is not a number"),
            ("0.12,310", "must be from 1 to 1000"),
            ("inf,310", "must be from 1 to 1000"),
        ] {
            let error = read(&format!("diameter_mm,mass_g\n{rows}")).unwrap_err().to_string();
            assert!(error.contains(hint), "{error}");
        }
        assert!(read("diameter_mm;mass_g\n200;1.050").is_err());
    }
}
