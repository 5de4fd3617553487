//! How far a copy of the data has come along the ledger.

use serde::{Deserialize, Serialize};

use crate::{Id, Seq, limits, model::json::is_default};

/// The last entry that a copy of the game's data includes. Before the first, only `seq` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: u64,
}

/// An entry that a copy has passed and does not include yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owed {
    pub seq: Seq,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: String,
}

/// Where the last saved copy of the game's data stands.
#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    pub cursor: Cursor,
    #[serde(default)]
    pub owed: Vec<Owed>,
}

/// How far the game's own saved data has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    pub seq: Seq,
    #[serde(skip_serializing_if = "is_default")]
    pub owed: Vec<Owed>,
    /// The profile that took this ledger from its start. If that one comes with no cursor, it was
    /// rolled back, not wiped.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: Option<String>,
    /// A cursor that the game showed and this ledger never issued.
    #[serde(skip_serializing_if = "is_default")]
    pub foreign: Option<Cursor>,
    /// Where support has said that the foreign cursor should go on from.
    #[serde(skip_serializing_if = "is_default")]
    pub repair: Option<Cursor>,
}

impl Mark {
    pub fn covers(&self, seq: Seq) -> bool {
        seq <= self.seq && !owes(&self.owed, seq)
    }

    /// The game shows a cursor that this ledger never issued, and support has not said where it
    /// should go on.
    pub fn needs_repair(&self) -> bool {
        self.foreign.is_some() && self.repair.is_none()
    }

    /// What was once delivered stays delivered, so reports may come in any order, and from a
    /// rolled-back profile.
    pub(crate) fn merged(&self, report: &Report, profile: Option<&str>) -> Self {
        let reached = report.cursor.seq;
        let still_owed = report
            .owed
            .iter()
            .filter(|owed| owed.seq <= reached && !self.covers(owed.seq));
        let not_reached = self.owed.iter().filter(|owed| owed.seq > reached);
        let mut merged = self.clone();
        merged.seq = self.seq.max(reached);
        merged.owed = tidy(still_owed.chain(not_reached).cloned().collect());
        if self.seq == Seq(0) && reached > Seq(0) {
            merged.profile = profile.map(limits::clip);
        }
        merged
    }
}

pub(crate) fn owes(owed: &[Owed], seq: Seq) -> bool {
    owed.iter().any(|owed| owed.seq == seq)
}

/// Orders an owed list and bounds the text in it.
pub(crate) fn tidy(mut owed: Vec<Owed>) -> Vec<Owed> {
    owed.sort_by_key(|owed| owed.seq);
    owed.dedup_by_key(|owed| owed.seq);
    for (index, owed) in owed.iter_mut().enumerate() {
        owed.error = if index < limits::OWED_ERRORS {
            limits::clip(&owed.error)
        } else {
            String::new()
        };
    }
    owed
}
