//! The standard outputs beside the plan. Each is made only while something listens, on a thread of its own.

use std::thread::JoinHandle;

use anyhow::Result;
use floret_core::detection::Detection;
use floret_core::engine::Core;
use floret_msgs::Schema;
use floret_pipeline::{Inlet, Perceived};
use floret_report::Overlay;
use floret_ros::convert;
use r2r::geometry_msgs::msg::{Point, Pose, PoseWithCovariance, Vector3};
use r2r::std_msgs::msg::Header;
use r2r::vision_msgs::msg::{
    BoundingBox2D, BoundingBox3D, Detection2D, Detection2DArray, Detection3D, Detection3DArray,
    ObjectHypothesis, ObjectHypothesisWithPose, Point2D, Pose2D,
};
use r2r::{Publisher, PublisherUntyped, QosProfile};

use crate::worker::Worker;

/// A head that is no longer tracked leaves the viewer after this.
const MARKER_LIFETIME_S: i32 = 1;

#[derive(Clone)]
struct Scene {
    overlay: Overlay,
    camera_frame: String,
    odometry_frame: String,
}

#[derive(Clone)]
struct Publishers {
    boxes: Publisher<Detection2DArray>,
    balls: Publisher<Detection3DArray>,
    markers: PublisherUntyped,
    picture: PublisherUntyped,
    jpeg: PublisherUntyped,
}

pub struct Views {
    publishers: Publishers,
    /// A frame that waits for its pose, and the heads that its detections have turned out to be.
    held: Option<(Perceived, Vec<Option<u64>>)>,
    worker: Worker<Scene, Result<()>>,
}

impl Views {
    pub fn new(ros: &mut r2r::Node) -> Result<Self> {
        let qos = || QosProfile::default().keep_last(2);
        let publishers = Publishers {
            boxes: ros.create_publisher("~/detections", qos())?,
            balls: ros.create_publisher("~/detections_3d", qos())?,
            markers: ros.create_publisher_untyped("~/markers", Schema::Markers.name(), qos())?,
            picture: ros.create_publisher_untyped("~/annotated", Schema::Image.name(), qos())?,
            jpeg: ros.create_publisher_untyped(
                "~/annotated/compressed",
                Schema::CompressedImage.name(),
                qos(),
            )?,
        };
        let own = publishers.clone();
        Ok(Self { publishers, held: None, worker: Worker::start(move |scene| own.publish(&scene)) })
    }

    /// Call it before the core is given the frame's observation.
    pub fn add(&mut self, perceived: &Perceived, core: &Core, inlet: &Inlet) -> Result<()> {
        self.release(core, inlet);
        if self.publishers.listened()?.contains(&true) {
            self.held = Some((perceived.clone(), vec![None; perceived.detections.len()]));
        }
        self.worker.results.try_recv().unwrap_or(Ok(()))
    }

    /// Call it after each step of the core.
    pub fn follow(&mut self, core: &Core, inlet: &Inlet) {
        let Some((perceived, ids)) = &mut self.held else { return };
        let stamp = perceived.frame.stamp;
        for ((_, index), id) in core.identified().iter().filter(|((own, _), _)| *own == stamp) {
            ids.get_mut(*index).into_iter().for_each(|slot| *slot = Some(*id));
        }
        if !core.is_waiting(stamp) {
            self.release(core, inlet);
        }
    }

    pub fn close(self) -> JoinHandle<()> {
        self.worker.close()
    }

    fn release(&mut self, core: &Core, inlet: &Inlet) {
        if let Some((perceived, ids)) = self.held.take() {
            let overlay =
                Overlay { perceived, ids, heads: core.heads().collect(), plan: core.plan() };
            let (camera_frame, odometry_frame) =
                (inlet.camera_frame().into(), inlet.ground_frame().into());
            self.worker.offer(Scene { overlay, camera_frame, odometry_frame });
        }
    }
}

impl Publishers {
    fn listened(&self) -> Result<[bool; 5]> {
        let counts = [
            self.boxes.get_inter_process_subscription_count()?,
            self.balls.get_inter_process_subscription_count()?,
            self.markers.get_inter_process_subscription_count()?,
            self.picture.get_inter_process_subscription_count()?,
            self.jpeg.get_inter_process_subscription_count()?,
        ];
        Ok(counts.map(|count| count > 0))
    }

    fn publish(&self, Scene { overlay, camera_frame, odometry_frame }: &Scene) -> Result<()> {
        let ([boxes, balls, markers, picture, jpeg], stamp) =
            (self.listened()?, overlay.perceived.frame.stamp);
        let header = Header { stamp: convert::time(stamp), frame_id: camera_frame.clone() };
        if boxes {
            self.boxes.publish(&in_image(overlay, &header))?;
        }
        if balls {
            self.balls.publish(&in_space(overlay, &header))?;
        }
        if markers {
            let ground = floret_msgs::ground_frame(&overlay.plan, odometry_frame);
            self.markers.publish_raw(&floret_msgs::encode_markers(
                stamp,
                ground,
                &overlay.balls(),
                MARKER_LIFETIME_S,
            )?)?;
        }
        if picture || jpeg {
            let sketch = overlay.picture(if overlay.plan.run_id.is_some() {
                "armed"
            } else {
                "disarmed"
            })?;
            if picture {
                self.picture.publish_raw(&floret_msgs::encode_color(
                    stamp,
                    camera_frame,
                    &sketch.to_image()?,
                )?)?;
            }
            if jpeg {
                let file = sketch.to_jpeg_of(Overlay::JPEG_QUALITY)?;
                self.jpeg.publish_raw(&floret_msgs::encode_jpeg(stamp, camera_frame, &file)?)?;
            }
        }
        Ok(())
    }
}

fn in_image(Overlay { perceived, ids, .. }: &Overlay, header: &Header) -> Detection2DArray {
    let detections = perceived.detections.iter().zip(ids).map(|(found, id)| {
        let [x, y] = found.bounds.centre_px().map(f64::from);
        let (size_x, size_y) = (found.bounds.width().into(), found.bounds.height().into());
        Detection2D {
            header: header.clone(),
            results: results(found, Pose::default()),
            bbox: BoundingBox2D {
                center: Pose2D { position: Point2D { x, y }, theta: 0.0 },
                size_x,
                size_y,
            },
            id: text(id),
        }
    });
    Detection2DArray { header: header.clone(), detections: detections.collect() }
}

/// Those that were sized, each as a cube about the middle of its rim.
fn in_space(Overlay { perceived, ids, .. }: &Overlay, header: &Header) -> Detection3DArray {
    let seen = perceived.detections.iter().zip(&perceived.observation.sightings).zip(ids);
    let detections = seen.filter_map(|((found, sighting), id)| {
        let measured = sighting.size.as_ref().ok()?;
        let ([x, y, z], side_m) = (measured.rim_centre.coords.into(), measured.size.diameter_m);
        let center = Pose { position: Point { x, y, z }, ..Default::default() };
        Some(Detection3D {
            header: header.clone(),
            results: results(found, center.clone()),
            bbox: BoundingBox3D { center, size: Vector3 { x: side_m, y: side_m, z: side_m } },
            id: text(id),
        })
    });
    Detection3DArray { header: header.clone(), detections: detections.collect() }
}

fn results(found: &Detection, pose: Pose) -> Vec<ObjectHypothesisWithPose> {
    let hypothesis = ObjectHypothesis { class_id: found.class.clone(), score: found.score.into() };
    vec![ObjectHypothesisWithPose {
        hypothesis,
        pose: PoseWithCovariance { pose, ..Default::default() },
    }]
}

fn text(id: &Option<u64>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}
