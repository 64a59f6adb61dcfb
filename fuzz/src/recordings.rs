//! Bags, and the messages in them.

use anyhow::{Context, Result};
use bytes::Bytes;
use floret_bag::{Bag, inflate};
use floret_core::params::Params;
use floret_core::time::Timestamp;
use floret_pipeline::{Event, Inlet, Message, Role, Source};

use crate::{assert_finite, scratch};

/// The first byte chooses the storage, and whether the rest is one split or two.
pub fn bag(data: &[u8]) -> Result<()> {
    let (kind, content) = data.split_first().context("empty")?;
    let ending = ["mcap", "db3", "mcap.zstd", "db3.zstd"][usize::from(kind % 4)];
    let splits = 1 + kind / 4 % 2;
    let folder = format!("{splits}-{ending}");
    for split in 0..splits {
        scratch::file(&format!("{folder}/row_{split}.{ending}"), content);
    }
    let mut bag = Bag::open(folder.as_ref())?;
    let contents = bag.contents().clone();
    assert_finite([contents.duration_s(), contents.messages() as f64]);
    let topics = Vec::from_iter(contents.topics.keys().map(String::as_str));
    bag.read(&topics, 0..=u64::MAX, |message| {
        drop(inflate(message.data));
        anyhow::Ok(())
    })
}

/// Each message follows a byte for its role and two for its length. All go into one inlet.
pub fn messages(mut data: &[u8]) -> Result<()> {
    use Role::{CameraInfo, Color, Depth, DepthInfo, Right, RightInfo};
    let roles = [&[Color, Depth, Right, CameraInfo, DepthInfo, RightInfo][..], &Role::OF_MACHINE];
    let roles = roles.concat();
    let (mut inlet, mut now_ns) = (Inlet::new(&Params::default())?, 1_000_000_000);
    while let [kind, low, high, rest @ ..] = data {
        let message;
        (message, data) = rest.split_at(rest.len().min(u16::from_le_bytes([*low, *high]).into()));
        let topic = if *kind < 128 { "/topic" } else { "/topic/compressed" };
        let source = Source::plain(roles[usize::from(kind % 128) % roles.len()], topic.into());
        now_ns += 10_000_000;
        let mut events = Vec::new();
        let accepted = Message::decode(&source, &Bytes::copy_from_slice(message))
            .and_then(|message| inlet.accept(Timestamp::from_nanos(now_ns), message, &mut events));
        drop(accepted.map_err(|error| error.to_string()));
        events.iter().for_each(check);
    }
    Ok(())
}

fn check(event: &Event) {
    match event {
        Event::Frame(frame) => {
            let [x, y] = frame.color().size_px().map(|px| px as i32 - 1);
            assert!(frame.color().rgb(x, y).is_some());
            assert_finite(frame.intrinsics().focal_px());
            assert_finite(frame.intrinsics().centre_px());
        }
        Event::Odometry(sample) => {
            assert_finite(sample.ground_from_machine.isometry().to_matrix().iter().copied())
        }
        Event::Mount(mount) => {
            assert_finite(mount.machine_from_camera().isometry().to_matrix().iter().copied())
        }
        Event::Fix(_, position) => assert_finite([position.latitude, position.longitude]),
        Event::Color | Event::Arm(_) | Event::Report(_) => {}
    }
}
