//! What joins the two ends of a gift. Each player has their own end, on a shelf of their own.

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher;

use crate::{Id, PlayerId, Versioned};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The id of this end, which this player's entry holds.
    pub id: Id,
    pub other: PlayerId,
    /// The id of the other player's end.
    pub far: Id,
}

/// A link as it lies on the shelf, under its id.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredLink {
    Ends {
        other: PlayerId,
        far: Id,
    },
    /// In format 1, both ends have one id.
    Other(PlayerId),
}

impl Versioned for StoredLink {
    const FORMAT: u32 = 2;
}

impl StoredLink {
    pub fn at(self, id: Id) -> Link {
        match self {
            Self::Ends { other, far } => Link { id, other, far },
            Self::Other(other) => Link { id, other, far: id },
        }
    }
}

impl Link {
    /// The buyer's end. Two buyers may choose one gift id, so the recipient's end has an id that
    /// depends on the buyer too.
    pub(crate) fn new(buyer: PlayerId, gift: Id, recipient: PlayerId) -> Self {
        let far = SipHasher::new_with_keys(gift.0, 0).hash(buyer.to_string().as_bytes());
        Self {
            id: gift,
            other: recipient,
            far: Id(far),
        }
    }

    /// The other end of a link that `owner` holds.
    pub(crate) fn reversed(self, owner: PlayerId) -> Self {
        Self {
            id: self.far,
            other: owner,
            far: self.id,
        }
    }

    pub(crate) fn is_of_format_1(self) -> bool {
        self.id == self.far
    }

    pub(crate) fn stored(self) -> StoredLink {
        StoredLink::Ends {
            other: self.other,
            far: self.far,
        }
    }
}
