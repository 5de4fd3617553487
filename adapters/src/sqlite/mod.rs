//! One SQLite file. A write is on disk before it is answered, and any number of processes may share
//! the file.

mod file;
mod janitor;
mod outbox;
mod worker;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use grantonce_core::{
    Archived, Id, Listing, Outbox, Seq, Store, StoreResult, Stored, Write, Written,
};
use rusqlite::{Connection, OptionalExtension, Row, params, types::Type};

use self::{
    file::IfMissing,
    janitor::Janitor,
    worker::{Role, Worker},
};

pub struct SqliteStore {
    reader: Worker,
    writer: Worker,
    janitor: Janitor,
}

impl SqliteStore {
    /// The file and its tables are made on first use.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::start(path.into(), IfMissing::Make)
    }

    /// Every call fails while there is no store in the file. An empty store in its place would grant
    /// old receipts again.
    pub fn existing(path: impl Into<PathBuf>) -> Self {
        Self::start(path.into(), IfMissing::Fail)
    }

    /// Whether there is no file at the path, or one that has never held a store.
    pub fn is_missing(path: &Path) -> bool {
        file::is_missing(path)
    }

    fn start(path: PathBuf, if_missing: IfMissing) -> Self {
        Self {
            reader: Worker::start(path.clone(), if_missing, Role::Reader),
            writer: Worker::start(path.clone(), if_missing, Role::Writer),
            janitor: Janitor::start(path),
        }
    }
}

fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let revision = row.get_ref("revision")?.as_str()?.parse();
    let revision = revision.map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(error))
    })?;
    Ok(Stored {
        revision,
        bytes: row.get_ref("bytes")?.as_bytes()?.to_vec(),
    })
}

fn swap(db: &Connection, key: &str, write: &Write) -> rusqlite::Result<Written> {
    let revision = write.record.revision.to_string();
    let bytes = &write.record.bytes;
    let changed = match write.expected {
        None => {
            let sql = "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
            let values = params![key, revision, write.expires, bytes];
            db.prepare_cached(sql)?.execute(values)?
        }
        Some(expected) => {
            let sql = "UPDATE records SET revision = ?, expires = ?, bytes = ?
                       WHERE key = ? AND revision = ?";
            let values = params![revision, write.expires, bytes, key, expected.to_string()];
            db.prepare_cached(sql)?.execute(values)?
        }
    };
    if changed == 0 {
        return Ok(Written::Conflict);
    }
    if let Some(notice) = &write.notice {
        let sql = "INSERT INTO outbox (key, notice) VALUES (?, ?)";
        db.prepare_cached(sql)?.execute([key, notice])?;
    }
    Ok(Written::Stored)
}

fn ledger_key(key: &str, ledger: Id) -> String {
    format!("{key}#{ledger}")
}

/// The first text that sorts after everything with this prefix.
fn past(prefix: &str) -> String {
    format!("{prefix}{}", char::MAX)
}

fn clamp(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[async_trait]
impl Store for SqliteStore {
    async fn read(&self, key: &str) -> StoreResult<Option<Stored>> {
        let key = key.to_owned();
        let sql = "SELECT revision, bytes FROM records WHERE key = ?";
        self.reader
            .query(move |db| db.prepare_cached(sql)?.query_row([&key], stored).optional())
            .await
    }

    async fn write(&self, key: &str, write: &Write) -> Written {
        let key = key.to_owned();
        let write = write.clone();
        self.writer
            .call(move |db| swap(db, &key, &write))
            .await
            .unwrap_or_else(Written::from)
    }

    async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing> {
        let range = [
            from.map_or_else(|| prefix.to_owned(), |last| last + "\0"),
            past(prefix),
        ];
        let sql = "SELECT key, revision, bytes FROM records
                   WHERE key >= ? AND key < ? ORDER BY key LIMIT 100";
        let page = move |db: &Connection| {
            db.prepare_cached(sql)?
                .query_map(range.each_ref(), |row| Ok((row.get(0)?, stored(row)?)))?
                .collect()
        };
        let records: Vec<(String, Stored)> = self.reader.query(page).await?;
        Ok(Listing {
            next: records.last().map(|(key, _)| key.clone()),
            records,
        })
    }

    async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()> {
        let ledger = ledger_key(key, ledger);
        let entries = entries.to_vec();
        let put = move |db: &Connection| {
            let mut put =
                db.prepare_cached("INSERT OR REPLACE INTO archive VALUES (?, ?, ?, ?)")?;
            entries.iter().try_for_each(|entry| {
                put.execute(params![ledger, entry.seq.0, entry.name, entry.bytes])
                    .map(drop)
            })
        };
        self.writer.query(put).await
    }

    async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>> {
        let wanted = [ledger_key(key, ledger), name.to_owned()];
        let sql = "SELECT CAST(bytes AS BLOB) FROM archive WHERE ledger = ? AND name = ?";
        self.reader
            .query(move |db| {
                db.prepare_cached(sql)?
                    .query_row(wanted.each_ref(), |row| row.get(0))
                    .optional()
            })
            .await
    }

    async fn page(
        &self,
        key: &str,
        ledger: Id,
        after: Seq,
        limit: usize,
    ) -> StoreResult<Vec<Vec<u8>>> {
        let ledger = ledger_key(key, ledger);
        let after = clamp(after.0);
        let limit = clamp(limit);
        let sql = "SELECT CAST(bytes AS BLOB) FROM archive
                   WHERE ledger = ? AND seq > ? ORDER BY seq LIMIT ?";
        self.reader
            .query(move |db| {
                db.prepare_cached(sql)?
                    .query_map(params![ledger, after, limit], |row| row.get(0))?
                    .collect()
            })
            .await
    }

    async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()> {
        // In slices, so that purchases get their turn at the file.
        let sql = "DELETE FROM archive
                   WHERE rowid IN (SELECT rowid FROM archive WHERE ledger = ? LIMIT 2000)";
        loop {
            let ledger = ledger_key(key, ledger);
            if self
                .writer
                .query(move |db| db.execute(sql, [&ledger]))
                .await?
                == 0
            {
                break;
            }
        }
        let notices = [key.to_owned(), ledger.to_string()];
        let sql = "DELETE FROM outbox WHERE key = ? AND instr(notice, ?)";
        self.writer
            .query(move |db| db.execute(sql, notices.each_ref()))
            .await?;
        self.janitor.clean_up_now().await;
        Ok(())
    }

    async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()> {
        let shelf = shelf.to_owned();
        let id = id.to_owned();
        let is_deletion = bytes.is_none();
        let shelve = move |db: &Connection| match &bytes {
            Some(bytes) => db.execute(
                "INSERT OR REPLACE INTO shelves VALUES (?, ?, ?)",
                params![shelf, id, bytes],
            ),
            None => db.execute(
                "DELETE FROM shelves WHERE shelf = ? AND id = ?",
                [&shelf, &id],
            ),
        };
        self.writer.query(shelve).await?;
        if is_deletion {
            self.janitor.note_deletion();
        }
        Ok(())
    }

    async fn browse(
        &self,
        shelf: &str,
        from: &str,
        limit: usize,
    ) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let shelf = shelf.to_owned();
        let from = from.to_owned();
        let limit = clamp(limit);
        let sql = "SELECT id, bytes FROM shelves WHERE shelf = ? AND id >= ? ORDER BY id LIMIT ?";
        self.reader
            .query(move |db| {
                db.prepare_cached(sql)?
                    .query_map(params![shelf, from, limit], |row| row.try_into())?
                    .collect()
            })
            .await
    }

    fn outbox(&self) -> Option<&dyn Outbox> {
        Some(self)
    }
}
