//! The field lists that a bag must carry, so that other tools can read it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    Image,
    CompressedImage,
    CameraInfo,
    Odometry,
    Transforms,
    Speed,
    Flag,
    CutReport,
    HarvestPlan,
}

/// A type's name and its fields, separated by commas.
type Definition = (&'static str, &'static str);

const HEADER: [Definition; 2] = [
    ("std_msgs/Header", "builtin_interfaces/Time stamp,string frame_id"),
    ("builtin_interfaces/Time", "int32 sec,uint32 nanosec"),
];
const REGION: [Definition; 1] = [(
    "sensor_msgs/RegionOfInterest",
    "uint32 x_offset,uint32 y_offset,uint32 height,uint32 width,bool do_rectify",
)];
const GEOMETRY: [Definition; 7] = [
    ("geometry_msgs/PoseWithCovariance", "Pose pose,float64[36] covariance"),
    ("geometry_msgs/Pose", "Point position,Quaternion orientation"),
    ("geometry_msgs/Point", "float64 x,float64 y,float64 z"),
    ("geometry_msgs/Quaternion", "float64 x 0,float64 y 0,float64 z 0,float64 w 1"),
    ("geometry_msgs/TwistWithCovariance", "Twist twist,float64[36] covariance"),
    ("geometry_msgs/Twist", "Vector3 linear,Vector3 angular"),
    ("geometry_msgs/Vector3", "float64 x,float64 y,float64 z"),
];
const TRANSFORM: [Definition; 4] = [
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header,string child_frame_id,Transform transform",
    ),
    ("geometry_msgs/Transform", "Vector3 translation,Quaternion rotation"),
    GEOMETRY[3],
    GEOMETRY[6],
];

impl Schema {
    pub fn name(self) -> &'static str {
        match self {
            Self::Image => "sensor_msgs/msg/Image",
            Self::CompressedImage => "sensor_msgs/msg/CompressedImage",
            Self::CameraInfo => "sensor_msgs/msg/CameraInfo",
            Self::Odometry => "nav_msgs/msg/Odometry",
            Self::Transforms => "tf2_msgs/msg/TFMessage",
            Self::Speed => "std_msgs/msg/Float64",
            Self::Flag => "std_msgs/msg/Bool",
            Self::CutReport => "floret_interfaces/msg/CutReport",
            Self::HarvestPlan => "floret_interfaces/msg/HarvestPlan",
        }
    }

    /// In MCAP's `ros2msg` encoding: the type's own fields, then those of each type that it uses.
    /// `None` for a type that Floret only reads.
    pub fn definition(self) -> Option<String> {
        let (fields, nested): (&str, &[Definition]) = match self {
            Self::Image => (
                "uint32 height,uint32 width,string encoding,uint8 is_bigendian,uint32 step,uint8[] data",
                &[],
            ),
            Self::CameraInfo => (
                "uint32 height,uint32 width,string distortion_model,float64[] d,float64[9] k,\
                 float64[9] r,float64[12] p,uint32 binning_x,uint32 binning_y,RegionOfInterest roi",
                &REGION,
            ),
            Self::Odometry => (
                "string child_frame_id,geometry_msgs/PoseWithCovariance pose,\
                 geometry_msgs/TwistWithCovariance twist",
                &GEOMETRY,
            ),
            Self::Transforms => ("geometry_msgs/TransformStamped[] transforms", &TRANSFORM),
            _ => return None,
        };
        let header = if self == Self::Transforms { "" } else { "std_msgs/Header header," };
        let rule = "=".repeat(80);
        let used = HEADER
            .iter()
            .chain(nested)
            .map(|(name, fields)| format!("{rule},MSG: {name},{fields},"));
        Some(format!("{header}{fields},{}", used.collect::<String>()).replace(',', "\n"))
    }
}
