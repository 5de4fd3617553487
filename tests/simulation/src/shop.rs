//! The game that is played. The auditor knows what its products give, and nothing else of it.

use std::sync::Arc;

use grantonce_core::{Builder, Effect, Game, Product, RefundPolicy};
use serde_json::{Value, json};

use crate::{
    faulty::{Connection, Which},
    machine::Machine,
};

pub const COINS: &str = "coins";
/// Takes one of the bag's two places, which play also fills.
pub const ITEM: &str = "item";
/// Granted by a closure, which fails half-way for some receipts until the storm is over.
pub const GEMS: &str = "gems";

/// Holds `COINS`.
pub const GIFT: &str = "gift";

fn game(machine: &Arc<Machine>, which: Which) -> Builder<Value> {
    let defaults = json!({"coins": 0, "gems": 0, "items": 0, "bag": 0, "earned": 0, "loot": 0});
    let defaults = defaults.as_object().unwrap().clone();
    let store = Arc::new(Connection {
        machine: machine.clone(),
        which,
    });
    Game::with_defaults("sim", store, machine.clone(), defaults)
}

pub fn mirror(machine: &Arc<Machine>) -> Game {
    game(machine, Which::Mirror).build().unwrap()
}

pub fn shop(machine: &Arc<Machine>) -> Builder<Value> {
    let item = json!([{"add": "items", "amount": 1}, {"add": "bag", "amount": 1, "max": 2}]);
    let listed = |effects| Product {
        effects,
        ..Product::default()
    };
    let world = machine.world.clone();
    let heard = machine.world.clone();
    let gems = move |data: &mut Value, _: &grantonce_core::Grant| {
        add(data, "gems", 7);
        if world.strikes(0.5) {
            Err("a passing fault".to_owned())
        } else {
            Ok(())
        }
    };
    game(machine, Which::Live)
        .snapshots(machine.clone())
        .listed(COINS, listed(vec![Effect::add("coins", 100)]))
        .listed(ITEM, listed(serde_json::from_value(item).unwrap()))
        .listed(
            GIFT,
            Product {
                gives: Some(COINS.into()),
                ..Product::default()
            },
        )
        .product(GEMS, gems)
        .refund(RefundPolicy::Debt)
        .durable_events(true)
        .on_granted(move |event| {
            heard
                .state()
                .notes
                .event(event.player.0, &event.id, event.entry.seq.0)
        })
}

pub fn add(data: &mut Value, field: &str, amount: i64) {
    data[field] = (data[field].as_i64().unwrap() + amount).into();
}
