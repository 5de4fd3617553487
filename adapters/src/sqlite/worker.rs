//! A thread that owns one connection. The writer commits all waiting jobs together, so they share
//! one `fsync`.

use std::{
    path::{Path, PathBuf},
    sync::mpsc,
    time::Duration,
};

use grantonce_core::{StoreError, StoreResult};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::oneshot;

use crate::failure::Failure;

const SCHEMA: &str = include_str!("schema.sql");

const BATCH: usize = 512;

trait Job: Send {
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()>;
    fn answer(self: Box<Self>, committed: Result<(), Failure>);
}

struct Call<F, T> {
    work: F,
    result: Option<T>,
    reply: oneshot::Sender<Result<T, Failure>>,
}

impl<T: Send, F: FnMut(&Connection) -> rusqlite::Result<T> + Send> Job for Call<F, T> {
    fn run(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        if !self.reply.is_closed() {
            self.result = Some((self.work)(connection)?);
        }
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<(), Failure>) {
        let Self { result, reply, .. } = *self;
        if let Some(answer) = committed.map(|()| result).transpose() {
            let _caller_gone = reply.send(answer);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Reader,
    Writer,
}

pub(super) struct Worker(mpsc::Sender<Box<dyn Job>>);

impl Worker {
    pub fn start(path: PathBuf, role: Role) -> Self {
        let (sender, jobs) = mpsc::channel::<Box<dyn Job>>();
        std::thread::spawn(move || {
            let mut connection = None;
            if role == Role::Writer {
                // The file is made at once, and after a failure by the next job.
                connection = connect(&path).ok();
            }
            while let Ok(first) = jobs.recv() {
                let mut batch = vec![first];
                if role == Role::Writer {
                    batch.extend(jobs.try_iter().take(BATCH));
                }
                let committed = run(&path, &mut connection, &mut batch, role);
                for job in batch {
                    job.answer(committed.clone());
                }
            }
        });
        Self(sender)
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        let call = Call {
            work,
            result: None,
            reply,
        };
        // If the thread has stopped, the reply is dropped, and that is reported below.
        let _ = self.0.send(Box::new(call));
        answer.await.unwrap_or_else(|_| {
            Err(Failure::Unknown(StoreError(
                "the SQLite thread has stopped".into(),
            )))
        })
    }

    pub async fn query<T: Send + 'static>(
        &self,
        work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> StoreResult<T> {
        Ok(self.call(work).await?)
    }
}

fn run(
    path: &Path,
    connection: &mut Option<Connection>,
    batch: &mut [Box<dyn Job>],
    role: Role,
) -> Result<(), Failure> {
    let describe = |error: rusqlite::Error| StoreError(format!("SQLite: {error}"));
    let before = |error| Failure::Rejected(describe(error));
    let connection = match connection {
        Some(connection) => connection,
        None => connection.insert(connect(path).map_err(before)?),
    };
    if role == Role::Reader {
        return batch
            .iter_mut()
            .try_for_each(|job| job.run(connection))
            .map_err(before);
    }
    let transaction = connection
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(before)?;
    batch
        .iter_mut()
        .try_for_each(|job| job.run(&transaction))
        .map_err(before)?;
    transaction
        .commit()
        .map_err(|error| Failure::Unknown(describe(error)))
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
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
