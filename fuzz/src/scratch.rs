//! Inputs as files, in the working folder that `run.sh` makes.

use std::fs;
use std::path::PathBuf;

pub fn file(name: &str, content: &[u8]) -> PathBuf {
    let path = PathBuf::from(".").join(name);
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(&path, content)).expect("the working folder is writable");
    path
}
