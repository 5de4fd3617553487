//! What the auditor reads of the stored JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Record {
    pub player: i64,
    pub data: BTreeMap<String, i64>,
    pub ledger: Ledger,
    #[serde(default)]
    pub owed: Vec<Numbered>,
    pub lease: Option<Lease>,
    #[serde(default)]
    pub unfinished: Vec<usize>,
    #[serde(default)]
    pub importing: bool,
}

#[derive(Deserialize)]
pub struct Ledger {
    pub id: String,
    pub length: usize,
    pub recent: Vec<Entry>,
    #[serde(default)]
    pub delivered: Numbered,
}

#[derive(Default, Deserialize)]
pub struct Numbered {
    pub seq: usize,
}

#[derive(Deserialize)]
pub struct Lease {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Entry {
    pub seq: usize,
    pub id: String,
    pub name: String,
    pub terms: Value,
    pub gives: Option<String>,
    #[serde(default)]
    pub gift: Gift,
    pub target: Option<Target>,
}

#[derive(Deserialize)]
pub struct Target {
    pub seq: usize,
    /// None for a refund that only records.
    pub policy: Option<String>,
    #[serde(default)]
    pub cancels: bool,
}

impl Target {
    pub fn is_undone(&self) -> bool {
        self.cancels || self.policy.is_some()
    }
}

#[derive(Default, Deserialize)]
pub struct Gift {
    pub sent: Option<String>,
    pub received: Option<String>,
}

#[derive(Deserialize)]
pub struct Link {
    pub other: i64,
    pub far: String,
}

/// Whatever is stored outside a record.
#[derive(Deserialize)]
pub struct Item<T> {
    pub value: T,
}

pub fn read<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    serde_json::from_slice(bytes).unwrap()
}
