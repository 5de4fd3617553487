//! `cargo run -p grantonce-adapters --example wallet`

use std::sync::Arc;

use grantonce_adapters::{Fault, MemoryStore, system};
use grantonce_core::{Game, Op, Reason, Receipt};

#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
struct Wallet {
    coins: u64,
    vip: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> grantonce_core::Result<()> {
    // For real use: `SqliteStore::new("wallets.db")`.
    let store = Arc::new(MemoryStore::default());
    let game = Game::<Wallet>::builder("obby", store.clone(), system())
        .product(12345, |wallet, _receipt| wallet.coins += 100)
        .product("vip", |wallet, _| {
            if std::mem::replace(&mut wallet.vip, true) {
                Err("already owned".into())
            } else {
                Ok(())
            }
        })
        .on_error(|player, error| println!("player {player}: {error}"))
        .build()?;

    // The write lands and its reply is lost. Roblox sends the receipt again. It is granted once.
    store.fault(Fault::LoseReply, 1);
    let receipt = Receipt::new(7, 12345, "a-purchase-id");
    for _ in 0..2 {
        assert_eq!(
            game.process_receipt(&receipt).await.name(),
            "PurchaseGranted"
        );
    }

    // Any outside id can name a grant, and the player need not be online.
    game.edit(7, Op::product("vip").once("order:8841")).await?;
    assert!(game.did_apply(7, "order:8841").await?);
    let again = game.edit(7, Op::product("vip").once("order:8842")).await;
    assert_eq!(again.unwrap_err().reason, Reason::Refused);

    // A session holds the data in memory while the player plays.
    let session = game.open(7, "server-1").await?;
    tokio::spawn(session.keep_alive());
    session.change(|wallet| wallet.coins -= 30)?;
    session.close().await?;

    assert_eq!(game.data(7).await?.coins, 70);
    println!("player 7 has 70 coins");
    Ok(())
}
