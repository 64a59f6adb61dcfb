//! The types of message, and the field lists that a bag must carry so that other tools can read it.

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
    SatelliteFix,
    Markers,
    Blob,
}

macro_rules! own {
    ($name:literal) => {
        (
            concat!("floret_interfaces/", $name),
            include_str!(concat!("../../../interfaces/floret_interfaces/msg/", $name, ".msg")),
        )
    };
}

const OWN: [(&str, &str); 4] =
    [own!("HarvestPlan"), own!("HarvestTarget"), own!("CutReport"), own!("Fault")];
/// Each standard type that Floret writes, with its fields as Jazzy has them, separated by commas.
const STANDARD: &[(&str, &str)] = &[
    ("builtin_interfaces/Time", "int32 sec,uint32 nanosec"),
    ("builtin_interfaces/Duration", "int32 sec,uint32 nanosec"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp,string frame_id"),
    ("std_msgs/ColorRGBA", "float32 r,float32 g,float32 b,float32 a"),
    ("std_msgs/UInt8MultiArray", "MultiArrayLayout layout,uint8[] data"),
    ("std_msgs/MultiArrayLayout", "MultiArrayDimension[] dim,uint32 data_offset"),
    ("std_msgs/MultiArrayDimension", "string label,uint32 size,uint32 stride"),
    (
        "sensor_msgs/Image",
        "std_msgs/Header header,uint32 height,uint32 width,string encoding,uint8 is_bigendian,uint32 step,uint8[] data",
    ),
    ("sensor_msgs/CompressedImage", "std_msgs/Header header,string format,uint8[] data"),
    (
        "sensor_msgs/CameraInfo",
        "std_msgs/Header header,uint32 height,uint32 width,string distortion_model,float64[] d,float64[9] k,\
         float64[9] r,float64[12] p,uint32 binning_x,uint32 binning_y,RegionOfInterest roi",
    ),
    (
        "sensor_msgs/RegionOfInterest",
        "uint32 x_offset,uint32 y_offset,uint32 height,uint32 width,bool do_rectify",
    ),
    (
        "nav_msgs/Odometry",
        "std_msgs/Header header,string child_frame_id,geometry_msgs/PoseWithCovariance pose,\
         geometry_msgs/TwistWithCovariance twist",
    ),
    ("geometry_msgs/PoseWithCovariance", "Pose pose,float64[36] covariance"),
    ("geometry_msgs/Pose", "Point position,Quaternion orientation"),
    ("geometry_msgs/Point", "float64 x,float64 y,float64 z"),
    ("geometry_msgs/Quaternion", "float64 x 0,float64 y 0,float64 z 0,float64 w 1"),
    ("geometry_msgs/TwistWithCovariance", "Twist twist,float64[36] covariance"),
    ("geometry_msgs/Twist", "Vector3 linear,Vector3 angular"),
    ("geometry_msgs/Vector3", "float64 x,float64 y,float64 z"),
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header,string child_frame_id,Transform transform",
    ),
    ("geometry_msgs/Transform", "Vector3 translation,Quaternion rotation"),
    ("tf2_msgs/TFMessage", "geometry_msgs/TransformStamped[] transforms"),
    ("visualization_msgs/MarkerArray", "Marker[] markers"),
    (
        "visualization_msgs/Marker",
        "std_msgs/Header header,string ns,int32 id,int32 type,int32 action,geometry_msgs/Pose pose,\
         geometry_msgs/Vector3 scale,std_msgs/ColorRGBA color,builtin_interfaces/Duration lifetime,bool frame_locked,\
         geometry_msgs/Point[] points,std_msgs/ColorRGBA[] colors,string texture_resource,\
         sensor_msgs/CompressedImage texture,UVCoordinate[] uv_coordinates,string text,string mesh_resource,\
         MeshFile mesh_file,bool mesh_use_embedded_materials",
    ),
    ("visualization_msgs/UVCoordinate", "float32 u,float32 v"),
    ("visualization_msgs/MeshFile", "string filename,uint8[] data"),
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
            Self::SatelliteFix => "sensor_msgs/msg/NavSatFix",
            Self::Markers => "visualization_msgs/msg/MarkerArray",
            Self::Blob => "std_msgs/msg/UInt8MultiArray",
        }
    }

    /// Its name, and in MCAP's `ros2msg` encoding its own fields, then those of each type that it uses.
    pub fn definition(self) -> (&'static str, String) {
        let (mut used, mut text, mut next) =
            (vec![self.name().replace("/msg/", "/")], String::new(), 0);
        while let Some(name) = used.get(next).cloned() {
            let fields = fields(&name).unwrap_or_default();
            if next > 0 {
                text += &format!("{}\nMSG: {name}\n", "=".repeat(80));
            }
            text += &fields;
            let package = name.split('/').next().unwrap_or_default();
            for kind in fields.lines().filter_map(|line| line.split([' ', '[']).next()) {
                let kind =
                    if kind.contains('/') { kind.into() } else { format!("{package}/{kind}") };
                if self::fields(&kind).is_some() && !used.contains(&kind) {
                    used.push(kind);
                }
            }
            next += 1;
        }
        (self.name(), text)
    }
}

/// A line each.
fn fields(name: &str) -> Option<String> {
    let of = |table: &[(&str, &'static str)]| {
        table.iter().find(|(known, _)| *known == name).map(|(_, fields)| *fields)
    };
    of(&OWN).map(String::from).or_else(|| Some(of(STANDARD)?.replace(',', "\n") + "\n"))
}
