//! Why something was not granted, sorted by what the caller should do.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Storage failed, or holds something that this version cannot read. Try again.
    Unavailable,
    /// A write may have landed, or may yet land. Try again under the same name.
    Unresolved,
    /// A session holds the data. Try again.
    InUse,
    /// No grant is registered for the product.
    UnknownProduct,
    /// The grant does not fit the data as it stands. The name stays free.
    Refused,
    /// The name is stored with other terms.
    Mismatch,
    /// The request can never succeed.
    Invalid,
    /// The session has ended or is ending.
    Ended,
    /// This ledger never issued the cursor.
    ForeignCursor,
}

impl Reason {
    /// Whether the same call can succeed with nothing else changed.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Unavailable | Self::Unresolved | Self::InUse)
    }

    pub fn because(self, message: impl ToString) -> Error {
        Error {
            reason: self,
            message: message.to_string(),
        }
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl From<crate::StoreError> for Error {
    fn from(cause: crate::StoreError) -> Self {
        Reason::Unavailable.because(format!("storage failed: {cause}"))
    }
}
