use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn row_01_a_new_receipt_is_stored_with_its_id_by_one_write() {
    let (shop, game) = open_shop();
    assert_eq!(
        game.process_receipt(&receipt("a")).await.name(),
        "PurchaseGranted"
    );
    assert_eq!((shop.store.writes(), shop.coins().await), (1, 100));
    assert_eq!(shop.server().did_apply(P, "receipt:a").await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn row_02_a_stored_id_is_granted_with_no_second_grant_or_event() {
    let (shop, game) = open_shop();
    assert_eq!(
        [buy(&game, "a").await, buy(&game, "a").await],
        [APPLIED, REPLAYED]
    );
    assert_eq!(
        (
            shop.grants_run(),
            shop.events().await.len(),
            shop.store.writes()
        ),
        (1, 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn row_03_a_repeat_during_the_save_waits_for_it() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::Fail, 3);
    assert_eq!(
        tokio::join!(buy(&game, "a"), buy(&game, "a")),
        (APPLIED, REPLAYED)
    );
    assert_eq!(shop.grants_run(), 1);
}

#[tokio::test(start_paused = true)]
async fn row_04_a_failed_save_defers_and_the_retry_grants_once() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::Fail, 17);
    for _ in 0..3 {
        assert_eq!(
            game.process_receipt(&receipt("a")).await.name(),
            "NotProcessedYet"
        );
    }
    assert!(
        shop.errors()
            .iter()
            .all(|error| error.reason == Reason::Unavailable)
    );
    assert_eq!((buy(&game, "a").await, shop.coins().await), (APPLIED, 100));
}

#[tokio::test(start_paused = true)]
async fn row_06_two_servers_running_one_receipt_grant_once() {
    let (shop, one) = open_shop();
    // The first server's write is held up until the second has won.
    shop.store.fault(Fault::Fail, 1);
    let two = shop.server();
    let (first, second) = tokio::join!(buy(&one, "a"), buy(&two, "a"));
    assert!([(APPLIED, REPLAYED), (REPLAYED, APPLIED)].contains(&(first, second)));
    assert_eq!((shop.coins().await, shop.events().await.len()), (100, 1));
}

#[tokio::test(start_paused = true)]
async fn row_07_a_result_that_cannot_be_stored_is_not_granted() {
    let shop = Shop::default();
    let game = (shop.builder().validator(|wallet| {
        if wallet.coins < 0 {
            Err("no debts".into())
        } else {
            Ok(())
        }
    }))
    .product("debt", |wallet, _| wallet.coins = -1)
    .product("huge", |wallet, _| {
        wallet.items.push("x".repeat(limits::DATA_BYTES))
    })
    .product("wordy", |wallet, _| {
        wallet.items.push("x".repeat(limits::ENTRY_BYTES))
    })
    .build()
    .unwrap();
    for (product, cause) in [
        ("debt", "no debts"),
        ("huge", "the data would take"),
        ("wordy", "the entry would take"),
    ] {
        let error = game
            .edit(P, Op::product(product).once("a"))
            .await
            .unwrap_err();
        assert!(
            error.reason == Reason::Refused && error.message.contains(cause),
            "{error}"
        );
    }
    assert_eq!(shop.store.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_number_that_json_cannot_hold_is_not_granted() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Speed {
        factor: f64,
    }
    let builder = Game::<Speed>::builder("obby", Shop::default().store, system());
    let game = builder
        .product(COINS, |speed, _| speed.factor = f64::NAN)
        .build()
        .unwrap();
    assert_eq!(buy(&game, "a").await, Err(Reason::Refused));
}

#[tokio::test(start_paused = true)]
async fn row_08_an_unknown_product_is_deferred_until_it_is_deployed() {
    let shop = Shop::default();
    let old = shop.bare().build().unwrap();
    assert_eq!(
        [buy(&old, "a").await, buy(&old, "a").await],
        [Err(Reason::UnknownProduct); 2]
    );
    assert!(shop.errors()[0].message.contains("product 1"));
    assert_eq!(
        (
            old.record(P).await.unwrap().deferred().len(),
            shop.store.writes()
        ),
        (1, 1)
    );
    assert_eq!(buy(&shop.server(), "a").await, APPLIED);
    assert_eq!(old.record(P).await.unwrap().deferred(), []);
}

#[tokio::test(start_paused = true)]
async fn the_trace_of_deferred_receipts_is_bounded_and_keeps_the_newest() {
    let game = Shop::default()
        .bare()
        .product(COINS, |_, _| Err("é".repeat(5_000)))
        .build()
        .unwrap();
    for id in 0..20 {
        assert_eq!(buy(&game, &id.to_string()).await, Err(Reason::Refused));
    }
    let deferred = game.record(P).await.unwrap().deferred().to_vec();
    assert_eq!(
        deferred
            .iter()
            .map(|it| it.name.purchase_id().unwrap())
            .collect::<Vec<_>>(),
        ["15", "16", "17", "18", "19"]
    );
    assert!((1..=240).contains(&deferred[0].message.len()));
}

#[tokio::test(start_paused = true)]
async fn row_09_a_grant_that_fails_half_way_leaves_the_data_as_it_was() {
    let shop = Shop::default();
    let half = |wallet: &mut Wallet, _: &Grant| {
        wallet.coins += 100;
        assert!(wallet.vip, "not a vip");
    };
    let game = shop.builder().product("half", half).build().unwrap();
    let error = game
        .edit(P, Op::product("half").once("a"))
        .await
        .unwrap_err();
    assert_eq!(
        (error.reason, error.message.as_str()),
        (Reason::Refused, "the grant panicked: not a vip")
    );
    game.edit(P, Op::product("vip")).await.unwrap();
    assert_eq!(
        (
            outcome(game.edit(P, Op::product("half").once("a")).await),
            shop.coins().await
        ),
        (APPLIED, 100)
    );
}

/// A grant is a plain `Fn`, with nothing to await: it has run to its end before the write begins.
#[tokio::test(start_paused = true)]
async fn row_10_a_grant_cannot_yield() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::Hang, 1);
    assert!(futures_util::poll!(std::pin::pin!(buy(&game, "a"))).is_pending());
    assert_eq!(shop.grants_run(), 1);
}

