//! The identifiers, each with the one spelling that is stored.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::Value;
use siphasher::sip::SipHasher;

use crate::{Error, Json, Reason, Result, limits, model::json};

/// A Roblox user id. `7`, `7.0` and `"7"` are one player; Studio's test players are negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PlayerId(pub i64);

fn whole_number(text: &str) -> Option<i64> {
    match text.split_once('.') {
        Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|byte| byte == b'0') => {
            whole.parse().ok()
        }
        _ => text.parse().ok(),
    }
}

fn not_an_id(what: &str, found: impl fmt::Display) -> Error {
    let found = limits::clip(&found.to_string());
    Reason::Invalid.because(format!(
        "{found} is not a {what} id: expected a whole number of at most 64 bits"
    ))
}

impl FromStr for PlayerId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        whole_number(text)
            .map(Self)
            .ok_or_else(|| not_an_id("player", format_args!("{text:?}")))
    }
}

impl<'de> Deserialize<'de> for PlayerId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)?.to_scalar() {
            Value::String(text) => text.parse(),
            other => json::whole(&other)
                .map(Self)
                .ok_or_else(|| not_an_id("player", other)),
        }
        .map_err(D::Error::custom)
    }
}

impl From<i64> for PlayerId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}

/// A developer product's number, or any name such as `vip`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ProductId(String);

impl ProductId {
    pub(crate) fn check(&self) -> Result<()> {
        check_text("a product id", &self.0)
    }
}

impl From<i64> for ProductId {
    fn from(id: i64) -> Self {
        Self(id.to_string())
    }
}

impl From<&str> for ProductId {
    fn from(text: &str) -> Self {
        whole_number(text).map_or_else(|| Self(text.to_owned()), Self::from)
    }
}

impl<'de> Deserialize<'de> for ProductId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)?.to_scalar() {
            Value::String(text) => Ok(text.as_str().into()),
            other => json::whole(&other)
                .map(Self::from)
                .ok_or_else(|| D::Error::custom(not_an_id("product", other))),
        }
    }
}

/// The name under which an op applies at most once per player.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OnceName(String);

/// Starts every name that the service derives. It is a control character, which callers cannot use.
const DERIVED: char = '\u{1}';

impl OnceName {
    pub fn new(name: &str) -> Result<Self> {
        check_text("a Once name", name).map(|()| Self(name.to_owned()))
    }

    /// The name of a Roblox purchase.
    pub fn receipt(purchase_id: &str) -> Result<Self> {
        check_text("a PurchaseId", purchase_id)?;
        Self::new(&format!("receipt:{purchase_id}"))
    }

    pub(crate) fn derived(namespace: &str, from: impl fmt::Display) -> Self {
        Self(format!("{DERIVED}{namespace}:{from}"))
    }

    /// The name of the recipient's entry for a gift, by their end of its link.
    pub(crate) fn gift(link: Id) -> Self {
        Self::derived("gift", link)
    }

    /// The name under which a gift with no recipient any more goes to its buyer.
    pub(crate) fn returned_gift(link: Id) -> Self {
        Self::derived("returned", link)
    }

    pub(crate) fn refund(&self) -> Self {
        Self::derived("refund", &self.0)
    }

    /// The name of an entry about this name's refund, counting from 1.
    pub(crate) fn refund_step(&self, step: usize) -> Self {
        match step {
            1 => self.refund(),
            2 => Self::derived("reversal", &self.0),
            _ => Self::derived(&format!("refund-{step}"), &self.0),
        }
    }

    /// The name of the entry that lets another stand in for this receipt.
    pub(crate) fn settled(&self) -> Self {
        Self::derived("settled", &self.0)
    }

    pub(crate) fn dismissal(seq: Seq) -> Self {
        Self::derived("dismissal", seq)
    }

    /// The derived name that reads like this one.
    pub(crate) fn as_derived(&self) -> Self {
        Self(format!("{DERIVED}{}", self.0))
    }

    pub fn purchase_id(&self) -> Option<&str> {
        self.0.strip_prefix("receipt:")
    }

    pub fn is_derived(&self) -> bool {
        self.0.starts_with(DERIVED)
    }

    /// The stored spelling, in which a derived name differs from a caller's that reads the same.
    pub fn as_key(&self) -> &str {
        &self.0
    }
}

pub(crate) fn check_text(what: &str, text: &str) -> Result<()> {
    let fault = if text.trim().is_empty() {
        "must not be empty".to_owned()
    } else if text.len() > limits::NAME_BYTES {
        format!("must be at most {} bytes", limits::NAME_BYTES)
    } else if text.contains(char::is_control) {
        "must not hold control characters".to_owned()
    } else {
        return Ok(());
    };
    Err(Reason::Invalid.because(format!("{what} {fault}")))
}

/// An entry's place in its ledger, from 1. Zero stands before the first entry.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Seq(pub u64);

impl Seq {
    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The seqs after this one, up to and including `last`.
    pub(crate) fn until(self, last: Self) -> impl Iterator<Item = Self> {
        (self.0..last.0).map(|before| Self(before + 1))
    }
}

/// A random id of a ledger, entry, lease or gift. It is written as text, because Luau rounds large
/// numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub u64);

impl Id {
    /// The id of the entry that follows from the one with this id.
    pub(crate) fn companion(self) -> Self {
        Self(!self.0)
    }

    /// Another such id, for each number.
    pub(crate) fn offshoot(self, number: u64) -> Self {
        Self(SipHasher::new_with_keys(self.0, number).hash(&[]))
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        u64::from_str_radix(text, 16)
            .map(Self)
            .map_err(|_| Reason::Invalid.because("an id is 16 hexadecimal digits"))
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

/// One version of a record. The nonce keeps revisions apart where counts repeat: between rival
/// writes, after a tombstone expires, and after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    pub count: u64,
    pub nonce: Id,
}

impl FromStr for Revision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(count, nonce): (&str, &str)| {
            Some(Self {
                count: count.parse().ok()?,
                nonce: nonce.parse().ok()?,
            })
        };
        text.split_once('.')
            .and_then(parse)
            .ok_or_else(|| Reason::Invalid.because("not a revision"))
    }
}

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Display for ProductId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Display for OnceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.replace(DERIVED, ""))
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.count, self.nonce)
    }
}
