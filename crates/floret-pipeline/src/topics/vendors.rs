//! How the RealSense and ZED drivers name their topics, now and in earlier releases.

/// Each driver's colour topics under its camera's namespace, the best first.
const COLOR_TAILS: [&[&str]; 2] = [
    &["color/image_raw", "color/image_rect_raw"],
    &[
        "rgb/color/rect/image",
        "rgb/image_rect_color",
        "left/color/rect/image",
        "left/image_rect_color",
        "stereo/color/rect/image",
        "stereo/image_rect_color",
        "left/color/raw/image",
        "left_raw/image_raw_color",
        "stereo/color/raw/image",
        "stereo_raw/image_raw_color",
    ],
];
const REALSENSE_DEPTH_TAILS: [&str; 2] =
    ["aligned_depth_to_color/image_raw", "depth/image_rect_raw"];
const ZED_DEPTH_TAIL: &str = "depth/depth_registered";
/// The RealSense driver's default namespace, and what it was up to 4.54.
const RENAMED: (&str, &str) = ("/camera/camera", "/camera");

/// A colour topic that one of the drivers publishes.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub namespace: &'a str,
    tail: &'static str,
    tails: &'static [&'static str],
}

impl<'a> Known<'a> {
    pub fn of(color: &'a str) -> Option<Self> {
        COLOR_TAILS.into_iter().find_map(|tails| {
            tails.iter().find_map(|tail| {
                let namespace = without_transport(color).strip_suffix(tail)?.strip_suffix('/')?;
                Some(Self { namespace, tail, tails })
            })
        })
    }

    /// Every name that the same camera's colour may go by.
    pub fn aliases(self) -> impl Iterator<Item = String> {
        let namespaces =
            [self.namespace].into_iter().chain((self.namespace == RENAMED.0).then_some(RENAMED.1));
        namespaces.flat_map(move |namespace| {
            self.tails.iter().map(move |tail| format!("{namespace}/{tail}"))
        })
    }

    /// The best first. A ZED's depth fits only its rectified left image.
    pub fn depths(self) -> Vec<String> {
        let tails: &[&str] = match self.eye("left") {
            None => &REALSENSE_DEPTH_TAILS,
            Some(_) if is_rectified(self.tail) && !self.is_side_by_side() => &[ZED_DEPTH_TAIL],
            Some(_) => &[],
        };
        tails.iter().map(|tail| format!("{}/{tail}", self.namespace)).collect()
    }

    /// A ZED's topic for the `left` or `right` image alone.
    pub fn eye(self, side: &str) -> Option<String> {
        let rest =
            ["rgb", "left", "stereo"].iter().find_map(|word| self.tail.strip_prefix(word))?;
        Some(format!("{}/{side}{rest}", self.namespace))
    }

    pub fn is_side_by_side(self) -> bool {
        self.tail.starts_with("stereo")
    }
}

pub fn without_transport(image: &str) -> &str {
    image.trim_end_matches("/compressedDepth").trim_end_matches("/compressed")
}

/// By ROS's convention.
pub fn info_beside(image: &str) -> String {
    format!("{}/camera_info", without_transport(image).rsplit_once('/').unwrap_or_default().0)
}

/// Where a camera of no known driver might have its depth.
pub fn depth_beside(color: &str) -> String {
    let namespace = without_transport(color).rsplitn(3, '/').nth(2).unwrap_or_default();
    format!("{namespace}/{}", REALSENSE_DEPTH_TAILS[0])
}

/// The RealSense driver's `image_rect_raw` keeps the distortion that its camera info gives.
pub fn is_rectified(image: &str) -> bool {
    ["/rect/image", "/image_rect", "/image_rect_color"]
        .iter()
        .any(|end| without_transport(image).ends_with(end))
}
