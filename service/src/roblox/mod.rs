//! Roblox's notifications.

mod chores;
mod inbox;
mod notification;
pub mod signature;

pub use self::inbox::{Inbox, Kept, KeptPage};
pub(crate) use self::{
    chores::{Chore, Chores},
    inbox::Done,
};
