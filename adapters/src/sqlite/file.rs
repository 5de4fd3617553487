//! Opening the file.

use std::{path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

const SCHEMA: &str = include_str!("schema.sql");

#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfMissing {
    Make,
    Fail,
}

/// Whether there is no file at the path, or one that has never held a store.
pub(super) fn is_missing(path: &Path) -> bool {
    let has_records = || {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.table_exists(None, "records")
    };
    !path.is_file() || has_records().is_ok_and(|has_records| !has_records)
}

pub(super) fn open(path: &Path, if_missing: IfMissing) -> rusqlite::Result<Connection> {
    if if_missing == IfMissing::Fail && is_missing(path) {
        let why = format!("there is no store in {}", path.display());
        return Err(rusqlite::Error::SqliteFailure(
            ffi::Error::new(ffi::SQLITE_CANTOPEN),
            Some(why),
        ));
    }
    let connection = Connection::open(path)?;
    // SQLite's own handler sleeps up to 100 ms, which lets a busy process starve another on the
    // same file.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_micros(500));
        tries < 2_000
    }))?;
    // `secure_delete` is for erasure. `fullfsync` is what makes a commit durable on macOS.
    let set_up = || {
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;",
        )?;
        connection.execute_batch(SCHEMA)
    };
    // Switching a new file to WAL skips the busy handler when two connections race to do it.
    let is_busy = |result: &rusqlite::Result<()>| {
        result
            .as_ref()
            .is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    };
    let mut result = set_up();
    for _ in 0..3 {
        if is_busy(&result) {
            std::thread::sleep(Duration::from_millis(20));
            result = set_up();
        }
    }
    result.map(|()| connection)
}
