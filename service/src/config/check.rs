//! What no single value shows.

use std::{collections::BTreeSet, ops::Range};

use grantonce_core::{Product, ProductId, check_game_name, limits};

use super::{Config, GameConfig};

type Fault = (Range<usize>, String);

pub(super) fn across_tables(config: &Config) -> Result<(), Fault> {
    let mut roblox_ids = BTreeSet::new();
    for (name, table) in &config.games {
        let game = table.get_ref();
        let fault = |why: String| (table.span(), why);
        check_game_name(name).map_err(fault)?;
        let studio = game.studio.get_ref();
        if !config.studios.contains_key(studio) {
            return Err((
                game.studio.span(),
                format!("there is no [studios.{studio}]"),
            ));
        }
        if let Some(recent) = game
            .recent
            .as_ref()
            .filter(|recent| !(1..=limits::RECENT).contains(recent.get_ref()))
        {
            return Err((
                recent.span(),
                format!("`recent` must be from 1 to {}", limits::RECENT),
            ));
        }
        for (field, id) in [
            ("universe_id", game.universe_id),
            ("start_place_id", game.start_place_id),
        ] {
            if id.is_some() && !roblox_ids.insert((studio, field, id)) {
                return Err(fault(format!(
                    "another game of {studio} has the same `{field}`, \
                     so a webhook could mean either"
                )));
            }
        }
        if game.events.wake.is_some() && game.universe_id.is_none() {
            return Err(fault("`events.wake` needs the game's `universe_id`".into()));
        }
        let urls = game
            .events
            .webhook
            .iter()
            .map(|sink| &sink.url)
            .chain(game.events.wake.iter().map(|sink| &sink.url));
        if !urls
            .into_iter()
            .all(|url| url.starts_with("https://") || url.starts_with("http://"))
        {
            return Err(fault(
                "the `url` of an event sink starts with https:// or http://".into(),
            ));
        }
        products(game)?;
    }
    Ok(())
}

fn products(game: &GameConfig) -> Result<(), Fault> {
    let mut ids = BTreeSet::new();
    for (name, table) in &game.products {
        let Product {
            effects,
            in_game,
            gives,
            ..
        } = table.get_ref();
        let why = match gives {
            _ if !ids.insert(ProductId::from(name.as_str())) => "it is listed twice".into(),
            None if effects.is_empty() && !in_game => {
                "it grants nothing: give it `effects`, or `in_game = true`".into()
            }
            Some(_) if !effects.is_empty() => "a gift has no `effects` of its own".into(),
            Some(held)
                if !in_game
                    && game
                        .products
                        .get(&held.to_string())
                        .is_none_or(|held| held.get_ref().gives.is_some()) =>
            {
                format!("it gives {held}, which is not a product with a grant")
            }
            _ => match effects
                .iter()
                .try_for_each(|effect| effect.suits(&game.defaults))
            {
                Ok(()) => continue,
                Err(why) => why,
            },
        };
        return Err((table.span(), format!("product {name}: {why}")));
    }
    Ok(())
}
