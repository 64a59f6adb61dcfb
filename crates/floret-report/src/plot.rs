//! Points and curves on one pair of axes, as SVG.

use anyhow::Result;
use plotters::prelude::*;

const COLORS: [RGBColor; 5] = [
    RGBColor(60, 60, 60),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(230, 159, 0),
    RGBColor(204, 60, 120),
];

pub struct Series {
    pub label: String,
    pub points: Vec<[f64; 2]>,
    /// Drawn as a line, not as dots.
    pub joined: bool,
}

pub fn plot(title: &str, [x_label, y_label]: [&str; 2], series: &[Series]) -> Result<String> {
    let [x_range, y_range] = [0, 1].map(|axis| {
        let values = series.iter().flat_map(|series| &series.points).map(|point| point[axis]);
        let (low, high) =
            (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
        let margin = 0.05 * (high - low).max(1.0);
        low - margin..high + margin
    });
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (860, 560)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&page)
            .caption(title, ("sans-serif", 22))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(64)
            .build_cartesian_2d(x_range, y_range)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_desc(x_label)
            .y_desc(y_label)
            .label_style(("sans-serif", 16))
            .draw()?;
        for (series, color) in
            series.iter().zip(COLORS.into_iter().cycle()).filter(|(s, _)| !s.points.is_empty())
        {
            let points = series.points.iter().map(|[x, y]| (*x, *y));
            let drawn = if series.joined {
                chart.draw_series(LineSeries::new(points, color.stroke_width(2)))?
            } else {
                chart.draw_series(
                    points.map(|point| Circle::new(point, 3, color.mix(0.6).filled())),
                )?
            };
            drawn
                .label(&series.label)
                .legend(move |(x, y)| Circle::new((x + 8, y), 5, color.filled()));
        }
        (chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft))
            .label_font(("sans-serif", 16))
            .background_style(WHITE.mix(0.85))
            .draw()?;
        page.present()?;
    }
    Ok(svg)
}
