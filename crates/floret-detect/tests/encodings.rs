//! The starter model on one simulated frame, in every colour encoding.

use floret_core::image::{ColorEncoding, ColorImage, Encoding};
use floret_core::params::{Device, Params};
use floret_detect::Detector;
use floret_sim::{Scenario, Simulation};

#[test]
fn f31_every_colour_encoding_gives_the_same_heads() -> anyhow::Result<()> {
    use ColorEncoding::{Bgr8, Bgra8, Rgb8, Rgba8};
    let scenario: Scenario = "d435-3kmh".parse()?;
    let simulation = Simulation::new(scenario.with_plants(6)?, 2003)?;
    let frame = simulation.render(simulation.frame_count() / 2)?.frame;
    let mut params = Params::default();
    params.detector.device = Device::Cpu;
    let mut detector = Detector::new(&params)?;
    assert!(!detector.last_inference().is_zero(), "it has not been warmed up");
    let wanted = detector.detect(frame.color())?;
    assert!(!wanted.is_empty());

    let size_px = frame.color().size_px();
    let places = (0..size_px[1] as i32).flat_map(|y| (0..size_px[0] as i32).map(move |x| (x, y)));
    let pixels: Vec<_> = places.filter_map(|(x, y)| frame.color().rgb(x, y)).collect();
    for encoding in [Rgb8, Bgr8, Rgba8, Bgra8] {
        let bytes = pixels.iter().flat_map(|&[red, green, blue]| {
            let is_rgb = matches!(encoding, Rgb8 | Rgba8);
            let pixel = if is_rgb { [red, green, blue, 255] } else { [blue, green, red, 255] };
            pixel.into_iter().take(encoding.bytes_per_pixel())
        });
        let image = ColorImage::packed(size_px, encoding, bytes.collect())?;
        assert_eq!(detector.detect(&image)?, wanted, "{encoding:?}");
    }
    Ok(())
}
