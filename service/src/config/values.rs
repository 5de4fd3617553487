//! The config's `scheme:rest` strings. No error here repeats its input, which may be a secret.

use std::{fmt, path::PathBuf};

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Storage {
    Sqlite(PathBuf),
    DynamoDb(String),
    Memory,
}

impl TryFrom<String> for Storage {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':') {
            // SQLite gives these names a meaning of its own, and would keep nothing.
            Some(("sqlite", path)) if path == ":memory:" || path.starts_with("file:") => {
                Err("\"sqlite:\" takes the path of a file")
            }
            Some(("sqlite", path)) if !path.is_empty() => Ok(Self::Sqlite(path.into())),
            Some(("dynamodb", table)) if !table.is_empty() => Ok(Self::DynamoDb(table.into())),
            Some(("memory", "")) => Ok(Self::Memory),
            _ => Err("`storage` is \"sqlite:FILE\", \"dynamodb:TABLE\" or \"memory:\""),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub enum SnapshotStore {
    Redis(String),
    /// A Redis URL that holds a password.
    RedisAt(Secret),
    Memory,
}

impl SnapshotStore {
    pub fn secret(&self) -> Option<&Secret> {
        if let Self::RedisAt(secret) = self {
            Some(secret)
        } else {
            None
        }
    }
}

impl fmt::Debug for SnapshotStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Memory) {
            "Memory"
        } else {
            "Redis"
        })
    }
}

impl TryFrom<String> for SnapshotStore {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':') {
            Some(("redis" | "rediss", _)) => Ok(Self::Redis(text)),
            Some(("memory", "")) => Ok(Self::Memory),
            _ => (Secret::try_from(text).map(Self::RedisAt)).map_err(|_| {
                "`snapshots` is \"redis://HOST\", \"rediss://HOST\", \"memory:\", \
                 or a secret that holds such a URL"
            }),
        }
    }
}

/// Where a secret is kept.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Secret {
    Env(String),
    Ssm(String),
}

impl TryFrom<String> for Secret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':') {
            Some(("env", name)) if !name.is_empty() => Ok(Self::Env(name.into())),
            Some(("ssm", path)) if !path.is_empty() => Ok(Self::Ssm(path.into())),
            _ => Err(
                "a secret is \"env:NAME\" or \"ssm:/path\", or for a key \"sha256:HEX\"; \
                 never the secret itself",
            ),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum KeySecret {
    Hash([u8; 32]),
    Kept(Secret),
}

impl KeySecret {
    pub fn secret(&self) -> Option<&Secret> {
        if let Self::Kept(secret) = self {
            Some(secret)
        } else {
            None
        }
    }
}

impl TryFrom<String> for KeySecret {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.strip_prefix("sha256:") {
            Some(digits) => hex::FromHex::from_hex(digits)
                .map(Self::Hash)
                .map_err(|_| "\"sha256:\" takes 64 hexadecimal digits"),
            None => Secret::try_from(text).map(Self::Kept),
        }
    }
}
