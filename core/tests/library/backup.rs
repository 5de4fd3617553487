//! Export, import and audit.

use crate::shop::*;

async fn exported<D: Data>(game: &Game<D>) -> Exported {
    game.roster(None)
        .await
        .unwrap()
        .players
        .remove(0)
        .1
        .unwrap()
}

/// Copies the player, with only the first `entries` of the archive. False if the store had it
/// already.
async fn copy(from: &Game<Wallet>, to: &Game<Wallet>, entries: usize) -> Result<bool> {
    let exported = exported(from).await;
    let archive = from
        .history(
            &exported.record,
            Seq(0),
            entries.min(exported.record.ledger().archived().0 as usize),
        )
        .await?;
    let Some(mut import) = to.import(exported).await? else {
        return Ok(false);
    };
    import.archive(&archive).await?;
    import.finish().await.map(|()| true)
}

#[tokio::test(start_paused = true)]
async fn an_import_keeps_every_name_and_can_be_resumed() {
    let (_, old) = open_shop();
    let (shop, new) = open_shop();
    buy_many(&old, 0..10).await;
    assert_eq!(
        (
            reason(copy(&old, &new, 3).await),
            buy(&shop.server(), "n5").await
        ),
        (Reason::Invalid, Err(Reason::Unavailable))
    );
    assert_eq!(
        [copy(&old, &new, 99).await, copy(&old, &new, 99).await],
        [Ok(true), Ok(false)]
    );
    assert_eq!(
        (exported(&new).await, buy(&new, "n0").await),
        (exported(&old).await, REPLAYED)
    );
}

#[tokio::test(start_paused = true)]
async fn an_import_never_overwrites_a_newer_record_and_moving_back_catches_up() {
    let (_, old) = open_shop();
    let (_, new) = open_shop();
    buy_many(&old, 0..6).await;
    copy(&old, &new, 99).await.unwrap();
    buy_many(&new, 6..20).await;
    assert_eq!(copy(&old, &new, 99).await, Ok(false));
    copy(&new, &old, 10).await.unwrap_err();
    assert_eq!(
        buy(&old, "n8").await,
        Err(Reason::Unavailable),
        "a half-imported ledger must not grow"
    );
    assert_eq!(copy(&new, &old, 99).await, Ok(true));
    assert_eq!(
        old.entries(P, Seq(0), 99).await,
        new.entries(P, Seq(0), 99).await
    );
}

