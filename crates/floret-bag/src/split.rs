//! One storage file of either kind, packed or not.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::mcap_file::McapFile;
use crate::sqlite_file::SqliteFile;
use crate::{BagError, Contents, Message, Request, packed};

const ENDINGS: [&str; 2] = [".mcap", ".db3"];

/// In lower case, and without `.zstd`. `None` unless it is a storage file.
pub fn storage_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".zstd");
    // macOS leaves a hidden twin beside each file that it copies.
    (ENDINGS.iter().any(|end| name.ends_with(end)) && !name.starts_with("._")).then(|| name.into())
}

/// The recording's name and the split's number, as in `row_3.mcap`.
pub fn numbered(path: &Path) -> Option<(String, u64)> {
    let name = storage_name(path)?;
    let (recording, number) = name.rsplit_once('.')?.0.rsplit_once('_')?;
    Some((recording.into(), number.parse().ok()?))
}

enum Storage {
    Mcap(Box<McapFile>),
    Sqlite(SqliteFile),
    /// A power cut can leave the newest split empty, or full of zeros.
    Blank,
}

pub struct Split {
    pub path: PathBuf,
    storage: Storage,
    is_cut_short: bool,
}

impl Split {
    pub fn open(path: &Path) -> Result<Self, BagError> {
        let is_packed = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("zstd"));
        // The temporary file's name goes when this returns. The open file lasts, and a killed run leaves nothing.
        let unpacked = is_packed.then(|| packed::unpack(path)).transpose()?;
        let plain = unpacked.as_ref().map_or(path, |(file, _)| file.path());
        let (file, mut start) = (File::open(plain).map_err(BagError::io(path))?, Vec::new());
        (&file).take(8).read_to_end(&mut start).map_err(BagError::io(path))?;
        let storage = match storage_name(path).is_some_and(|name| name.ends_with(".db3")) {
            _ if start.iter().all(|byte| *byte == 0) => Storage::Blank,
            true => SqliteFile::open(plain, path)?.map_or(Storage::Blank, Storage::Sqlite),
            false => Storage::Mcap(McapFile::open(file, path).into()),
        };
        Ok(Self {
            path: path.into(),
            storage,
            is_cut_short: unpacked.is_some_and(|(_, is_cut)| is_cut),
        })
    }

    pub fn contents(&self) -> Result<Contents, BagError> {
        let mut contents = match &self.storage {
            Storage::Mcap(file) => file.contents()?,
            Storage::Sqlite(file) => file.contents()?,
            Storage::Blank => Contents::default(),
        };
        contents.is_cut_short |= self.is_cut_short || matches!(self.storage, Storage::Blank);
        Ok(contents)
    }

    pub fn read<E: From<BagError>>(
        &self,
        request: &Request,
        visit: &mut impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.storage {
            Storage::Mcap(file) => file.read(request, visit),
            Storage::Sqlite(file) => file.read(request, visit),
            Storage::Blank => Ok(()),
        }
    }
}
