//! Every limit in one place. Together they keep a record inside one DynamoDB item (409,600 bytes).

/// Bytes in a Once name or a product id.
pub const NAME_BYTES: usize = 512;
/// Bytes in a note.
pub const NOTE_BYTES: usize = 2_000;
/// Levels of nesting in data and in a request.
pub const DEPTH: usize = 32;
/// Bytes in one entry, as JSON.
pub const ENTRY_BYTES: usize = 16 * 1024;
/// Bytes in a player's data, as JSON.
pub const DATA_BYTES: usize = 320 * 1024;
/// Bytes in an encoded record.
pub const RECORD_BYTES: usize = 400_000;
/// The most entries that a record can be told to keep.
pub const RECENT: usize = 1_000;
/// Entries in one page.
pub const PAGE: usize = 200;
/// Bytes of entries that a session may hold pending.
pub const PENDING_BYTES: usize = 32 * 1024;
/// Deferred receipts in a record. Older ones move to a shelf.
pub const DEFERRED: usize = 5;
/// Gift intents that wait for their receipts. As many withdrawn ones are remembered.
pub const INTENTS: usize = 8;
/// Refunds that wait for their grants. As many may wait for a session's holder.
pub const WAITING_REFUNDS: usize = 100;
/// Entries that a refund reads to learn what has become of its values.
pub const TRAIL: u64 = 10_000;
/// Owed entries in a delivered mark.
pub const OWED: usize = 1_000;
/// Owed entries whose error is kept with them.
pub const OWED_ERRORS: usize = 10;

/// Shortens an error's text before it is stored.
pub(crate) fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(240)].to_owned()
}
