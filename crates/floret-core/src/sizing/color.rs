//! Whether a crown has yellowed or rotted.

/// The share of the colours that are red through yellow, short of `hue_deg`.
pub fn discoloured_fraction(colors: impl Iterator<Item = [u8; 3]>, hue_deg: f64) -> f64 {
    let (mut discoloured, mut judged) = (0_u32, 0_u32);
    for [red, green, blue] in colors.map(|rgb| rgb.map(f64::from)) {
        let (high, low) = (red.max(green), blue.min(red).min(green));
        // Black has no hue, and a grey bloom or a highlight has too little to go by.
        let coloured = high > 30.0 && high >= blue && high - low > 0.25 * high;
        let hue = 60.0
            * if red >= green {
                (green - blue) / (high - low)
            } else {
                2.0 + (blue - red) / (high - low)
            };
        discoloured += u32::from(coloured && hue < hue_deg);
        judged += 1;
    }
    f64::from(discoloured) / f64::from(judged.max(1))
}
