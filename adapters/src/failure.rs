use grantonce_core::{StoreError, Written};

/// Why a call to a database has no result.
#[derive(Clone)]
pub(crate) enum Failure {
    /// It changed nothing, and never will.
    Rejected(StoreError),
    /// If it was a write, it may have landed.
    Unknown(StoreError),
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        let (Failure::Rejected(error) | Failure::Unknown(error)) = failure;
        error
    }
}

impl From<Failure> for Written {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Rejected(error) => Self::Rejected(error),
            Failure::Unknown(error) => Self::Unknown(error),
        }
    }
}
