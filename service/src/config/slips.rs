//! What a config may say, and is most unlikely to mean.

use std::collections::BTreeMap;

use grantonce_core::Effect;
use serde_json::{Map, Value};

use super::{Config, Key};
use crate::Service;

/// Shorter names, such as `xp` and `hp`, differ by a letter on purpose.
const SHORTEST_MISSPELT: usize = 3;

/// Each slip, in words. A secret that cannot be read is passed over.
pub async fn slips(service: &Service) -> Vec<String> {
    let mut slips = of_products(&service.config);
    slips.extend(of_keys(service).await);
    slips
}

fn of_products(config: &Config) -> Vec<String> {
    let mut slips = Vec::new();
    for (name, game) in &config.games {
        let game = game.get_ref();
        for (id, product) in &game.products {
            let found = product
                .get_ref()
                .effects
                .iter()
                .filter_map(|effect| of_effect(effect, &game.defaults));
            slips.extend(found.map(|slip| format!("game {name}, product {id}: {slip}")));
        }
    }
    slips
}

fn of_effect(effect: &Effect, defaults: &Map<String, Value>) -> Option<String> {
    let path = effect.path();
    if effect.passes_its_max() {
        return Some(format!(
            "what it adds to `{path}` is more than its own `max`, so it is always refused"
        ));
    }
    let mut table = defaults;
    for key in path.split('.') {
        let Some(default) = table.get(key) else {
            let meant = table.keys().find(|known| looks_like(key, known))?;
            return Some(format!(
                "`{key}` is not in `defaults`, and `{meant}` is; if both are meant, give `{key}` a default too"
            ));
        };
        table = default.as_object()?;
    }
    None
}

fn looks_like(one: &str, other: &str) -> bool {
    let letters = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "");
    let is_numbered = letters(one) == letters(other);
    let is_near = one.len().max(other.len()) >= SHORTEST_MISSPELT
        && strsim::osa_distance(&one.to_lowercase(), &other.to_lowercase()) <= 1;
    one.eq_ignore_ascii_case(other) || (is_near && !is_numbered)
}

async fn of_keys(service: &Service) -> Vec<String> {
    let mut slips = Vec::new();
    let mut owners = BTreeMap::<[u8; 32], (String, &Key)>::new();
    for (game, config) in &service.config.games {
        for (name, key) in &config.get_ref().keys {
            let Ok(digest) = service.digest(&key.secret).await else {
                continue;
            };
            let name = format!("{game}.keys.{name}");
            let (first, owner) = owners.entry(digest).or_insert((name.clone(), key));
            if owner.role != key.role {
                slips.push(format!(
                    "{first} and {name} have the same secret under two roles"
                ));
            }
        }
    }
    slips
}
