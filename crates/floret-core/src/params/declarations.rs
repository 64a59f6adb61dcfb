//! The table of parameters.

use super::value::{CameraSource, Cues, Device, GradedDiameter, Name, Setting};
use super::{Declaration, Tunable};

macro_rules! parameters {
    (@range) => { None };
    (@range $range:expr) => { Some($range) };
    (@tunable $usual:ident) => { Tunable::$usual };
    (@tunable $usual:ident $own:ident) => { Tunable::$own };
    ($($group:ident: $Group:ident => $usual:ident {$(
        $(#[doc = $doc:literal])+
        $name:ident: $type:ty = $default:expr $(, $range:expr)? $(=> $own:ident)?;
    )*})*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct Params { $(pub $group: $Group,)* }

        $(
            #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
            pub struct $Group { $($(#[doc = $doc])+ pub $name: $type,)* }
        )*

        impl Default for Params {
            fn default() -> Self {
                Self { $($group: $Group { $($name: $default,)* },)* }
            }
        }

        pub const DECLARATIONS: &[Declaration] = &[$($(Declaration {
            name: concat!(stringify!($group), ".", stringify!($name)),
            range: parameters!(@range $($range)?),
            tunable: parameters!(@tunable $usual $($own)?),
            kind: <$type>::KIND,
            doc: concat!($($doc),+),
            expected: <$type>::expected,
            get: |params| params.$group.$name.write(),
            set: |params, value| <$type>::read(value).map(|read| params.$group.$name = read),
        },)*)*];
    };
}

parameters! {
    topics: Topics => Restart {
        /// The colour image. Its driver's older name for it, and its compressed form, are found too.
        color: String = "/camera/camera/color/image_raw".into();
        /// The depth image. Left as it is, it is the one that the driver publishes beside `topics.color`.
        depth: String = "/camera/camera/aligned_depth_to_color/image_raw".into();
        /// The colour camera's calibration. Left as it is, it is the one beside `topics.color`.
        camera_info: String = "/camera/camera/color/camera_info".into();
        /// The right image of a stereo pair, to match in place of depth. Empty looks for it if there is no depth.
        right: String = String::new();
        /// `nav_msgs/Odometry`. Without it, the pose comes from `/tf`, then from `topics.speed`.
        odometry: String = "/odom".into();
        /// A `std_msgs/Float64` of the forward speed in metres a second.
        speed: String = "/speed".into();
        /// A `sensor_msgs/NavSatFix`, for a replay's map of the heads left standing.
        gnss: String = "/fix".into();
        /// Where replay, the Modbus bridge and the simulator find the node's `plan`, `arm` and `report`.
        node: String = "/floret".into();
        /// Subscribe to the images reliably if their publisher is reliable. Off, it is always best effort.
        reliable_images: bool = true;
    }
    camera: Camera => Restart {
        /// Where the node's images come from: `topics`, or a `realsense` or `webcam` that it opens itself.
        source: CameraSource = CameraSource::Topics;
        /// A RealSense's serial number, a webcam's device, or a recording of either. Empty takes the only one.
        device: Name = Name::default();
        /// The colour image to ask that camera for.
        width_px: usize = 1280, 160.0..=8192.0;
        /// Likewise.
        height_px: usize = 720, 120.0..=8192.0;
        /// Likewise. It is also the rate of an image folder, and the one that `floret doctor` advises for.
        rate_hz: f64 = 30.0, 1.0..=240.0;
        /// That camera's colour exposure. Not set, it is automatic, at the full frame rate.
        exposure_ms: Option<f64> = None, 0.1..=100.0;
        /// Its gain, in its own units, to go with `camera.exposure_ms`.
        gain: Option<f64> = None, 0.0..=255.0;
        /// A ROS, OpenCV, Open3D or ZED calibration file, in place of the camera's own word.
        calibration: String = String::new();
        /// The right camera's ROS calibration file, for a stereo pair that has one for each eye.
        right_calibration: String = String::new();
        /// Multiplies every depth. `floret calibrate depth` finds it. It is not a unit.
        depth_scale: f64 = 1.0, 0.9..=1.1 => Disarmed;
    }
    reference: Reference => Restart {
        /// With no depth: the length of an object that was held as high as the crowns.
        length_mm: Option<f64> = None, 5.0..=5000.0;
        /// How long that object was in the image.
        length_px: Option<f64> = None, 5.0..=8192.0;
    }
    frames: Frames => Restart {
        /// The frame that `/tf` gives the machine's pose in.
        ground: String = "odom".into();
        /// The frame that is fixed to the implement, which `mount.*` is measured in.
        machine: String = "base_link".into();
        /// The colour frame of a camera that the node opens itself. Topics name their own.
        camera: String = "camera_color_optical_frame".into();
    }
    mount: Mount => Disarmed {
        /// The colour lens above the ground. Until it is set, the mount comes from TF, but for any other `mount.*`
        /// that is not zero. With neither, 1 m stands in, and the node refuses to arm.
        height_m: Option<f64> = None, 0.2..=5.0;
        /// The lens ahead of `base_link`.
        x_m: f64 = 0.0, -10.0..=10.0;
        /// The lens to the left of `base_link`.
        y_m: f64 = 0.0, -10.0..=10.0;
        /// From looking straight down; positive looks left.
        roll_deg: f64 = 0.0, -45.0..=45.0;
        /// From looking straight down; positive looks back.
        pitch_deg: f64 = 0.0, -45.0..=45.0;
        /// From the top of the image being forward; positive turns it left.
        yaw_deg: f64 = 0.0, -180.0..=180.0;
    }
    gnss: Gnss => Live {
        /// The antenna ahead of `base_link`.
        x_m: f64 = 0.0, -20.0..=20.0;
        /// The antenna to the left of `base_link`.
        y_m: f64 = 0.0, -20.0..=20.0;
    }
    roi: Roi => Live {
        /// The central share of the image, across the row, that is searched for heads.
        width_fraction: f64 = 0.5, 0.1..=1.0;
        /// A head farther than this to either side of the camera belongs to another row.
        corridor_half_width_m: f64 = 0.25, 0.05..=3.0;
        /// A picture that is white where the camera sees the machine. Heads and motion are not
        /// looked for there. Empty excludes nothing.
        exclusion_mask: String = String::new();
        /// A crown lower than this is left. Applies once the mount is known.
        min_crown_height_m: f64 = 0.1, -1.0..=2.0;
    }
    detector: Detector => Live {
        /// An ONNX export of a detector, such as YOLOv8. Empty selects the built-in starter model.
        model: String = String::new();
        /// `auto`, `cpu`, `cuda` or `tensorrt`. `auto` takes CUDA if it works, and else the CPU.
        device: Device = Device::Auto;
        /// Detections that score this or less are dropped.
        min_score: f64 = 0.4, 0.0..=1.0;
        /// CPU threads for the network. A replay gives each, up to four, a frame of its own.
        threads: usize = 2, 1.0..=64.0;
    }
    motion: Motion => Restart {
        /// Measure motion in the pictures. Off, odometry is needed and is believed as it is.
        use_pictures: bool = true;
        /// Added to a frame's stamp to get odometry's time. Up to 0.2 s more is found while driving.
        clock_offset_s: f64 = 0.0, -1.5..=1.5;
        /// True distance over odometry's. The pictures go on refining it while driving.
        odometry_scale: f64 = 1.0, 0.7..=1.3;
    }
    tracking: Tracking => Live {
        /// What matches a sighting to a head: `position`, `appearance` or `both`.
        cues: Cues = Cues::Both;
        /// The error of one frame's pose that does not carry over to the next, such as shake.
        pose_sd_m: f64 = 0.006, 0.001..=0.5;
    }
    sizing: Sizing => Live {
        /// Multiplies every diameter. `floret eval sizing` fits it to caliper measurements.
        scale: f64 = 1.0, 0.8..=1.25;
    }
    grade: Grade => Live {
        /// Narrower heads are left to grow.
        min_diameter_mm: f64 = 100.0, 20.0..=400.0;
        /// Wider heads are oversize.
        max_diameter_mm: f64 = 200.0, 20.0..=400.0;
        /// How sure it must be that a head is big enough to cut it, or oversize to call it so.
        confidence: f64 = 0.8, 0.5..=0.999;
        /// Whether sizes mean a head's `mean` or its `longest` diameter.
        diameter: GradedDiameter = GradedDiameter::Mean;
        /// Names of the size grades, smallest first.
        names: Vec<String> = ["small", "medium", "large"].map(String::from).into();
        /// Where each grade ends and the next begins.
        bounds_mm: Vec<f64> = vec![130.0, 165.0], 20.0..=400.0;
        /// Cut oversize heads as the grade `oversize`, in place of leaving them.
        cut_oversize: bool = false;
        /// Classes of a multi-class model that are never cut, in any letter case.
        leave_classes: Vec<String> = ["immature", "overripe", "damaged"].map(String::from).into();
        /// Crown with a hue below this is discoloured: brown is near 30, yellow 55, green 90 and up.
        discoloured_hue_deg: f64 = 60.0, 0.0..=120.0;
        /// A head is left if more of its visible crown than this is discoloured. 1 turns the check off.
        max_discoloured_fraction: f64 = 0.4, 0.0..=1.0;
    }
    mass: Mass => Live {
        /// A file from `floret mass fit`. Empty selects the built-in broccoli model.
        model: String = String::new();
    }
    cutter: Cutter => Live {
        /// How far the first arm's knife follows behind the camera.
        distance_m: f64 = 1.5, 0.2..=20.0 => Disarmed;
        /// How far the cutter's axes are turned to the left from the machine's, about the camera.
        heading_deg: f64 = 0.0, -10.0..=10.0 => Disarmed;
        /// How far to the left of where it is sent the knife lands.
        side_offset_m: f64 = 0.0, -0.5..=0.5 => Disarmed;
        /// How far above where it is sent the knife lands.
        height_offset_m: f64 = 0.0, -0.5..=0.5 => Disarmed;
        /// How long after its time a stroke lands. Targets arrive this much sooner.
        delay_s: f64 = 0.0, -0.2..=0.5 => Disarmed;
        /// From one stroke until that arm can set off for its next head.
        cycle_s: f64 = 3.0, 0.0..=60.0;
        /// How many arms there are, one behind the other.
        arms: usize = 1, 1.0..=8.0 => Disarmed;
        /// How far each arm follows behind the one before.
        arm_spacing_m: f64 = 0.5, 0.0..=3.0 => Disarmed;
        /// How fast an arm moves sideways and up or down.
        travel_m_per_s: f64 = 1.0, 0.01..=20.0;
        /// How far an arm reaches to either side of the camera.
        side_reach_m: f64 = 0.25, 0.01..=3.0;
        /// The lowest that the knife can cut. Applies once the mount is known.
        min_height_m: f64 = 0.0, -1.0..=2.0;
        /// The highest that the knife can cut. Applies once the mount is known.
        max_height_m: f64 = 0.8, -1.0..=2.0;
        /// This near its arm, a target becomes the controller's. At most half of `cutter.distance_m` is used.
        commit_distance_m: f64 = 0.2, 0.1..=5.0;
        /// The advised speed is never above this.
        max_speed_m_per_s: f64 = 0.83, 0.05..=3.0;
        /// A target is withdrawn if the pose has drifted by more than this deviation since it was seen.
        tolerance_m: f64 = 0.04, 0.01..=0.045 => Disarmed;
        /// How far below the top of the crown the stem is cut.
        stem_length_m: f64 = 0.15, 0.02..=0.5 => Disarmed;
    }
    health: Health => Live {
        /// A frame that is older than this, once it has been measured, is late and is not used.
        max_frame_age_s: f64 = 0.3, 0.05..=1.0;
    }
    incidents: Incidents => Restart {
        /// Where the node records incidents. Empty selects `floret/incidents` in `$ROS_HOME`, or in `~/.ros`.
        folder: String = String::new();
        /// The most that this node's incidents take there. The oldest are deleted. 0 records none.
        quota_mb: f64 = 1000.0, 0.0..=1000000.0;
        /// Keep whole frames too, for this much of the end. Each second takes 140 MB of memory at 720p.
        frames_s: f64 = 0.0, 0.0..=30.0;
    }
    log: Log => Restart {
        /// The node's harvest log. Empty selects `floret/harvest.sqlite` in `$ROS_HOME`, or in `~/.ros`.
        file: String = String::new();
    }
    tuning: Tuning => Live {
        /// Where the node's `save` service writes. Empty selects `floret/tuned/NODE.yaml` in `$ROS_HOME`, or in `~/.ros`.
        file: String = String::new();
    }
}
