//! A Rust user's data type, seen through the JSON that is stored.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A type that can be a player's data.
pub trait Data: Serialize + DeserializeOwned + 'static {}

impl<T: Serialize + DeserializeOwned + 'static> Data for T {}

/// What a product's closure may return: nothing, or `Err(why)` to refuse.
pub trait Verdict {
    fn into_result(self) -> Result<(), String>;
}

impl Verdict for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl Verdict for Result<(), String> {
    fn into_result(self) -> Self {
        self
    }
}

pub(crate) fn read<D: Data>(stored: &Value) -> Result<D, String> {
    D::deserialize(stored).map_err(|error| format!("the data does not fit its type: {error}"))
}

pub(crate) fn write<D: Data>(data: &D) -> Result<Value, String> {
    serde_json::to_value(data).map_err(|error| format!("the data cannot be stored: {error}"))
}

/// The data before and after a closure, both as the type spells them.
pub(crate) struct Edit {
    pub before: Value,
    pub after: Value,
}

impl Edit {
    pub fn run<D: Data, T>(
        stored: &Value,
        change: impl FnOnce(&mut D) -> Result<T, String>,
    ) -> Result<(Self, T), String> {
        let mut data = read::<D>(stored)?;
        let before = write(&data)?;
        let result = change(&mut data)?;
        Ok((
            Self {
                before,
                after: write(&data)?,
            },
            result,
        ))
    }

    /// The data to store. Fields that the type does not know stay: a newer deployment may have
    /// granted them.
    pub fn onto<D: Data>(self, stored: &Value) -> Value {
        if self.before == *stored {
            return self.after;
        }
        let mut merged = self.after.clone();
        keep_unknown(&mut merged, &self.before, stored);
        // A field renamed with `#[serde(alias)]` looks unknown, but the type refuses to read both
        // spellings.
        if read::<D>(&merged).is_ok() {
            merged
        } else {
            self.after
        }
    }
}

fn keep_unknown(after: &mut Value, before: &Value, stored: &Value) {
    let (Some(after), Some(stored)) = (after.as_object_mut(), stored.as_object()) else {
        return;
    };
    for (key, value) in stored {
        match (before.get(key), after.get_mut(key)) {
            (Some(before), Some(after)) => keep_unknown(after, before, value),
            (None, None) => {
                after.insert(key.clone(), value.clone());
            }
            _ => {}
        }
    }
}
