use crate::shop::*;

async fn feed(
    game: &Game<Wallet>,
    profile: &str,
    cursor: Option<Cursor>,
    saved: Option<(Cursor, &[u64])>,
) -> Result<Feed> {
    let owed = |seqs: &[u64]| {
        seqs.iter()
            .map(|seq| Owed {
                seq: Seq(*seq),
                error: "boom".into(),
            })
            .collect()
    };
    game.feed(
        P,
        &Ask {
            profile: Some(profile.into()),
            cursor,
            saved: saved.map(|(cursor, seqs)| Report {
                cursor,
                owed: owed(seqs),
            }),
        },
    )
    .await
}

/// The cursor at each seq, from zero.
async fn cursors(game: &Game<Wallet>) -> Vec<Cursor> {
    let entries = feed(game, "p", Some(Cursor::default()), None)
        .await
        .unwrap()
        .entries;
    [Cursor::default()]
        .into_iter()
        .chain(entries.into_iter().map(|(_, cursor)| cursor))
        .collect()
}

fn seqs(feed: &Feed) -> Vec<u64> {
    feed.entries.iter().map(|(entry, _)| entry.seq.0).collect()
}

#[tokio::test(start_paused = true)]
async fn a_player_who_never_bought_costs_reads_only() {
    let (shop, game) = open_shop();
    let zero = feed(&game, "p", None, None)
        .await
        .unwrap()
        .start
        .unwrap()
        .cursor;
    assert_eq!(
        feed(&game, "p", Some(zero), Some((zero, &[]))).await,
        Ok(Feed::default())
    );
    assert_eq!((zero.seq, shop.store.writes()), (Seq(0), 0));
}

#[tokio::test(start_paused = true)]
async fn a_feed_comes_in_pages() {
    let (_, game) = open_shop();
    buy_many(&game, 0..26).await;
    let first = feed(&game, "p", None, None).await.unwrap();
    let second = feed(&game, "p", Some(first.entries[24].1), None)
        .await
        .unwrap();
    assert_eq!(
        (first.more, seqs(&second), second.more),
        (true, vec![26], false)
    );
}

#[tokio::test(start_paused = true)]
async fn the_mark_only_gains_whatever_order_reports_come_in() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..6).await;
    let at = cursors(&game).await;
    for (seq, owed, expected) in [
        (5, &[2, 4, 5][..], vec![2, 4, 5]),
        (3, &[1, 2], vec![2, 4, 5]),
        (4, &[4], vec![4, 5]),
        (5, &[2, 5, 6], vec![5]),
    ] {
        let mark = feed(&game, "p", Some(at[6]), Some((at[seq], owed)))
            .await
            .unwrap()
            .delivered;
        assert_eq!(
            (mark.seq, mark.owed.iter().map(|owed| owed.seq.0).collect()),
            (Seq(5), expected)
        );
    }
    let writes = shop.store.writes();
    let forged = Cursor {
        id: Some(Id(1)),
        ..at[6]
    };
    assert_eq!(
        feed(&game, "p", Some(at[6]), Some((forged, &[])))
            .await
            .unwrap()
            .delivered
            .seq,
        Seq(5)
    );
    assert_eq!(
        (
            shop.store.writes(),
            game.record(P).await.unwrap().ledger().delivered().seq
        ),
        (writes, Seq(5))
    );
    shop.store.fault(Fault::LoseReply, 1);
    assert_eq!(
        feed(&game, "p", Some(at[6]), Some((at[6], &[])))
            .await
            .unwrap()
            .delivered
            .seq,
        Seq(6)
    );
}

#[tokio::test(start_paused = true)]
async fn a_wiped_profile_starts_at_the_mark_with_what_is_owed_and_an_event_says_so() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..9).await;
    let at = cursors(&game).await;
    feed(&game, "old", Some(at[8]), Some((at[8], &[1, 2, 7])))
        .await
        .unwrap();
    for _ in 0..2 {
        let Start { cursor, owed } = feed(&game, "wiped", None, None)
            .await
            .unwrap()
            .start
            .unwrap();
        assert_eq!(
            (cursor, owed.iter().map(|entry| entry.seq.0).collect()),
            (at[8], vec![1, 2, 7])
        );
    }
    assert_eq!(
        shop.events()
            .await
            .iter()
            .filter(|event| event.entry.kind() == "Delivery.Skipped")
            .count(),
        1
    );
    let rolled_back = feed(&game, "old", None, None).await.unwrap();
    assert_eq!(
        (rolled_back.start.unwrap().cursor, rolled_back.entries.len()),
        (at[0], 10)
    );
}

#[tokio::test(start_paused = true)]
async fn a_redelivery_repeats_an_entry_that_was_not_refunded() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..2).await;
    let redeliver = async |seq, once| game.redeliver(P, Seq(seq), once, By::default()).await;
    let kind = redeliver(1, "a").await.unwrap().entry.kind;
    assert!(matches!(kind, Kind::Redelivery(target) if target.name.purchase_id() == Some("n0")));
    game.refund(P, "receipt:n0", By::default()).await.unwrap();
    assert_eq!(
        [
            outcome(redeliver(1, "a").await),
            outcome(redeliver(2, "a").await)
        ],
        [REPLAYED, Err(Reason::Mismatch)]
    );
    for seq in [0, 1, 3, 99] {
        assert_eq!(outcome(redeliver(seq, "b").await), Err(Reason::Refused));
    }
    assert_eq!(shop.coins().await, 100);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_from_before_a_restore_is_a_named_error_until_it_is_repaired() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..2).await;
    let backup = serde_json::to_value(game.record(P).await.unwrap()).unwrap();
    buy(&game, "lost").await.unwrap();
    let cursor = cursors(&game).await[3];
    assert_eq!(reason(game.repair_cursor(P, None).await), Reason::Refused);
    shop.tamper(|record| *record = backup).await;
    wait(10).await;
    buy_many(&game, 2..9).await;
    for _ in 0..2 {
        let error = feed(&game, "p", Some(cursor), None).await.unwrap_err();
        assert!(error.reason == Reason::ForeignCursor && error.message.contains("--repair"));
    }
    assert_eq!(
        reason(game.repair_cursor(P, Some(Seq(10))).await),
        Reason::Refused
    );
    assert_eq!(
        [
            game.repair_cursor(P, Some(Seq(9))).await,
            game.repair_cursor(P, None).await
        ],
        [Ok(Seq(9)), Ok(Seq(2))]
    );
    let repaired = feed(&game, "p", Some(cursor), None).await.unwrap();
    assert_eq!(
        (repaired.repair.unwrap().seq, seqs(&repaired)),
        (Seq(2), (3..=9).collect())
    );
    for _ in 0..2 {
        let another = Cursor {
            id: Some(Id(1)),
            ..cursor
        };
        assert_eq!(
            reason(feed(&game, "p", Some(another), None).await),
            Reason::ForeignCursor,
            "a repair is for one cursor"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_erasure_a_cursor_starts_again_by_itself() {
    let (_, game) = open_shop();
    buy(&game, "a").await.unwrap();
    let cursor = cursors(&game).await[1];
    game.erase(P).await.unwrap();
    buy(&game, "b").await.unwrap();
    let fed = feed(&game, "p", Some(cursor), Some((cursor, &[])))
        .await
        .unwrap();
    assert_eq!(
        (fed.repair, seqs(&fed), fed.delivered.seq),
        (Some(Cursor::default()), vec![1], Seq(0))
    );
}
