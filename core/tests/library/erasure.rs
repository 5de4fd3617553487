use std::time::Duration;

use crate::{gifts::*, shop::*};

#[tokio::test(start_paused = true)]
async fn erasure_leaves_a_tombstone_with_a_new_ledger_id() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..12).await;
    let old = game.record(P).await.unwrap().ledger().id();
    game.erase(P).await.unwrap();
    let tombstone = game.record(P).await.unwrap();
    assert!(
        tombstone.ledger().id() != old
            && tombstone.expires() == Some(1_800_000_000_000 + 30 * 86_400_000)
    );
    assert_eq!(
        (
            shop.coins().await,
            shop.store.page("obby/7", old, Seq(0), 99).await
        ),
        (0, Ok(Vec::new()))
    );
    assert_eq!(buy(&game, "n0").await, APPLIED);
    assert_eq!(
        game.record(P).await.unwrap().expires(),
        None,
        "a live record never expires"
    );
}

#[tokio::test(start_paused = true)]
async fn a_write_in_flight_cannot_land_after_an_erasure() {
    for earlier in [0, 1] {
        let (shop, game) = open_shop();
        buy_many(&game, 0..earlier).await;
        shop.store.fault(Fault::LandLate, 5);
        buy(&game, "late").await.unwrap_err();
        shop.server().erase(P).await.unwrap();
        assert_eq!((shop.store.land_late_writes(), shop.coins().await), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn the_second_sweep_takes_late_puts_and_spares_the_new_ledger() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    let old = game.record(P).await.unwrap().ledger().id();
    game.erase(P).await.unwrap();
    shop.store
        .archive(
            "obby/7",
            old,
            &[Archived {
                seq: Seq(1),
                name: "receipt:a".into(),
                bytes: vec![1],
            }],
        )
        .await
        .unwrap();
    buy_many(&game, 0..12).await;
    assert_eq!(game.finish_erasures(SWEEP_AGAIN_AFTER).await, Ok(0));
    wait(15 * 60_000).await;
    assert_eq!(
        [
            game.finish_erasures(SWEEP_AGAIN_AFTER).await,
            game.finish_erasures(SWEEP_AGAIN_AFTER).await
        ],
        [Ok(1), Ok(0)]
    );
    assert_eq!(shop.store.find("obby/7", old, "receipt:a").await, Ok(None));
    assert_eq!(buy(&game, "n0").await, REPLAYED);
}

#[tokio::test(start_paused = true)]
async fn an_erasure_that_fails_sweeps_nothing_and_is_finished_later() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..12).await;
    shop.store.fault(Fault::Fail, 5);
    game.erase(P).await.unwrap_err();
    assert_eq!(buy(&game, "n0").await, REPLAYED);
    assert_eq!(
        (
            game.finish_erasures(Duration::ZERO).await,
            shop.coins().await
        ),
        (Ok(1), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn erasure_reaches_the_snapshot_and_ends_the_session() {
    let (shop, game) = open_shop();
    let session = game.open(P, "a").await.unwrap();
    session.beat().await.unwrap();
    game.erase(P).await.unwrap();
    assert_eq!(reason(session.beat().await), Reason::Ended);
    assert_eq!(shop.snapshots.get("obby/7").await, Ok(Some(Vec::new())));
}

#[tokio::test(start_paused = true)]
async fn erasure_reaches_unsent_events_and_other_players_gifts() {
    let game = Shop::default()
        .builder()
        .durable_events(true)
        .build()
        .unwrap();
    intend(&game, FRIEND, 1).await;
    buy_gift(&game, "a").await.unwrap();
    game.erase(P).await.unwrap();
    assert_eq!(giver(&game).await, None);
    assert_eq!(
        game.pending_events(0)
            .await
            .unwrap()
            .0
            .iter()
            .map(|event| event.player)
            .collect::<Vec<_>>(),
        [FRIEND]
    );
    assert_eq!(game.data(FRIEND).await.unwrap().coins, 100);
}

#[tokio::test(start_paused = true)]
async fn repeating_a_request_to_erase_spares_what_has_come_since() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    for request in [1, 1, 2, 1, 2] {
        game.erase_once(P, Id(request)).await.unwrap();
        game.edit(P, Op::product(COINS)).await.unwrap();
    }
    assert_eq!(shop.coins().await, 300);
}

#[tokio::test(start_paused = true)]
async fn one_game_never_finishes_anothers_erasure() {
    let (shop, game) = open_shop();
    game.erase(P).await.unwrap();
    let other = Game::<Wallet>::builder("tycoon", shop.store.clone(), system())
        .build()
        .unwrap();
    assert_eq!(
        [
            other.finish_erasures(Duration::ZERO).await,
            game.finish_erasures(Duration::ZERO).await
        ],
        [Ok(0), Ok(1)]
    );
}
