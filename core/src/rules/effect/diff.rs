//! What a closure did, read from the data before and after it.

use serde_json::Value;

use super::{Action, Change, Effect};
use crate::{Json, model::json};

pub(crate) fn diff(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    compare("", Some(before), Some(after), &mut changes);
    changes
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<Change>) {
    let mut note = |action, was: Option<&Value>| {
        changes.push(Change {
            effect: Effect::new(path, action),
            was: was.map(Json::from),
        })
    };
    match (before, after) {
        _ if before == after => {}
        // No path can spell a key with a dot in it, so such a table is replaced whole.
        (Some(Value::Object(old)), Some(Value::Object(new)))
            if path.is_empty() || !old.keys().chain(new.keys()).any(|key| key.contains('.')) =>
        {
            for key in old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)))
            {
                compare(&json::join(path, key), old.get(key), new.get(key), changes);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let head = old
                .iter()
                .zip(new)
                .take_while(|(old, new)| old == new)
                .count();
            let mut added: Vec<_> = new[head..].iter().rev().collect();
            for item in &old[head..] {
                match added.iter().rposition(|kept| *kept == item) {
                    Some(index) => {
                        added.remove(index);
                    }
                    None => note(Action::Remove(item.into()), None),
                }
            }
            for item in added.into_iter().rev() {
                note(
                    Action::Append {
                        value: item.into(),
                        max: None,
                    },
                    None,
                );
            }
        }
        (_, Some(new)) => match gain(before, new) {
            Some(amount @ 1..) => note(Action::Add { amount, max: None }, before),
            Some(loss @ ..=-1) if loss > i64::MIN => note(Action::Subtract(-loss), before),
            _ => note(Action::Set(new.into()), before),
        },
        (_, None) => note(Action::Unset, before),
    }
}

fn gain(before: Option<&Value>, after: &Value) -> Option<i64> {
    after
        .as_i64()?
        .checked_sub(before.map_or(Some(0), Value::as_i64)?)
}
