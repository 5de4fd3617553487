//! An item as DynamoDB's JSON spells it, with the attributes that this table uses.

use base64::prelude::{BASE64_STANDARD, Engine};
use grantonce_core::{StoreError, StoreResult, Stored};
use serde::{Deserialize, Serialize};

use super::client::cause;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Item {
    pub pk: Text,
    pub sk: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rev: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub b: Option<Binary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<List>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<Text>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Text {
    #[serde(rename = "S")]
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Number {
    #[serde(rename = "N")]
    pub digits: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Binary {
    #[serde(rename = "B")]
    base64: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct List {
    #[serde(rename = "L")]
    pub items: Vec<Binary>,
}

pub(super) fn text(value: impl ToString) -> Text {
    Text {
        text: value.to_string(),
    }
}

pub(super) fn damaged(attribute: &str) -> StoreError {
    cause(&format!("an item has no valid `{attribute}`"))
}

impl Binary {
    pub fn new(bytes: &[u8]) -> Self {
        Self {
            base64: BASE64_STANDARD.encode(bytes),
        }
    }

    pub fn bytes(&self) -> StoreResult<Vec<u8>> {
        BASE64_STANDARD
            .decode(&self.base64)
            .map_err(|_| damaged("b"))
    }
}

impl Item {
    /// An item that is only its key.
    pub fn at(pk: &str, sk: &str) -> Self {
        Self {
            pk: text(pk),
            sk: text(sk),
            ..Self::default()
        }
    }

    pub fn holding(self, bytes: &[u8]) -> Self {
        Self {
            b: Some(Binary::new(bytes)),
            ..self
        }
    }

    pub fn bytes(&self) -> StoreResult<Vec<u8>> {
        self.b.as_ref().ok_or_else(|| damaged("b"))?.bytes()
    }

    pub fn stored(&self) -> StoreResult<Stored> {
        let revision = self.rev.as_ref().and_then(|rev| rev.text.parse().ok());
        Ok(Stored {
            revision: revision.ok_or_else(|| damaged("rev"))?,
            bytes: self.bytes()?,
        })
    }
}
