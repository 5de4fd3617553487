//! A game server for a test to kill: it opens player 7, sells without saving, beats, says so, and
//! waits.

use std::sync::Arc;

use grantonce_adapters::{RedisSnapshots, SqliteStore, system};
use grantonce_core::{Effect, Game, Product, Receipt};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let redis = RedisSnapshots::new(&std::env::args().nth(1).unwrap());
    let game = Game::with_defaults(
        "obby",
        Arc::new(SqliteStore::new("acme.db")),
        system(),
        Default::default(),
    )
    .listed(
        12345,
        Product {
            effects: vec![Effect::add("coins", 100)],
            ..Product::default()
        },
    )
    .snapshots(Arc::new(redis));
    let session = game.build().unwrap().open(7, "doomed").await.unwrap();
    session.change(|data| data["coins"] = 5.into()).unwrap();
    session
        .apply(Receipt::new(7, 12345, "in-the-snapshot").op())
        .await
        .unwrap();
    session.beat().await.unwrap();
    println!("beaten");
    std::future::pending().await
}