#[tokio::test(start_paused = true)]
async fn row_14_an_unknown_write_is_unresolved_and_grants_once_when_it_lands() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LandLate, 5);
    assert_eq!(buy(&game, "a").await, Err(Reason::Unresolved));
    assert_eq!(shop.store.land_late_writes(), 1);
    assert_eq!((buy(&game, "a").await, shop.coins().await), (REPLAYED, 100));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_never_answers_is_unresolved_within_the_patience() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::Hang, 1);
    let start = tokio::time::Instant::now();
    assert_eq!(buy(&game, "a").await, Err(Reason::Unresolved));
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn no_is_said_only_once_an_unknown_write_can_no_longer_land() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LandLate, 10);
    assert_eq!(buy(&game, "a").await, Err(Reason::Unresolved));
    assert_eq!(
        reason(game.did_apply(P, "receipt:a").await),
        Reason::Unresolved
    );
    assert_eq!(game.did_apply(P, "receipt:a").await, Ok(false));
    assert_eq!((shop.store.land_late_writes(), shop.coins().await), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_final_only_once_an_unknown_write_can_no_longer_land() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LandLate, 10);
    assert_eq!(
        outcome(game.edit(P, Op::product(COINS).once("a")).await),
        Err(Reason::Unresolved)
    );
    assert_eq!(
        outcome(game.edit(P, Op::product("gone").once("a")).await),
        Err(Reason::Unresolved)
    );
    assert_eq!(
        outcome(game.edit(P, Op::product("gone").once("a")).await),
        Err(Reason::UnknownProduct)
    );
    assert_eq!(shop.store.land_late_writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_is_lost_and_whose_retry_fails_the_condition_is_applied_once() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LoseReply, 1);
    assert_eq!(buy(&game, "a").await, APPLIED);
    assert_eq!(
        (
            shop.coins().await,
            shop.grants_run(),
            shop.events().await.len()
        ),
        (100, 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_process_that_dies_mid_purchase_locks_nothing_and_repeats_nothing() {
    for (fault, retry) in [(Fault::Hang, APPLIED), (Fault::LoseReply, REPLAYED)] {
        let (shop, game) = open_shop();
        shop.store.fault(fault, 1);
        let _ = futures_util::poll!(Box::pin(buy(&game, "a")));
        assert_eq!(
            (buy(&shop.server(), "a").await, shop.coins().await),
            (retry, 100)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_gets_its_entry_after_the_product_is_gone() {
    let (shop, game) = open_shop();
    let first = game
        .process_receipt(&receipt("a"))
        .await
        .into_result()
        .unwrap();
    let again = shop
        .bare()
        .build()
        .unwrap()
        .process_receipt(&receipt("a"))
        .await
        .into_result()
        .unwrap();
    assert_eq!(
        (again.outcome, again.entry),
        (Outcome::Replayed, first.entry)
    );
}

#[tokio::test(start_paused = true)]
async fn a_newer_or_damaged_record_is_refused_and_never_overwritten() {
    let damages: [(Tamper, &str); 5] = [
        (|record| record["format"] = json!(3), "format 3"),
        (
            |record| *record = json!({"format": 3, "shape": "new"}),
            "format 3",
        ),
        (|record| record["surprise"] = json!(1), "unknown field"),
        (
            |record| record["ledger"]["length"] = json!(9),
            "do not match",
        ),
        (
            |record| record["ledger"]["recent"] = json!([]),
            "do not match",
        ),
    ];
    for (damage, cause) in damages {
        let (shop, game) = open_shop();
        buy(&game, "a").await.unwrap();
        shop.tamper(damage).await;
        let error = game
            .process_receipt(&receipt("b"))
            .await
            .into_result()
            .unwrap_err();
        assert!(
            error.reason == Reason::Unavailable && error.message.contains(cause),
            "{error}"
        );
        assert_eq!(shop.store.writes(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn fields_that_the_type_does_not_know_survive_a_grant() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    shop.tamper(|record| record["data"]["gems"] = json!(5))
        .await;
    buy(&game, "b").await.unwrap();
    assert_eq!(
        game.record(P).await.unwrap().data(),
        json!({"coins": 200, "gems": 5, "items": [], "vip": false})
    );

    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Nested {
        wallet: Wallet,
    }
    shop.tamper(|record| record["data"] = json!({"wallet": record["data"]}))
        .await;
    let game = Game::<Nested>::builder("obby", shop.store.clone(), system())
        .product(COINS, |data, _| data.wallet.coins += 1)
        .build()
        .unwrap();
    buy(&game, "c").await.unwrap();
    assert_eq!(game.record(P).await.unwrap().data()["wallet"]["gems"], 5);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_landed_unheard_stays_unresolved_while_storage_cannot_be_read() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LoseReply, 1);
    let outage = async { shop.store.set_down(true) };
    assert_eq!(
        tokio::join!(buy(&game, "a"), outage).0,
        Err(Reason::Unresolved)
    );
    assert_eq!(
        buy(&game, "a").await,
        Err(Reason::Unresolved),
        "a later call is told so too"
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_that_one_process_keeps_writing_is_read_again_before_any_answer_but_a_write() {
    let (shop, game) = open_shop();
    let other = shop.server();
    buy_many(&game, 0..3).await;
    other.erase(P).await.unwrap();
    assert_eq!(
        buy(&game, "n2").await,
        APPLIED,
        "no replay of what was erased"
    );

    buy_many(&game, 3..6).await;
    other
        .edit(P, Op::product("gems").args(json!({"amount": 1_000})))
        .await
        .unwrap();
    let spend = Op::effects([Effect::subtract("coins", 1_400)]);
    assert_eq!(
        outcome(game.edit(P, spend).await),
        APPLIED,
        "no refusal by an old balance"
    );

    buy_many(&game, 6..9).await;
    buy(&other, "theirs").await.unwrap();
    assert_eq!(
        (buy(&game, "theirs").await, shop.coins().await),
        (REPLAYED, 400)
    );
}
