//! The decisions. Each is a pure function from [`Facts`] to a [`Plan`], which the driver carries
//! out. A decision may run many times, so it changes nothing itself.

pub mod deferred;
pub mod delivery;
pub mod dismissal;
pub mod erase;
mod facts;
pub mod gift;
pub mod grant;
pub mod import;
pub mod intent;
pub mod lease;
pub mod refund;

pub(crate) use self::facts::{Facts, Fetched, LastBeat, Need};
use crate::{Error, Record};

/// What to do about a record.
pub(crate) enum Plan<T> {
    /// Store this record, then give the answer.
    Commit(Record, T),
    /// Store this record, then decide again.
    Prepare(Record),
    /// Store a record from elsewhere exactly as it is, under its own revision count.
    Restore(Record, u64, T),
    /// Nothing needs storing.
    Answer(T),
    /// An answer that a write still in flight could make false. The driver first makes sure that
    /// none can land.
    Deny(T),
    /// Refuse, and try to store this record, which holds a trace of the refusal.
    Defer(Record, Error),
}

/// Why a decision has no plan.
pub(crate) enum Stop {
    /// The driver fetches this, and decides again.
    Need(Need),
    Refuse(Error),
}

pub(crate) type Decided<T> = Result<Plan<T>, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refuse(error)
    }
}

impl<T> Plan<T> {
    /// Stores a record only if it has gained an entry.
    pub fn commit_if_longer(facts: &Facts, record: Record, answer: T) -> Self {
        if record.ledger().length() > facts.ledger().length() {
            Self::Commit(record, answer)
        } else {
            Self::Answer(answer)
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Plan<U> {
        match self {
            Self::Commit(record, answer) => Plan::Commit(record, change(answer)),
            Self::Prepare(record) => Plan::Prepare(record),
            Self::Restore(record, count, answer) => Plan::Restore(record, count, change(answer)),
            Self::Answer(answer) => Plan::Answer(change(answer)),
            Self::Deny(answer) => Plan::Deny(change(answer)),
            Self::Defer(record, error) => Plan::Defer(record, error),
        }
    }
}
