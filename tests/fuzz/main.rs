//! `tests/run fuzz`. Every input goes to every parser, and what parses is then used. A finding
//! becomes a test.
#![no_main]

// By path, so that the rest of the service and the AWS SDK need no instrumented build.
#[path = "../../service/src/sheet/cell.rs"]
mod cell;
#[path = "../../service/src/roblox/signature.rs"]
mod signature;

use std::sync::Arc;

use grantonce_adapters::{MemoryStore, system};
use grantonce_core::*;
use serde_json::{from_slice, json};

const PLAYER: PlayerId = PlayerId(7);

fn parse_text(text: &str) {
    if let Ok(id) = text.parse::<PlayerId>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
    assert!(!signature::parse(text, 1_000).is_ok_and(|signed| signed.verifies("secret", b"body")));
    drop((text.parse::<Revision>(), cell::heading(text)));
    for separator in *b",;" {
        drop((
            cell::player(text, separator),
            cell::product(text, separator, &[]),
            cell::argument("amount", text, separator),
        ));
    }
}

async fn use_json(bytes: &[u8]) {
    let store = Arc::new(MemoryStore::default());
    let defaults = json!({"coins": 0, "items": []});
    let game = Game::with_defaults(
        "obby",
        store.clone(),
        system(),
        defaults.as_object().unwrap().clone(),
    );
    let game = game.recent(1).refund(RefundPolicy::Debt).build().unwrap();
    let is_record = Encoding::Json.decode(bytes).is_ok();
    if is_record {
        let record = Stored {
            revision: Revision {
                count: 1,
                nonce: Id(1),
            },
            bytes: bytes.to_vec(),
        };
        drop(
            store
                .write(
                    "obby/7",
                    &Write {
                        expected: None,
                        record,
                        expires: None,
                        notice: None,
                    },
                )
                .await,
        );
        drop(game.refund(PLAYER, "receipt:a", By::default()).await);
        drop((
            game.repair_cursor(PLAYER, None).await,
            game.open_remote(PLAYER, "a").await,
        ));
        if let Ok(record) = game.record(PLAYER).await {
            drop(game.audit(&record, |_| ()).await);
        }
    }
    drop(
        game.edit(PLAYER, Op::effects([Effect::add("coins", 1)]))
            .await,
    );
    let notice = String::from_utf8_lossy(bytes).into_owned();
    let followed = game.follower(Vec::new(), |_| ()).follow(&[notice]).await;
    followed.expect("whatever a notice says, it is followed or parked");
    if let Ok(effects) = from_slice::<Vec<Effect>>(bytes) {
        drop((
            game.edit(PLAYER, Op::effects(effects).once("a")).await,
            game.refund(PLAYER, "a", By::default()).await,
        ));
    }
    if let Ok(receipt) = from_slice::<Receipt>(bytes) {
        drop(game.edit(PLAYER, receipt.op().in_game(true)).await);
    }
    if let Ok(ask) = from_slice::<Ask>(bytes) {
        drop(game.feed(PLAYER, &ask).await);
    }
    if let (Ok(position), Ok(held)) = (
        from_slice::<Position>(bytes),
        game.open_remote(PLAYER, "b").await,
    ) {
        drop(
            game.save_remote(
                PLAYER,
                Position {
                    lease: held.position.lease,
                    ..position
                },
                json!({}),
                AfterSave::LetGo,
            )
            .await,
        );
    }
    assert!(
        is_record || game.entries(PLAYER, Seq(0), 9).await.is_ok(),
        "an input made the record unreadable"
    );
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    parse_text(&String::from_utf8_lossy(bytes));
    if Encoding::Json.decode(bytes).is_ok() || from_slice::<serde_json::Value>(bytes).is_ok() {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(use_json(bytes));
    }
});
