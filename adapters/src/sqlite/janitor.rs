//! A thread that makes deleted things gone: it removes expired tombstones, and empties the log,
//! which holds old copies of pages.
//!
//! Emptying the log keeps writers out while it waits for readers, such as a backup. So it waits
//! only for a moment, and tries again later.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::file;

const ROUND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_millis(20);

pub(super) struct Janitor {
    log_is_dirty: Arc<AtomicBool>,
    calls: mpsc::Sender<oneshot::Sender<()>>,
}

impl Janitor {
    pub fn start(path: PathBuf) -> Self {
        let log_is_dirty = Arc::new(AtomicBool::new(false));
        let is_dirty = log_is_dirty.clone();
        let (calls, called) = mpsc::channel::<oneshot::Sender<()>>();
        std::thread::spawn(move || {
            let mut connection = None;
            loop {
                let caller = match called.recv_timeout(ROUND) {
                    Err(RecvTimeoutError::Disconnected) => return,
                    caller => caller.ok(),
                };
                let _tried_again_next_round = round(&path, &mut connection, &is_dirty);
                if let Some(caller) = caller {
                    let _caller_gone = caller.send(());
                }
            }
        });
        Self {
            log_is_dirty,
            calls,
        }
    }

    /// Something has been deleted, and must soon leave the log too.
    pub fn note_deletion(&self) {
        self.log_is_dirty.store(true, SeqCst);
    }

    /// The same, with one try before it returns, since a command may be about to end.
    pub async fn clean_up_now(&self) {
        self.note_deletion();
        let (caller, tried) = oneshot::channel();
        let _stopped = self.calls.send(caller);
        let _stopped = tried.await;
    }
}

fn round(
    path: &Path,
    connection: &mut Option<Connection>,
    is_dirty: &AtomicBool,
) -> rusqlite::Result<()> {
    let db = match connection {
        Some(db) => db,
        None => connection.insert(connect(path)?),
    };
    // Asking first takes no lock.
    let expired = "FROM records WHERE expires < unixepoch() * 1000";
    if db
        .prepare_cached(&format!("SELECT 1 {expired}"))?
        .exists([])?
    {
        db.execute(&format!("DELETE {expired}"), [])?;
        is_dirty.store(true, SeqCst);
    }
    if is_dirty.swap(false, SeqCst) {
        let was_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        is_dirty.fetch_or(was_busy.unwrap_or(true), SeqCst);
    }
    Ok(())
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = file::open(path, file::IfMissing::Fail)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}
