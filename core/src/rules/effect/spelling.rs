//! How an effect is written in the config, in a request and in a stored entry.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Action, Change, Effect};
use crate::{Json, limits, model::json};

#[derive(Default, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an effect such as { add = \"coins\", amount = 100 }"
)]
pub(super) struct Spelled {
    #[serde(skip_serializing_if = "Option::is_none")]
    add: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subtract: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    append: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unlock: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remove: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<Json>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "even_null"
    )]
    value: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<Json>,
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "even_null"
    )]
    was: Option<Json>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

fn whole(field: &str, value: Option<Json>) -> Result<Option<i64>, String> {
    value
        .map(|value| {
            json::whole(&value.to_scalar())
                .ok_or_else(|| format!("`{field}` must be a whole number"))
        })
        .transpose()
}

impl TryFrom<Spelled> for Change {
    type Error = String;

    fn try_from(spelled: Spelled) -> Result<Self, String> {
        let Spelled {
            add,
            subtract,
            append,
            set,
            unlock,
            remove,
            unset,
            amount,
            value,
            max,
            was,
        } = spelled;
        let verbs = [
            ("add", add, "`amount`, and perhaps `max`"),
            ("subtract", subtract, "only `amount`"),
            ("append", append, "`value`, and perhaps `max`"),
            ("set", set, "only `value`"),
            ("unlock", unlock, "nothing else"),
            ("remove", remove, "only `value`"),
            ("unset", unset, "nothing else"),
        ];
        let mut verbs = verbs
            .into_iter()
            .filter_map(|(verb, path, takes)| Some((verb, path?, takes)));
        let (Some((verb, path, takes)), None) = (verbs.next(), verbs.next()) else {
            return Err(
                "an effect has exactly one of `add`, `subtract`, `append`, `set` and `unlock`"
                    .into(),
            );
        };
        let action = match (verb, whole("amount", amount)?, value, whole("max", max)?) {
            ("add", Some(amount), None, max) => Action::Add { amount, max },
            ("subtract", Some(amount), None, None) => Action::Subtract(amount),
            ("append", None, Some(value), max) => Action::Append { value, max },
            ("set", None, Some(value), None) => Action::Set(value),
            ("unlock", None, None, None) => Action::Unlock,
            ("remove", None, Some(value), None) => Action::Remove(value),
            ("unset", None, None, None) => Action::Unset,
            _ => return Err(format!("`{verb}` takes {takes}")),
        };
        Ok(Self {
            effect: Effect { path, action },
            was,
        })
    }
}

impl TryFrom<Spelled> for Effect {
    type Error = String;

    fn try_from(mut spelled: Spelled) -> Result<Self, String> {
        if spelled.was.is_some() || spelled.remove.is_some() || spelled.unset.is_some() {
            return Err("`was`, `remove` and `unset` appear only in a history".into());
        }
        if let Some(value) = &mut spelled.value {
            *value = json::canonical(value.read("a `value`", limits::ENTRY_BYTES)?).into();
        }
        let effect = Change::try_from(spelled)?.effect;
        effect.check().map(|()| effect)
    }
}

impl Effect {
    pub(crate) fn check(&self) -> Result<(), String> {
        let path = &self.path;
        if path.split('.').any(str::is_empty) || path.split('.').count() > limits::DEPTH {
            return Err(format!(
                "{:?} is not a path such as \"coins\" or \"passes.vip\"",
                limits::clip(path)
            ));
        }
        match &self.action {
            Action::Add { amount, .. } | Action::Subtract(amount) if *amount <= 0 => {
                Err(format!("the `amount` for {path} must be above zero"))
            }
            Action::Append { value, .. } | Action::Set(value) => {
                value.read(&format!("the `value` for {path}"), limits::ENTRY_BYTES)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl From<Effect> for Spelled {
    fn from(Effect { path, action }: Effect) -> Self {
        let path = Some(path);
        let blank = Self::default();
        let number = |number: i64| Json::from(Value::from(number));
        match action {
            Action::Add { amount, max } => Self {
                add: path,
                amount: Some(number(amount)),
                max: max.map(number),
                ..blank
            },
            Action::Subtract(amount) => Self {
                subtract: path,
                amount: Some(number(amount)),
                ..blank
            },
            Action::Append { value, max } => Self {
                append: path,
                value: Some(value),
                max: max.map(number),
                ..blank
            },
            Action::Set(value) => Self {
                set: path,
                value: Some(value),
                ..blank
            },
            Action::Unlock => Self {
                unlock: path,
                ..blank
            },
            Action::Remove(value) => Self {
                remove: path,
                value: Some(value),
                ..blank
            },
            Action::Unset => Self {
                unset: path,
                ..blank
            },
        }
    }
}

impl From<Change> for Spelled {
    fn from(change: Change) -> Self {
        Self {
            was: change.was,
            ..change.effect.into()
        }
    }
}
