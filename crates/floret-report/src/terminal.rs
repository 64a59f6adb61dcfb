//! What long jobs show while they run, and say when they end.

/// Drawn only on a terminal.
pub fn progress(count: Option<u64>) -> indicatif::ProgressBar {
    use indicatif::{ProgressBar, ProgressFinish};
    count
        .map_or_else(ProgressBar::new_spinner, ProgressBar::new)
        .with_finish(ProgressFinish::AndClear)
}

/// As in "1 run" and "2 runs".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