#[tokio::test(start_paused = true)]
async fn an_import_refuses_a_history_that_has_forked() {
    for (shared, here, there) in [(0, 1, 2), (2, 1, 1), (2, 1, 2), (2, 1, 9), (2, 9, 1)] {
        let (_, old) = open_shop();
        let (shop, new) = open_shop();
        if shared > 0 {
            buy_many(&old, 0..shared).await;
            copy(&old, &new, 99).await.unwrap();
        }
        buy_many(&new, 100..100 + here).await;
        buy_many(&old, 200..200 + there).await;
        assert_eq!(reason(copy(&old, &new, 99).await), Reason::Mismatch);
        assert_eq!(
            (buy(&new, "n100").await, shop.coins().await),
            (REPLAYED, 100 * (shared + here) as i64)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_erasure_holds_across_imports_in_both_directions() {
    let (shop, old) = open_shop();
    let (_, new) = open_shop();
    buy_many(&old, 0..6).await;
    copy(&old, &new, 99).await.unwrap();
    new.erase(P).await.unwrap();
    buy(&new, "after").await.unwrap();
    assert_eq!(copy(&old, &new, 99).await, Ok(false));
    assert_eq!(copy(&new, &old, 99).await, Ok(true));
    assert_eq!(
        (shop.coins().await, old.did_apply(P, "receipt:after").await),
        (100, Ok(true))
    );
}

#[tokio::test(start_paused = true)]
async fn an_import_that_was_cut_short_yields_to_an_erasure_and_not_to_an_older_export() {
    let (_, old) = open_shop();
    let (_, older) = open_shop();
    let (shop, new) = open_shop();
    buy_many(&old, 0..10).await;
    copy(&old, &older, 99).await.unwrap();
    old.open(P, "a").await.unwrap().close().await.unwrap();
    copy(&old, &new, 3).await.unwrap_err();
    assert_eq!(copy(&older, &new, 99).await, Ok(false));
    new.erase(P).await.unwrap();
    assert_eq!(
        shop.store
            .page(
                "obby/7",
                exported(&old).await.record.ledger().id(),
                Seq(0),
                99
            )
            .await,
        Ok(Vec::new())
    );
}

#[tokio::test(start_paused = true)]
async fn an_import_replaces_a_record_that_holds_nothing_and_no_other() {
    for has_played in [false, true] {
        let (_, old) = open_shop();
        let (_, new) = open_shop();
        buy(&old, "a").await.unwrap();
        new.process_receipt(&Receipt::new(P, 404, "deferred"))
            .await
            .into_result()
            .unwrap_err();
        if has_played {
            new.open(P, "a").await.unwrap().close().await.unwrap();
        }
        assert_eq!(
            copy(&old, &new, 99).await.map_err(|error| error.reason),
            if has_played {
                Err(Reason::Mismatch)
            } else {
                Ok(true)
            }
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_import_refuses_entries_out_of_place_and_a_record_that_is_not_whole() {
    let (_, old) = open_shop();
    let (_, new) = open_shop();
    buy_many(&old, 0..6).await;
    let whole = exported(&old).await;
    let entries = old.entries(P, Seq(0), 9).await.unwrap().entries;
    for wrong in [&entries[1..3], &entries[..5]] {
        assert_eq!(
            reason(
                new.import(whole.clone())
                    .await
                    .unwrap()
                    .unwrap()
                    .archive(wrong)
                    .await
            ),
            Reason::Invalid
        );
    }
    let mut unfinished = json!(whole);
    unfinished["record"]["importing"] = json!(true);
    let unfinished = serde_json::from_value(unfinished).unwrap();
    assert_eq!(reason(new.import(unfinished).await), Reason::Invalid);
}

async fn findings<D: Data>(game: &Game<D>) -> Vec<&'static str> {
    game.audit(&exported(game).await.record, |_| ())
        .await
        .unwrap()
        .iter()
        .map(|finding| finding.kind)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn an_audit_finds_what_is_planted() {
    let plants: [(Tamper, &[&str]); 7] = [
        (|_| (), &[]),
        (|record| record["data"]["coins"] = json!(1), &["data"]),
        (
            |record| record["data"]["items"] = json!(["crown"]),
            &["data"],
        ),
        (|record| record["ledger"]["id"] = json!("0"), &["gap"]),
        (
            |record| record["ledger"]["recent"][1]["name"] = json!("receipt:n0"),
            &["twice"],
        ),
        (|record| record["owed"] = json!([{"seq": 1}]), &["owed"]),
        (
            |record| record["ledger"]["delivered"] = json!({"foreign": {"seq": 99}}),
            &["cursor"],
        ),
    ];
    for (plant, expected) in plants {
        let shop = Shop::default();
        let game = shop.json().build().unwrap();
        buy_many(&game, 0..10).await;
        shop.tamper(plant).await;
        assert_eq!(findings(&game).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn an_audit_is_not_misled_by_new_defaults_or_by_play() {
    let shop = Shop::default();
    buy_many(&shop.json().build().unwrap(), 0..3).await;
    let defaults = json!({"coins": 500, "gems": 5})
        .as_object()
        .unwrap()
        .clone();
    let game = Game::with_defaults("obby", shop.store.clone(), system(), defaults)
        .build()
        .unwrap();
    assert_eq!(findings(&game).await, [""; 0]);
    let session = game.open(P, "a").await.unwrap();
    session.change(|data| data["coins"] = json!(1)).unwrap();
    session.close().await.unwrap();
    assert_eq!(findings(&game).await, [""; 0]);
}
