//! One SQLite file, read without writing anything beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};
use tempfile::TempDir;

use crate::packed::{read_bounded, too_large};
use crate::{BagError, Contents, MAX_RECORD_BYTES, Message, Request};

pub struct SqliteFile {
    connection: Connection,
    /// For errors.
    path: PathBuf,
    /// Each one's name and type, by its id.
    topics: BTreeMap<i64, [String; 2]>,
    /// A copy, if the recorder left a write-ahead log that had to be applied.
    _copy: Option<TempDir>,
}

impl SqliteFile {
    pub fn open(file: &Path, path: &Path) -> Result<Option<Self>, BagError> {
        let log =
            file.with_extension(format!("{}-wal", file.extension().unwrap_or_default().display()));
        let copy = log.metadata().is_ok_and(|log| log.len() > 0).then(|| {
            let folder = TempDir::new()?;
            for (source, name) in [(file, "bag"), (&log, "bag-wal")] {
                std::io::copy(
                    &mut fs::File::open(source)?,
                    &mut fs::File::create(folder.path().join(name))?,
                )?;
            }
            Ok(folder)
        });
        let copy =
            copy.transpose().map_err(|cause| BagError::NoRoom { path: path.into(), cause })?;
        let opened = match &copy {
            Some(folder) => Connection::open(folder.path().join("bag")),
            None => Connection::open_with_flags(
                immutable(file),
                OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
            ),
        };
        let read = |connection: Connection| {
            // A view in place of a table could give rows without end.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
            // This lets SQLite read a file that is shorter than its header says.
            connection.pragma_update(None, "writable_schema", true)?;
            // A power cut as a split begins leaves it with no tables.
            if connection
                .query_one("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?
            {
                return Ok(None);
            }
            let topics = (connection.prepare("SELECT rowid, name, type FROM topics")?)
                .query_map([], |row| Ok((row.get(0)?, [row.get(1)?, row.get(2)?])))?
                .collect::<Result<_, _>>()?;
            Ok(Some((connection, topics)))
        };
        let opened = opened.and_then(read).map_err(BagError::sqlite(path))?;
        Ok(opened.map(|(connection, topics)| Self {
            connection,
            path: path.into(),
            topics,
            _copy: copy,
        }))
    }

    pub fn contents(&self) -> Result<Contents, BagError> {
        let mut contents = Contents::default();
        self.topics.values().for_each(|[name, type_name]| contents.add_topic(name, type_name, 0));
        contents.is_cut_short = self.list("", |_, [name, type_name], ns| {
            contents.add_topic(name, type_name, 1);
            contents.add_time(ns);
            Ok::<_, BagError>(())
        })?;
        Ok(contents)
    }

    pub fn read<E: From<BagError>>(
        &self,
        request: &Request,
        visit: &mut impl FnMut(Message) -> Result<(), E>,
    ) -> Result<(), E> {
        // Sorting a damaged table would give nothing, and few tables need it.
        let (mut is_in_order, mut latest_ns) = (true, 0);
        let is_damaged = self.list("", |_, _, ns| {
            is_in_order &= std::mem::replace(&mut latest_ns, ns) <= ns;
            Ok::<_, BagError>(())
        })?;
        let order = if is_damaged || is_in_order || request.is_as_written {
            ""
        } else {
            "ORDER BY timestamp, rowid"
        };
        let listed = self.list(order, |row, [topic, _], log_time_ns| {
            if !request.times_ns.contains(&log_time_ns) || !request.topics.contains(&topic.as_str())
            {
                return Ok(());
            }
            let blob = self.connection.blob_open(MAIN_DB, "messages", "data", row, true).ok();
            if blob.as_ref().is_some_and(|blob| blob.len() > MAX_RECORD_BYTES) {
                return Err(BagError::io(&self.path)(too_large()).into());
            }
            let data = blob.and_then(|blob| {
                let length = blob.len() as u64;
                read_bounded(blob, length).ok()
            });
            // An empty message is counted as unusable by whoever decodes it.
            visit(Message { topic, log_time_ns, data: data.unwrap_or_default() })
        });
        listed.map(drop)
    }

    /// Visits each message's row, topic and log time, and says whether damage ended that early.
    fn list<E: From<BagError>>(
        &self,
        order: &str,
        mut visit: impl FnMut(i64, &[String; 2], u64) -> Result<(), E>,
    ) -> Result<bool, E> {
        let error = BagError::sqlite(&self.path);
        let query = format!("SELECT rowid, topic_id, timestamp FROM messages NOT INDEXED {order}");
        let mut statement = self.connection.prepare(&query).map_err(&error)?;
        let rows = statement
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, i64>(2)?)))
            .map_err(&error)?;
        for (count, row) in rows.enumerate() {
            match row {
                Ok((row, topic, ns)) => self
                    .topics
                    .get(&topic)
                    .map_or(Ok(()), |topic| visit(row, topic, ns.max(0) as u64))?,
                Err(cause)
                    if count > 0
                        && cause.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) =>
                {
                    return Ok(true);
                }
                Err(cause) => return Err(error(cause).into()),
            }
        }
        Ok(false)
    }
}

/// Opened so, SQLite takes no lock and makes no journal.
fn immutable(file: &Path) -> String {
    let escaped: String =
        file.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?immutable=1")
}
