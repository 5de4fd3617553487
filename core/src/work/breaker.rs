//! Keeps a slow lane from delaying the lanes that share its notices.
//!
//! Quick failures do not count. They delay nobody, and the next job may well succeed.

use std::time::Duration;

/// The time that a lane gets for one lot of new work. What has not begun by then is parked.
pub(super) const FIRST_TRY: Duration = Duration::from_secs(2);
const LONGEST_OPEN: Duration = Duration::from_secs(60);

/// While it is open, new work is parked untried. It stays open twice as long after each slow try.
#[derive(Default)]
pub(super) struct Breaker {
    opened_at: u64,
    length: Duration,
}

impl Breaker {
    pub fn is_open(&self, now: u64) -> bool {
        Duration::from_millis(now.abs_diff(self.opened_at)) < self.length
    }

    /// Learns from a try that has just ended.
    pub fn judge(&mut self, took: Duration, now: u64) {
        self.opened_at = now;
        self.length = if took >= FIRST_TRY {
            (self.length * 2).clamp(FIRST_TRY, LONGEST_OPEN)
        } else {
            Duration::ZERO
        };
    }
}
