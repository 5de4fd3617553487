use crate::shop::*;

async fn refund<D: Data>(game: &Game<D>, name: &str) -> Result<Outcome, Reason> {
    outcome(game.refund(P, name, By::default()).await)
}

#[tokio::test(start_paused = true)]
async fn after_a_spend_a_refund_follows_its_policy() {
    for (policy, spent, left) in [
        (RefundPolicy::Record, 70, 30),
        (RefundPolicy::Clamp, 70, 0),
        (RefundPolicy::Clamp, 100, 0),
        (RefundPolicy::Debt, 70, -70),
    ] {
        let shop = Shop::default();
        let game = shop.builder().refund_of(COINS, policy).build().unwrap();
        buy(&game, "a").await.unwrap();
        game.edit(P, Op::effects([Effect::subtract("coins", spent)]))
            .await
            .unwrap();
        assert_eq!(
            [
                refund(&game, "receipt:a").await,
                refund(&game, "receipt:a").await
            ],
            [APPLIED, REPLAYED]
        );
        assert_eq!(
            (buy(&game, "a").await, shop.coins().await),
            (REPLAYED, left)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_player_buys_two_and_refunds_one_which_is_archived() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..12).await;
    assert_eq!(
        refund(&game, "n0").await,
        Err(Reason::Refused),
        "a bare PurchaseId is not taken for a name yet to come"
    );
    shop.store.fault(Fault::LoseReply, 1);
    assert_eq!(
        (refund(&game, "receipt:n0").await, shop.coins().await),
        (APPLIED, 1_100)
    );
    let record = game.record(P).await.unwrap();
    let entries = game.entries(P, Seq(0), 2).await.unwrap().entries;
    assert_eq!(
        [
            game.is_refunded(&record, &entries[0]).await,
            game.is_refunded(&record, &entries[1]).await
        ],
        [Ok(true), Ok(false)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_refund_before_its_grant_ends_as_grant_then_refund() {
    let (shop, game) = open_shop();
    buy(&game, "kept").await.unwrap();
    assert_eq!(
        (refund(&game, "receipt:a").await, shop.coins().await),
        (APPLIED, 100)
    );
    assert_eq!(
        [
            buy(&game, "a").await,
            buy(&game, "a").await,
            refund(&game, "receipt:a").await
        ],
        [APPLIED, REPLAYED, REPLAYED]
    );
    assert_eq!(shop.coins().await, 100);
    let kinds: Vec<_> = shop
        .events()
        .await
        .iter()
        .map(|event| event.entry.kind().to_owned())
        .collect();
    assert_eq!(
        kinds[1..],
        [
            "Commerce.RefundAwaitsGrant",
            "Commerce.PurchaseGranted",
            "Commerce.Refunded"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_early_refund_meets_a_grant_made_in_a_session() {
    let (shop, game) = open_shop();
    let session = game.open(P, "a").await.unwrap();
    session.apply(receipt("a").op()).await.unwrap();
    refund(&game, "receipt:a").await.unwrap();
    session.flush().await.unwrap();
    assert_eq!((session.data().unwrap().coins, shop.coins().await), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn early_refunds_are_bounded() {
    let (_, game) = open_shop();
    for id in 0..limits::WAITING_REFUNDS {
        assert_eq!(refund(&game, &id.to_string()).await, APPLIED);
    }
    assert_eq!(refund(&game, "one more").await, Err(Reason::Refused));
}

#[tokio::test(start_paused = true)]
async fn a_refund_reverses_what_the_entry_did_and_not_what_the_product_does_now() {
    let (shop, game) = open_shop();
    game.edit(P, Op::product("gems").args(json!({"amount": 500})))
        .await
        .unwrap();
    buy(&game, "a").await.unwrap();
    let changed = shop
        .bare()
        .product(COINS, |wallet, _| wallet.coins += 300)
        .refund(RefundPolicy::Debt)
        .build()
        .unwrap();
    assert_eq!(
        (refund(&changed, "receipt:a").await, shop.coins().await),
        (APPLIED, 500)
    );
}

#[tokio::test(start_paused = true)]
async fn a_refund_leaves_what_has_changed_since() {
    let game = Shop::default()
        .json()
        .refund(RefundPolicy::Clamp)
        .build()
        .unwrap();
    let bundle = json!([{"set": "profile.title", "value": "Duke"}, {"append": "items", "value": {"level": 1}}, {"unlock": "vip"}]);
    game.edit(P, effects(bundle).once("a")).await.unwrap();
    game.edit(
        P,
        effects(json!([{"set": "profile.title", "value": "King"}, {"set": "items", "value": [{"level": 2}]}])),
    )
    .await
    .unwrap();
    refund(&game, "a").await.unwrap();
    assert_eq!(
        game.data(P).await.unwrap(),
        json!({"coins": 0, "items": [{"level": 2}], "profile": {"title": "King"}})
    );
}

#[tokio::test(start_paused = true)]
async fn a_refund_of_an_owed_entry_cancels_it() {
    for refund_after_the_save in [false, true] {
        let (_, game) = open_shop();
        let session = game.open(P, "a").await.unwrap();
        session
            .change(|wallet| wallet.items = vec!["sword".into(), "bow".into()])
            .unwrap();
        game.edit(P, Op::product(SWORD).once("a")).await.unwrap();
        if refund_after_the_save {
            session.flush().await.unwrap();
        }
        refund(&game, "a").await.unwrap();
        session.flush().await.unwrap();
        assert_eq!(
            session.data().unwrap().items,
            ["sword", "bow"],
            "the player's own sword stays"
        );
        session.change(|wallet| wallet.items.pop()).unwrap();
        session.close().await.unwrap();
        let record = game.record(P).await.unwrap();
        assert_eq!(
            (&record.data()["items"], record.owed().len()),
            (&json!(["sword"]), 0)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_is_refused_only_once_an_unknown_write_can_no_longer_land() {
    let shop = Shop::default();
    let game = shop
        .builder()
        .validator(|wallet| {
            if wallet.coins == 100 {
                Err("never 100".into())
            } else {
                Ok(())
            }
        })
        .build()
        .unwrap();
    game.edit(P, Op::product("gems").args(json!({"amount": 5})).once("a"))
        .await
        .unwrap();
    buy(&game, "b").await.unwrap();
    shop.store.fault(Fault::LandLate, 5);
    buy(&game, "late").await.unwrap_err();
    assert_eq!(
        (refund(&game, "a").await, shop.store.land_late_writes()),
        (Err(Reason::Refused), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn an_entry_says_what_a_closure_did_and_a_refunded_spend_comes_back() {
    let shop = Shop::default();
    let trade = |wallet: &mut Wallet, _: &Grant| {
        (wallet.coins, wallet.items) = (wallet.coins - 30, vec!["bow".into()])
    };
    let game = shop.builder().product("trade", trade).build().unwrap();
    buy(&game, "a").await.unwrap();
    let did = game
        .edit(P, Op::product("trade").once("b"))
        .await
        .unwrap()
        .entry
        .did;
    assert_eq!(
        json!(did),
        json!([{"subtract": "coins", "amount": 30, "was": 100}, {"append": "items", "value": "bow"}])
    );
    refund(&game, "b").await.unwrap();
    assert_eq!(
        game.data(P).await,
        Ok(Wallet {
            coins: 100,
            ..Wallet::default()
        })
    );
}

#[tokio::test(start_paused = true)]
async fn the_follower_makes_a_refund_whose_holder_has_died_from_the_last_beat() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    let session = game.open(P, "a").await.unwrap();
    session.change(|wallet| wallet.coins = 130).unwrap();
    session.beat().await.unwrap();
    drop(session);
    assert_eq!(refund(&game, "receipt:a").await, APPLIED);
    let follower = game.follower(Vec::new(), |setback| panic!("{}", setback.cause));
    tokio::select! {
        () = wait(90_000) => {}
        never = follower.run() => match never {},
    }
    assert_eq!(
        (shop.coins().await, game.backlogs().await),
        (30, Ok(Vec::new()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_gifts_refund_that_the_data_cannot_take_waits_where_it_can_be_dismissed() {
    let shop = Shop::default();
    let odd = |wallet: &Wallet| {
        if wallet.coins == 1 {
            Err("never 1".into())
        } else {
            Ok(())
        }
    };
    let game = shop.builder().validator(odd).build().unwrap();
    let friend = PlayerId(8);
    game.intend_gift(P, friend, Id(1), Op::product("gift"))
        .await
        .unwrap();
    game.process_receipt(&Receipt::new(P, "gift", "g"))
        .await
        .into_result()
        .unwrap();
    game.edit(friend, Op::effects([Effect::add("coins", 1)]))
        .await
        .unwrap();
    assert_eq!(refund(&game, "receipt:g").await, APPLIED);
    let findings = async |player| {
        let record = game.record(player).await.unwrap();
        let findings = game.audit(&record, |_| ()).await.unwrap();
        findings
            .iter()
            .map(|finding| finding.kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (findings(P).await, findings(friend).await),
        (vec![], vec!["refund"])
    );
    game.dismiss(friend, Seq(3), By::default()).await.unwrap();
    assert_eq!(refund(&game, "receipt:g").await, Err(Reason::Refused));
    assert_eq!(
        (findings(P).await, findings(friend).await),
        (vec![], vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn what_format_1_left_owed_with_its_refund_is_cancelled_at_the_next_session() {
    let (shop, game) = open_shop();
    game.edit(P, Op::product(SWORD).once("a")).await.unwrap();
    refund(&game, "a").await.unwrap();
    shop.tamper(|record| {
        record["format"] = json!(1);
        record["data"]["items"] = json!(["sword", "bow"]);
        record["owed"] = json!([{"seq": 1}, {"seq": 2}]);
        record["ledger"]["recent"][1]["did"] = json!([]);
    })
    .await;
    game.open(P, "a").await.unwrap().close().await.unwrap();
    let record = game.record(P).await.unwrap();
    assert_eq!(
        (&record.data()["items"], record.owed()),
        (&json!(["sword", "bow"]), &[][..])
    );
}

#[tokio::test(start_paused = true)]
async fn past_the_reach_of_a_refund_coins_are_taken_a_title_is_refused_and_no_save_is_stopped() {
    let game = Shop::default().json().build().unwrap();
    let title = |title, name| Op::effects([Effect::set("profile.title", title)]).once(name);
    buy(&game, "a").await.unwrap();
    game.edit(P, title("Duke", "duke")).await.unwrap();
    let ids: Vec<_> = (0..limits::TRAIL).map(|id| id.to_string()).collect();
    game.import_purchase_ids(P, &ids).await.unwrap();
    game.edit(P, title("Duke", "again")).await.unwrap();
    assert_eq!(refund(&game, "duke").await, Err(Reason::Refused));
    let session = game.open(P, "a").await.unwrap();
    assert_eq!(
        [
            refund(&game, "duke").await,
            refund(&game, "receipt:a").await
        ],
        [APPLIED; 2]
    );
    session.close().await.unwrap();
    let record = game.record(P).await.unwrap();
    assert_eq!(
        (&record.data()["coins"], record.unfinished().len()),
        (&json!(0), 1)
    );
}

#[tokio::test(start_paused = true)]
async fn under_record_too_a_refund_cancels_what_is_owed_and_what_a_session_grants_later() {
    let shop = Shop::default();
    let game = shop.builder().refund(RefundPolicy::Record).build().unwrap();
    let session = game.open(P, "a").await.unwrap();
    session
        .change(|wallet| wallet.items = vec!["junk".into(); 2])
        .unwrap();
    game.edit(P, Op::product(SWORD).once("owed")).await.unwrap();
    session.flush().await.unwrap();
    refund(&game, "owed").await.unwrap();
    refund(&game, "receipt:later").await.unwrap();
    session.change(|wallet| wallet.items.clear()).unwrap();
    session.commit(receipt("later").op()).await.unwrap();
    assert_eq!(session.data(), Ok(Wallet::default()));
}

#[tokio::test(start_paused = true)]
async fn a_feed_never_parts_a_purchase_from_the_refund_that_cancels_it() {
    let (_, game) = open_shop();
    buy_many(&game, 0..23).await;
    refund(&game, "receipt:a").await.unwrap();
    buy(&game, "a").await.unwrap();
    buy(&game, "b").await.unwrap();
    let feed = game.feed(P, &Ask::default()).await.unwrap();
    assert_eq!((feed.entries.len(), feed.more), (26, true));
}
