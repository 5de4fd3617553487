//! A thread that owns one connection. The writer commits all waiting jobs together, so they share
//! one `fsync`.

use std::{path::PathBuf, sync::mpsc};

use grantonce_core::{StoreError, StoreResult};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::file::{self, IfMissing};
use crate::failure::Failure;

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
    pub fn start(path: PathBuf, if_missing: IfMissing, role: Role) -> Self {
        let (sender, jobs) = mpsc::channel::<Box<dyn Job>>();
        std::thread::spawn(move || {
            let mut connection = None;
            let connect = || file::open(&path, if_missing);
            if role == Role::Writer {
                // The file is opened at once, and after a failure by the next job.
                connection = connect().ok();
            }
            while let Ok(first) = jobs.recv() {
                let mut batch = vec![first];
                if role == Role::Writer {
                    batch.extend(jobs.try_iter().take(BATCH));
                }
                let committed = run(connect, &mut connection, &mut batch, role);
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
    connect: impl Fn() -> rusqlite::Result<Connection>,
    connection: &mut Option<Connection>,
    batch: &mut [Box<dyn Job>],
    role: Role,
) -> Result<(), Failure> {
    let describe = |error: rusqlite::Error| StoreError(format!("SQLite: {error}"));
    let before = |error| Failure::Rejected(describe(error));
    let connection = match connection {
        Some(connection) => connection,
        None => connection.insert(connect().map_err(before)?),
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
