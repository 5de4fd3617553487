//! An effect that happened, and how to take it back.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Action, Effect, get, spelling};
use crate::Json;

/// An effect that happened, with the value that it replaced. A list's old value is not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "spelling::Spelled", into = "spelling::Spelled")]
pub struct Change {
    pub(crate) effect: Effect,
    pub(crate) was: Option<Json>,
}

/// What a refund does to the data that the service holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundPolicy {
    /// Leave the data as it is.
    Record,
    /// Take back what is left.
    #[default]
    Clamp,
    /// Take it all back, below zero if need be.
    Debt,
}

impl RefundPolicy {
    pub fn takes_back(self) -> bool {
        self != Self::Record
    }
}

impl fmt::Display for RefundPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Change {
    /// The change that turns one value at a path into another, if they differ.
    pub(crate) fn between(path: &str, from: &Value, to: &Value) -> Option<Self> {
        let was = get(from, path);
        let action = match get(to, path) {
            now if now == was => return None,
            Some(now) => Action::Set(now.into()),
            None => Action::Unset,
        };
        Some(Self {
            effect: Effect::new(path, action),
            was: was.map(Json::from),
        })
    }

    /// What remains of some changes after others were made against them.
    pub(crate) fn not_undone(done: &[Self], undone: &[Self]) -> Vec<Self> {
        let mut left = done.to_vec();
        for against in undone {
            let is_met = |change: &Self| {
                change.effect.path == against.effect.path
                    && match (&change.effect.action, &against.effect.action) {
                        (Action::Add { .. }, Action::Subtract(_))
                        | (Action::Subtract(_), Action::Add { .. }) => true,
                        (Action::Append { value, .. }, Action::Remove(item))
                        | (Action::Remove(item), Action::Append { value, .. }) => value == item,
                        _ => change.overwrites() && against.overwrites(),
                    }
            };
            let Some(index) = left.iter().rposition(is_met) else {
                continue;
            };
            match left[index].less(against.amount()) {
                Some(rest) => left[index] = rest,
                None => {
                    left.remove(index);
                }
            }
        }
        left
    }

    /// How much it adds to a number or takes from it.
    pub(crate) fn amount(&self) -> i64 {
        match self.effect.action {
            Action::Add { amount, .. } | Action::Subtract(amount) => amount,
            _ => 0,
        }
    }

    pub(crate) fn is_gain(&self) -> bool {
        matches!(self.effect.action, Action::Add { .. })
    }

    /// The same change to a number by so much less, if any of it is left.
    pub(crate) fn less(&self, by: i64) -> Option<Self> {
        let mut rest = self.clone();
        let (Action::Add { amount, .. } | Action::Subtract(amount)) = &mut rest.effect.action
        else {
            return None;
        };
        *amount -= by;
        (*amount > 0).then_some(rest)
    }

    /// Whether it replaces a value, and does not add to it or take from it.
    pub(crate) fn overwrites(&self) -> bool {
        matches!(
            self.effect.action,
            Action::Set(_) | Action::Unlock | Action::Unset
        )
    }

    /// Whether it overwrites the value that another change is to, or a table that holds it.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let rest = other.effect.path.strip_prefix(&self.effect.path);
        self.overwrites() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// Whether it leaves a value that a later effect can add to or take from.
    pub(crate) fn can_be_built_on(&self) -> bool {
        match &self.effect.action {
            Action::Set(value) => !matches!(value.to_scalar(), Value::String(_) | Value::Bool(_)),
            action => *action == Action::Unset,
        }
    }

    /// Whether a refund would treat the two alike.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.effect == other.effect && (!self.overwrites() || self.was == other.was)
    }

    /// Data that holds only what this change replaced.
    pub(crate) fn before(&self) -> Value {
        let mut data = Map::new().into();
        if let Some(was) = &self.was {
            let put = Effect::new(&self.effect.path, Action::Set(was.clone()));
            put.force(&mut data)
                .expect("any path can be set in an empty table");
        }
        data
    }

    /// Makes it a change that was made to this data.
    pub(crate) fn rebase(&mut self, data: &Value) {
        self.was = get(data, &self.effect.path).map(Json::from);
    }

    /// The opposite of a change that adds or takes away.
    pub(crate) fn opposite(&self) -> Option<Self> {
        let action = match self.effect.action.clone() {
            Action::Add { amount, .. } => Action::Subtract(amount),
            Action::Subtract(amount) => Action::Add { amount, max: None },
            Action::Append { value, .. } => Action::Remove(value),
            Action::Remove(value) => Action::Append { value, max: None },
            Action::Set(_) | Action::Unlock | Action::Unset => return None,
        };
        Some(Self {
            effect: Effect::new(&self.effect.path, action),
            was: None,
        })
    }

    /// Makes as much of this change as the data allows, and returns that. It takes nothing that is
    /// not there, and overwrites only the value that it expects.
    pub(crate) fn fit_into(
        &self,
        data: &mut Value,
        policy: RefundPolicy,
    ) -> Result<Option<Self>, String> {
        let Some(action) = self.part_for(get(data, &self.effect.path), policy) else {
            return Ok(None);
        };
        Effect::new(&self.effect.path, action).force(data).map(Some)
    }

    fn part_for(&self, now: Option<&Value>, policy: RefundPolicy) -> Option<Action> {
        let action = self.effect.action.clone();
        match &action {
            Action::Subtract(amount) if policy != RefundPolicy::Debt => {
                let left = now?.as_i64().or(now?.as_f64().map(|float| float as i64))?;
                (left > 0).then(|| Action::Subtract(left.min(*amount)))
            }
            Action::Remove(item) => now?
                .as_array()?
                .contains(&item.to_value())
                .then_some(action),
            _ if self.overwrites() => {
                (now == self.was.as_ref().map(Json::to_value).as_ref()).then_some(action)
            }
            _ => Some(action),
        }
    }
}

/// In words for support, such as "take 30 from coins".
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.effect.path;
        match &self.effect.action {
            Action::Add { amount, .. } => write!(f, "add {amount} to {path}"),
            Action::Subtract(amount) => write!(f, "take {amount} from {path}"),
            Action::Append { value, .. } => write!(f, "put {value} in {path}"),
            Action::Remove(value) => write!(f, "take {value} from {path}"),
            Action::Set(value) => write!(f, "set {path} to {value}"),
            Action::Unlock => write!(f, "unlock {path}"),
            Action::Unset => write!(f, "remove {path}"),
        }
    }
}
