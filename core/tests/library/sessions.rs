use tokio::time::Instant;

use crate::shop::*;

async fn open_session() -> (Shop, Game<Wallet>, Session<Wallet>) {
    let (shop, game) = open_shop();
    let session = shop.server().open(P, "first").await.unwrap();
    (shop, game, session)
}

async fn sell(session: &Session<Wallet>, id: &str) -> Result<Outcome, Reason> {
    outcome(session.process_receipt(&receipt(id)).await.into_result())
}

fn play(session: &Session<Wallet>, coins: i64) {
    session.change(|wallet| wallet.coins += coins).unwrap();
}

fn coins(session: &Session<Wallet>) -> i64 {
    session.data().unwrap().coins
}

#[tokio::test(start_paused = true)]
async fn row_03_in_a_session_a_repeat_waits_for_the_save() {
    let (shop, _, session) = open_session().await;
    shop.store.fault(Fault::Fail, 3);
    assert_eq!(
        tokio::join!(sell(&session, "a"), sell(&session, "a")),
        (APPLIED, REPLAYED)
    );
    assert_eq!(
        (
            shop.grants_run(),
            shop.store.writes(),
            shop.events().await.len()
        ),
        (1, 2, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn row_04_in_a_session_the_retry_saves_again_without_granting_again() {
    let (shop, _, session) = open_session().await;
    shop.store.fault(Fault::Fail, 10);
    assert_eq!(
        [sell(&session, "a").await, sell(&session, "a").await],
        [Err(Reason::Unresolved); 2]
    );
    assert_eq!(shop.events().await, []);
    assert_eq!(
        (
            sell(&session, "a").await,
            shop.grants_run(),
            shop.coins().await
        ),
        (APPLIED, 1, 100)
    );
}

#[tokio::test(start_paused = true)]
async fn row_05_a_holder_that_dies_before_the_save_loses_grant_and_id_together() {
    let (shop, game, session) = open_session().await;
    session.apply(receipt("a").op()).await.unwrap();
    drop(session);
    let next = game.open(P, "next").await.unwrap();
    assert_eq!(
        (coins(&next), next.did_apply("receipt:a").await),
        (0, Ok(Applied::No))
    );
    assert_eq!((sell(&next, "a").await, shop.coins().await), (APPLIED, 100));
}

#[tokio::test(start_paused = true)]
async fn row_13_a_session_that_was_taken_over_can_change_nothing() {
    let (shop, game, stale) = open_session().await;
    let next = game.open(P, "next").await.unwrap();
    assert_eq!(sell(&next, "a").await, APPLIED);
    play(&stale, 5);
    assert_eq!(sell(&stale, "b").await, Err(Reason::Ended));
    assert!(!stale.is_live() && next.is_live());
    assert_eq!(
        [
            reason(stale.change(|_| ())),
            reason(stale.flush().await),
            reason(stale.data())
        ],
        [Reason::Ended; 3]
    );
    assert_eq!(stale.close().await.unwrap_err().error.reason, Reason::Ended);
    assert_eq!(
        shop.coins().await,
        100,
        "a stale server's save never overwrites an acknowledged grant"
    );
}

#[tokio::test(start_paused = true)]
async fn row_13_a_session_that_is_ending_can_change_nothing_and_can_be_closed_again() {
    let (shop, _, session) = open_session().await;
    play(&session, 5);
    shop.store.fault(Fault::Fail, 5);
    let session = session.close().await.unwrap_err().session;
    assert_eq!(
        (sell(&session, "a").await, reason(session.change(|_| ()))),
        (Err(Reason::Ended), Reason::Ended)
    );
    session.close().await.unwrap();
    assert_eq!(
        (shop.coins().await, shop.snapshots.get("obby/7").await),
        (5, Ok(Some(Vec::new())))
    );
}

#[tokio::test(start_paused = true)]
async fn row_15_after_a_crash_the_next_holder_stores_the_snapshot_with_its_ids() {
    let (shop, game, session) = open_session().await;
    play(&session, 5);
    session.apply(receipt("a").op()).await.unwrap();
    session.beat().await.unwrap();
    assert_eq!(
        (game.did_apply(P, "receipt:a").await, shop.store.writes()),
        (Ok(false), 1),
        "a snapshot is no proof"
    );
    drop(session);
    game.edit(P, Op::product(COINS).once("support"))
        .await
        .unwrap();
    let next = game.open(P, "next").await.unwrap();
    assert_eq!(
        (coins(&next), shop.coins().await, sell(&next, "a").await),
        (205, 205, REPLAYED)
    );
    assert_eq!(shop.events().await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn row_38_did_apply_on_a_session_tells_unsaved_from_stored() {
    let (_, _, session) = open_session().await;
    session.apply(Op::product(COINS).once("a")).await.unwrap();
    assert_eq!(
        [session.did_apply("a").await, session.did_apply("b").await],
        [Ok(Applied::Unsaved), Ok(Applied::No)]
    );
    session.flush().await.unwrap();
    assert_eq!(session.did_apply("a").await, Ok(Applied::Stored));
}

#[tokio::test(start_paused = true)]
async fn row_39_apply_then_flush_is_as_good_as_commit() {
    let (shop, game, session) = open_session().await;
    for id in 0..10 {
        assert_eq!(
            outcome(session.apply(receipt(&format!("n{id}")).op()).await),
            APPLIED
        );
    }
    session.flush().await.unwrap();
    session.flush().await.unwrap();
    assert_eq!(
        (
            shop.coins().await,
            shop.events().await.len(),
            buy(&game, "n0").await
        ),
        (1_000, 10, REPLAYED)
    );
    assert_eq!(outcome(session.apply(receipt("n0").op()).await), REPLAYED);
}

#[tokio::test(start_paused = true)]
async fn a_session_refuses_what_it_cannot_decide() {
    let (_, game, session) = open_session().await;
    for receipt in [Receipt::new(8, COINS, "a"), Receipt::new(P, "gift", "a")] {
        assert_eq!(
            outcome(session.process_receipt(&receipt).await.into_result()),
            Err(Reason::Invalid)
        );
    }
    assert_eq!(
        outcome(session.commit(Receipt::new(P, 404, "a").op()).await),
        Err(Reason::UnknownProduct)
    );
    assert_eq!(game.record(P).await.unwrap().deferred().len(), 1);
    game.edit(P, Receipt::new(P, 404, "a").op().in_game(true))
        .await
        .unwrap();
    assert_eq!(
        outcome(session.commit(Receipt::new(P, 404, "a").op()).await),
        REPLAYED
    );
    assert_eq!(
        reason(session.change(|wallet| wallet.items.push("x".repeat(limits::DATA_BYTES)))),
        Reason::Refused
    );
    let large = || Op::product(COINS).args(json!("x".repeat(12_000)));
    assert_eq!(
        [
            outcome(session.apply(large()).await),
            outcome(session.apply(large()).await),
            outcome(session.apply(large()).await)
        ],
        [APPLIED, APPLIED, Err(Reason::Refused)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_live_holder_hears_the_ask_saves_and_lets_go() {
    let (_, game, session) = open_session().await;
    let beating = tokio::spawn(session.keep_alive());
    wait(60_000).await;
    play(&session, 5);
    let start = Instant::now();
    let next = game.open(P, "next").await.unwrap();
    assert!(start.elapsed().as_millis() <= 2_000 && !session.is_live());
    assert_eq!(coins(&next), 5);
    beating.await.unwrap();
    session.close().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_silent_holder_is_waited_for_and_a_long_dead_one_is_not() {
    for (dead_for, waits) in [(0, 4_000), (30_000, 4_000), (64_000, 0)] {
        let (_, game, session) = open_session().await;
        session.beat().await.unwrap();
        wait(dead_for).await;
        let start = Instant::now();
        game.open(P, "next").await.unwrap();
        assert_eq!(start.elapsed().as_millis(), waits);
    }
}

#[tokio::test(start_paused = true)]
async fn an_opener_that_cannot_read_snapshots_waits_longer() {
    let (shop, game, _session) = open_session().await;
    shop.snapshots.set_down(true);
    let start = Instant::now();
    game.open(P, "next").await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 29);
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_older_than_the_last_save_does_not_count() {
    let (shop, game, session) = open_session().await;
    session.beat().await.unwrap();
    play(&session, 5);
    session.flush().await.unwrap();
    drop(session);
    assert_eq!(coins(&game.open(P, "second").await.unwrap()), 5);
    assert_eq!(
        (
            coins(&game.open(P, "third").await.unwrap()),
            shop.coins().await
        ),
        (5, 5),
        "nor one of another lease"
    );
}

#[tokio::test(start_paused = true)]
async fn an_unsaved_twin_is_dropped() {
    let (shop, game, session) = open_session().await;
    session.apply(receipt("a").op()).await.unwrap();
    buy(&game, "a").await.unwrap();
    assert_eq!(
        (
            sell(&session, "a").await,
            coins(&session),
            shop.coins().await
        ),
        (REPLAYED, 100, 100)
    );
    assert_eq!(
        (
            game.record(P).await.unwrap().ledger().length(),
            shop.events().await.len()
        ),
        (Seq(1), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_twin_with_other_terms_loses_and_the_holder_is_told() {
    let (shop, game, session) = open_session().await;
    session.apply(Op::product(COINS).once("a")).await.unwrap();
    play(&session, -30);
    game.edit(P, Op::product(SWORD).once("a")).await.unwrap();
    assert_eq!(
        outcome(session.commit(Op::product(COINS).once("a")).await),
        Err(Reason::Mismatch)
    );
    assert_eq!(
        session.data(),
        Ok(Wallet {
            coins: -30,
            items: vec!["sword".into()],
            vip: false
        })
    );
    assert_eq!(shop.errors()[0].reason, Reason::Mismatch);
}

#[tokio::test(start_paused = true)]
async fn an_entry_that_no_longer_fits_is_owed_and_tried_again() {
    let (_, game, session) = open_session().await;
    session
        .change(|wallet| wallet.items = vec!["a".into(), "b".into()])
        .unwrap();
    game.edit(P, Op::product(SWORD)).await.unwrap();
    buy_many(&game, 0..9).await;
    session.close().await.unwrap();
    assert_eq!(
        game.record(P).await.unwrap().owed(),
        [Owed {
            seq: Seq(1),
            error: "the bag is full".into()
        }]
    );
    game.edit(P, Op::effects([Effect::set("items", json!([]))]))
        .await
        .unwrap();
    let next = game.open(P, "next").await.unwrap();
    next.flush().await.unwrap();
    assert_eq!(
        (
            next.data().unwrap().items,
            coins(&next),
            game.record(P).await.unwrap().owed().to_vec()
        ),
        (vec!["sword".into()], 900, vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn an_outside_spend_is_in_use_only_while_the_holder_lives() {
    let (shop, game, session) = open_session().await;
    play(&session, 50);
    session.beat().await.unwrap();
    for spend in [
        Op::effects([Effect::subtract("coins", 20)]),
        Op::product("gems").args(json!({"amount": -20})),
    ] {
        assert_eq!(outcome(game.edit(P, spend).await), Err(Reason::InUse));
    }
    wait(64_000).await;
    assert_eq!(
        (
            outcome(
                game.edit(P, Op::effects([Effect::subtract("coins", 20)]))
                    .await
            ),
            shop.coins().await
        ),
        (APPLIED, 30)
    );
}

#[tokio::test(start_paused = true)]
async fn a_holder_whose_snapshot_vanished_is_not_taken_for_dead() {
    let (shop, game, session) = open_session().await;
    tokio::spawn(session.keep_alive());
    wait(200_700).await;
    shop.snapshots.vanish();
    assert_eq!(
        outcome(
            game.edit(P, Op::effects([Effect::subtract("coins", 1)]))
                .await
        ),
        Err(Reason::InUse)
    );
}

#[tokio::test(start_paused = true)]
async fn where_a_snapshot_will_not_do_a_beat_is_a_durable_save() {
    let none = Shop::default();
    let down = Shop::default();
    let small = Shop::default();
    down.snapshots.set_down(true);
    let capped = small
        .builder()
        .snapshots(std::sync::Arc::new(MemorySnapshots::with_cap(50)));
    for (shop, game) in [
        (&none, none.bare()),
        (&down, down.builder()),
        (&small, capped),
    ] {
        let session = game.build().unwrap().open(P, "a").await.unwrap();
        play(&session, 5);
        session.beat().await.unwrap();
        assert_eq!(shop.coins().await, 5);
    }
}

#[tokio::test(start_paused = true)]
async fn an_hour_of_play_makes_few_durable_writes_and_a_dropped_session_stops_beating() {
    let (shop, _, session) = open_session().await;
    let beating = tokio::spawn(session.keep_alive());
    wait(3_599_000).await;
    assert_eq!(shop.store.writes(), 10);
    drop(session);
    beating.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn play_goes_on_during_a_save() {
    let (shop, game, session) = open_session().await;
    buy(&game, "a").await.unwrap();
    shop.store.fault(Fault::Fail, 4);
    let (saved, ()) = tokio::join!(session.flush(), async { play(&session, 5) });
    assert_eq!((saved, coins(&session)), (Ok(()), 105));
}

#[tokio::test(start_paused = true)]
async fn open_gives_up_on_a_holder_that_beats_and_never_lets_go() {
    let shop = Shop::default();
    let game = shop
        .json()
        .snapshots(shop.snapshots.clone())
        .build()
        .unwrap();
    let holder = game.clone();
    let position = game.open_remote(P, "stubborn").await.unwrap().position;
    tokio::spawn(async move {
        for count in 1..100 {
            holder
                .beat_remote(
                    P,
                    Position {
                        count,
                        ..position.clone()
                    },
                    json!({}),
                )
                .await
                .unwrap();
            wait(1_000).await;
        }
    });
    let start = Instant::now();
    assert_eq!(
        (
            reason(game.open(P, "next").await),
            start.elapsed().as_secs()
        ),
        (Reason::InUse, 33)
    );
    shop.store.set_down(true);
    assert!(
        reason(game.open(P, "next").await).is_temporary()
            && start.elapsed().as_secs() == 33
            && !Reason::Refused.is_temporary()
    );
}

#[tokio::test(start_paused = true)]
async fn a_close_whose_reply_is_lost_is_a_success() {
    let (shop, _, session) = open_session().await;
    shop.store.fault(Fault::LoseReply, 1);
    session.close().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_fails_is_unresolved_since_the_next_save_stores_it() {
    let (shop, game) = open_shop();
    let session = game.open(P, "a").await.unwrap();
    shop.store.set_down(true);
    assert_eq!(
        outcome(session.commit(Op::product(COINS).once("a")).await),
        Err(Reason::Unresolved)
    );
    shop.store.set_down(false);
    session.close().await.unwrap();
    assert_eq!(game.did_apply(P, "a").await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_an_outside_spend_has_evicted_hears_so_at_its_next_beat() {
    let (_, game) = open_shop();
    buy(&game, "a").await.unwrap();
    let session = game.open(P, "a").await.unwrap();
    session.beat().await.unwrap();
    wait(70_000).await;
    game.edit(P, Op::effects([Effect::subtract("coins", 1)]))
        .await
        .unwrap();
    wait(70_000).await;
    assert_eq!(reason(session.beat().await), Reason::Ended);
}

#[tokio::test(start_paused = true)]
async fn news_whose_nudge_was_lost_comes_within_half_a_minute_and_a_lost_lease_at_once() {
    let (shop, game) = open_shop();
    let session = game.open(P, "a").await.unwrap();
    session.beat().await.unwrap();
    shop.snapshots.set_down(true);
    buy(&game, "a").await.unwrap();
    shop.snapshots.set_down(false);
    for _ in 0..20 {
        wait(1_500).await;
        session.beat().await.unwrap();
    }
    assert_eq!(session.data().unwrap().coins, 100);

    shop.snapshots.set_down(true);
    let _next = shop.server().open(P, "b").await.unwrap();
    shop.snapshots.set_down(false);
    assert_eq!(reason(session.beat().await), Reason::Ended);
}
