use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn a_remote_holder_is_caught_up_and_its_late_save_never_replaces_a_newer_one() {
    let shop = Shop::default();
    let game = shop
        .json()
        .snapshots(shop.snapshots.clone())
        .build()
        .unwrap();
    let Held { position, .. } = game.open_remote(P, "a").await.unwrap();
    let at = |count| Position {
        count,
        ..position.clone()
    };
    assert_eq!(
        game.beat_remote(P, at(1), json!({"coins": 1}))
            .await
            .unwrap()
            .data,
        None
    );
    buy(&game, "a").await.unwrap();
    for count in [2, 3, 3] {
        let held = game
            .save_remote(
                P,
                at(count),
                json!({"coins": 5, "profile": []}),
                AfterSave::Hold,
            )
            .await
            .unwrap();
        assert_eq!(
            (held.data, held.position.seq),
            (
                Some(json!({"coins": 105, "items": [], "profile": {"title": "new"}}).into()),
                Seq(1)
            )
        );
    }
    assert_eq!(
        reason(game.save_remote(P, at(2), json!({}), AfterSave::Hold).await),
        Reason::Refused
    );
    assert_eq!(
        reason(game.beat_remote(P, at(4), json!({"coins": "x"})).await),
        Reason::Refused
    );
    let owed = |seqs: &[u64]| {
        seqs.iter()
            .map(|seq| Owed {
                seq: Seq(*seq),
                error: String::new(),
            })
            .collect()
    };
    for (seq, owed) in [
        (2, owed(&[])),
        (0, owed(&[1])),
        (1, owed(&[1, 1])),
        (1, owed(&[0])),
    ] {
        assert_eq!(
            reason(
                game.save_remote(
                    P,
                    Position {
                        seq: Seq(seq),
                        owed,
                        ..at(4)
                    },
                    json!({}),
                    AfterSave::Hold
                )
                .await
            ),
            Reason::Invalid
        );
    }
    assert_eq!(reason(game.open_remote(P, "b").await), Reason::InUse);
    assert!(game.beat_remote(P, at(4), json!({})).await.unwrap().asked);
}

#[tokio::test(start_paused = true)]
async fn a_remote_holder_is_saved_once_when_an_autosave_is_due() {
    let shop = Shop::default();
    let game = shop
        .json()
        .snapshots(shop.snapshots.clone())
        .build()
        .unwrap();
    let mut position = game.open_remote(P, "a").await.unwrap().position;
    wait(360_000).await;
    for count in 1..=3 {
        position = game
            .beat_remote(P, Position { count, ..position }, json!({}))
            .await
            .unwrap()
            .position;
    }
    assert_eq!(shop.store.writes(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_take_over_stores_a_snapshot_of_format_1_and_waits_rather_than_drop_a_newer_one() {
    for (format, opened) in [(1, Ok(json!(5))), (99, Err(Reason::Unavailable))] {
        let shop = Shop::default();
        let game = shop
            .json()
            .snapshots(shop.snapshots.clone())
            .build()
            .unwrap();
        let mut position = game.open_remote(P, "old").await.unwrap().position;
        position.count = 1;
        let copy = json!({"position": position, "data": {"coins": 5}, "unsaved": []});
        let snapshot = json!({"format": format, "value": {"at": position.saved_at, "copy": copy}});
        let version = Version {
            epoch: position.epoch,
            count: 1,
        };
        let bytes = snapshot.to_string().into_bytes();
        let life = std::time::Duration::from_secs(600);
        shop.snapshots
            .put("obby/7", version, &bytes, life)
            .await
            .unwrap();
        wait(10_000).await;
        let held = game
            .open_remote(P, "new")
            .await
            .map_err(|error| error.reason);
        assert_eq!(
            held.map(|held| held.data.unwrap().to_value()["coins"].clone()),
            opened
        );
    }
}
