//! Feeds Floret's parsers with what libFuzzer makes up. `run.sh` builds and starts it.
//!
//! A refusal is a right answer. A panic, a hang, a huge allocation or a number that is not finite is not.

#![no_main]

mod labels;
mod recordings;
mod scratch;
mod texts;

use std::sync::LazyLock;

type Target = fn(&[u8]) -> anyhow::Result<()>;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("the pool is built once");
    match std::env::var("FLORET_FUZZ_TARGET").unwrap_or_default().as_str() {
        "bag" => recordings::bag,
        "messages" => recordings::messages,
        "parameters" => texts::parameters,
        "calibration" => texts::calibration,
        "sheet" => texts::sheet,
        "stored" => texts::stored,
        "coco_cvat" => labels::coco_cvat,
        "yolo" => labels::yolo,
        other => panic!("there is no target {other:?}; see run.sh"),
    }
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // Wording an error is code too.
    std::hint::black_box(TARGET(data).map_err(|error| format!("{error:#}")).err());
});

#[track_caller]
fn assert_finite<T: Into<f64>>(numbers: impl IntoIterator<Item = T>) {
    for number in numbers.into_iter().map(Into::into) {
        assert!(number.is_finite(), "{number} was handed on");
    }
}
