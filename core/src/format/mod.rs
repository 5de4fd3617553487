//! What is stored, as bytes.

pub mod codec;
pub mod probe;
