use crate::shop::*;

#[tokio::test(start_paused = true)]
async fn row_25_the_record_keeps_only_the_newest_entries() {
    for keep in [1, 4, 10] {
        let game = Shop::default().builder().recent(keep).build().unwrap();
        for length in 1..=30 {
            buy_many(&game, length - 1..length).await;
            let recent = game.record(P).await.unwrap().ledger().recent().to_vec();
            assert!((keep.saturating_sub(3).max(1).min(length)..=keep).contains(&recent.len()));
            assert_eq!(recent.last().unwrap().seq, Seq(length as u64));
            assert!(length > keep || recent.len() == length);
        }
    }
    for senseless in [0, 1_001] {
        assert_eq!(
            reason(Shop::default().builder().recent(senseless).build()),
            Reason::Invalid
        );
    }
}

#[tokio::test(start_paused = true)]
async fn row_26_a_name_never_applies_again_after_10_000_purchases_and_30_days() {
    let (shop, game) = open_shop();
    let largest_of_four = async |from| {
        let mut largest = 0;
        for id in from..from + 4 {
            buy_many(&game, id..id + 1).await;
            largest = largest.max(
                shop.store
                    .read("obby/7")
                    .await
                    .unwrap()
                    .unwrap()
                    .bytes
                    .len(),
            );
        }
        largest
    };
    buy_many(&game, 0..100).await;
    let early = largest_of_four(100).await;
    buy_many(&game, 104..10_001).await;
    wait(31 * 86_400_000).await;
    assert_eq!(
        (buy(&shop.server(), "n0").await, shop.coins().await),
        (REPLAYED, 1_000_100)
    );
    assert!(
        largest_of_four(10_001).await < early + 40,
        "a record grows only by its numbers' digits"
    );
}

#[tokio::test(start_paused = true)]
async fn the_history_pages_across_the_archive_and_the_record() {
    let (_, game) = open_shop();
    buy_many(&game, 0..210).await;
    for (after, limit, last, more) in [
        (0, 3, 3, true),
        (205, 4, 209, true),
        (206, 9, 210, false),
        (0, 999, 200, true),
        (210, 5, 210, false),
    ] {
        let page = game.entries(P, Seq(after), limit).await.unwrap();
        assert_eq!(
            (
                page.entries
                    .iter()
                    .map(|entry| entry.seq.0)
                    .collect::<Vec<_>>(),
                page.more
            ),
            ((after + 1..=last).collect(), more)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_entry_whose_write_failed_never_reaches_the_archive() {
    let shop = Shop::default();
    let game = shop.builder().recent(1).build().unwrap();
    let session = game.open(P, "a").await.unwrap();
    for id in ["a", "b", "c"] {
        session.apply(receipt(id).op()).await.unwrap();
    }
    shop.store.fault(Fault::Fail, 5);
    session.flush().await.unwrap_err();
    let ledger = game.record(P).await.unwrap().ledger().id();
    assert_eq!(
        shop.store.page("obby/7", ledger, Seq(0), 9).await,
        Ok(Vec::new())
    );
}

#[tokio::test(start_paused = true)]
async fn large_entries_leave_early_rather_than_crowd_out_a_grant() {
    let game = Shop::default().json().recent(1_000).build().unwrap();
    for id in 0..40 {
        let op = Op::product(COINS).args(json!({"text": "x".repeat(15_000)}));
        assert_eq!(
            outcome(game.edit(P, op.once(&id.to_string())).await),
            APPLIED
        );
    }
    assert_eq!(game.did_apply(P, "0").await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn row_27_the_id_lists_of_other_libraries_are_honoured() {
    for list in [
        json!(["a", "b"]),
        json!({"Ids": {"a": true, "b": true}, "Order": ["a", "b"]}),
        json!({"MetaData": {"KeepBlox": {"receipts": ["a", "b"]}}}),
        json!({"_Received": {"o:receipt:a": 1_790_000_000, "o:b": 1_790_000_001, "t:c": 1}}),
        json!(["o:order:a", "o:shop:buy:b", "o:empty:", "c"]),
    ] {
        let (shop, game) = open_shop();
        let ids = old_purchase_ids(&list).unwrap();
        assert_eq!(
            (
                game.import_purchase_ids(P, &ids).await,
                game.import_purchase_ids(P, &ids).await
            ),
            (Ok(2), Ok(0))
        );
        assert_eq!(
            [
                buy(&game, "a").await,
                buy(&game, "b").await,
                buy(&game, "c").await
            ],
            [REPLAYED, REPLAYED, APPLIED]
        );
        assert_eq!(shop.coins().await, 100);
    }
    for list in [json!([1]), json!({"Cash": 5}), json!("a")] {
        assert_eq!(reason(old_purchase_ids(&list)), Reason::Invalid);
    }
}

#[tokio::test(start_paused = true)]
async fn row_28_an_op_with_no_name_applies_once_when_its_write_is_retried() {
    let (shop, game) = open_shop();
    shop.store.fault(Fault::LoseReply, 1);
    assert_eq!(
        [
            outcome(game.edit(P, Op::product(COINS)).await),
            outcome(game.edit(P, Op::product(COINS)).await)
        ],
        [APPLIED; 2]
    );
    assert_eq!(shop.coins().await, 200);
}

#[tokio::test(start_paused = true)]
async fn row_29_any_outside_id_can_be_a_name() {
    let (_, game) = open_shop();
    for name in [
        "order:8841",
        "Order:8841",
        "pass:77",
        "hook/a b#c",
        "剣",
        &"x".repeat(limits::NAME_BYTES),
    ] {
        let op = Op::product(COINS).once(name);
        assert_eq!(
            [
                outcome(game.edit(P, op.clone()).await),
                outcome(game.edit(P, op).await)
            ],
            [APPLIED, REPLAYED]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn row_30_a_name_survives_archiving_a_rejoin_and_racing_replays() {
    let (shop, game) = open_shop();
    buy_many(&game, 0..20).await;
    game.open(P, "a").await.unwrap().close().await.unwrap();
    let session = game.open(P, "b").await.unwrap();
    let other = shop.server();
    let (here, there) = tokio::join!(session.commit(receipt("n0").op()), buy(&other, "n0"));
    assert_eq!(
        (outcome(here), there, shop.coins().await),
        (REPLAYED, REPLAYED, 2_000)
    );
}

#[tokio::test(start_paused = true)]
async fn row_31_an_empty_name_is_invalid_and_nothing_applies() {
    let (shop, game) = open_shop();
    for name in ["", " ", "a\nb", &"x".repeat(limits::NAME_BYTES + 1)] {
        assert_eq!(
            outcome(game.edit(P, Op::product(COINS).once(name)).await),
            Err(Reason::Invalid)
        );
        assert_eq!(buy(&game, name).await, Err(Reason::Invalid));
        assert_eq!(reason(game.did_apply(P, name).await), Reason::Invalid);
        assert_eq!(
            reason(game.refund(P, name, By::default()).await),
            Reason::Invalid
        );
    }
    assert_eq!(shop.store.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_op_past_a_limit_is_invalid() {
    let (shop, game) = open_shop();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let note = |bytes| {
        Op::product(COINS).by(By {
            key: None,
            note: Some("x".repeat(bytes)),
        })
    };
    let wordy = Op::product(COINS).args(json!("x".repeat(limits::ENTRY_BYTES)));
    let deep = Op::effects([Effect::set("a", nested(33))]);
    for op in [
        Op::product(COINS).args(nested(33)),
        note(2_001),
        wordy,
        deep,
        Op::product(""),
        Op::effects([]),
        Op::effects([Effect::unlock("a..b")]),
    ] {
        assert_eq!(outcome(game.edit(P, op).await), Err(Reason::Invalid));
    }
    assert_eq!(shop.store.writes(), 0);
    for op in [Op::product(COINS).args(nested(32)), note(2_000)] {
        assert_eq!(outcome(game.edit(P, op).await), APPLIED);
    }
}

#[tokio::test(start_paused = true)]
async fn row_32_a_callers_name_never_collides_with_the_services_own() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    game.edit(P, Op::product(COINS).once("refund:receipt:a"))
        .await
        .unwrap();
    let refund = game.refund(P, "receipt:a", By::default()).await.unwrap();
    assert_eq!(
        (refund.outcome, refund.entry.name.to_string().as_str()),
        (Outcome::Applied, "refund:receipt:a")
    );
    assert_eq!(
        outcome(
            game.edit(P, Op::product(COINS).once(refund.entry.name.as_key()))
                .await
        ),
        Err(Reason::Invalid)
    );
    assert_eq!(shop.coins().await, 100);
}

#[tokio::test(start_paused = true)]
async fn row_33_a_name_belongs_to_one_player_of_one_game() {
    let (shop, game) = open_shop();
    let other = Game::<Wallet>::builder("tycoon", shop.store.clone(), system())
        .product(COINS, |_, _| ())
        .build()
        .unwrap();
    for (game, player) in [(&game, 7), (&game, -7), (&other, 7)] {
        assert_eq!(
            outcome(game.edit(player, Op::product(COINS).once("a")).await),
            APPLIED
        );
    }
}

#[tokio::test(start_paused = true)]
async fn row_34_a_replay_a_refusal_and_other_terms_are_three_answers() {
    let (_, game) = open_shop();
    let gems = |args: &str| {
        Op::product("gems")
            .args(serde_json::from_str(args).unwrap())
            .once("a")
    };
    game.edit(P, gems(r#"{"amount": 5, "why": "x"}"#))
        .await
        .unwrap();
    for _recent_then_archived in 0..2 {
        let reordered = gems(r#"{"why": "x", "amount": 5.0}"#).in_game(true).by(By {
            key: None,
            note: Some("again".into()),
        });
        assert_eq!(outcome(game.edit(P, reordered).await), REPLAYED);
        assert_eq!(
            outcome(game.edit(P, gems(r#"{"amount": 6, "why": "x"}"#)).await),
            Err(Reason::Mismatch)
        );
        assert_eq!(
            outcome(game.edit(P, Op::product(COINS).once("a")).await),
            Err(Reason::Mismatch)
        );
        assert_eq!(
            outcome(
                game.edit(P, Op::effects([Effect::subtract("coins", 9_999)]).once("b"))
                    .await
            ),
            Err(Reason::Refused)
        );
        for _ in 0..9 {
            game.edit(P, Op::product(COINS)).await.unwrap();
        }
    }
}

#[tokio::test(start_paused = true)]
async fn row_35_a_grant_can_refuse_by_the_state_whatever_the_name() {
    let (_, game) = open_shop();
    assert_eq!(
        outcome(game.edit(P, Op::product("vip").once("a")).await),
        APPLIED
    );
    assert_eq!(
        game.edit(P, Op::product("vip").once("b")).await,
        Err(Reason::Refused.because("already owned"))
    );
}

#[tokio::test(start_paused = true)]
async fn row_36_edit_grants_to_a_player_who_is_offline_or_on_another_server() {
    let (shop, game) = open_shop();
    game.edit(P, Op::product(COINS)).await.unwrap();
    let session = shop.server().open(P, "elsewhere").await.unwrap();
    game.edit(P, Op::product(COINS)).await.unwrap();
    assert_eq!(shop.coins().await, 200);
    session.beat().await.unwrap();
    assert_eq!(session.data().unwrap().coins, 200);
}

#[tokio::test(start_paused = true)]
async fn row_37_did_apply_is_yes_no_or_could_not_read() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    assert_eq!(
        [
            game.did_apply(P, "receipt:a").await,
            game.did_apply(P, "receipt:A").await
        ],
        [Ok(true), Ok(false)]
    );
    shop.store.set_down(true);
    assert_eq!(
        reason(game.did_apply(P, "receipt:a").await),
        Reason::Unavailable
    );
}

#[tokio::test(start_paused = true)]
async fn effects_keep_their_conditions_and_the_defaults_types() {
    let game = Shop::default().json().build().unwrap();
    let start = json!([{"add": "coins", "amount": 10, "max": 10}, {"append": "items", "value": 1, "max": 1}, {"unlock": "passes.vip"}]);
    game.edit(P, effects(start)).await.unwrap();
    let expected =
        json!({"coins": 10, "items": [1], "passes": {"vip": true}, "profile": {"title": "new"}});
    for (effect, cause) in [
        (
            json!({"add": "coins", "amount": 1, "max": 10}),
            "past its max",
        ),
        (json!({"add": "coins", "amount": i64::MAX}), "overflow"),
        (
            json!({"subtract": "coins", "amount": 11}),
            "coins is 10, less than the 11",
        ),
        (json!({"append": "items", "value": 2, "max": 1}), "full"),
        (json!({"unlock": "passes.vip"}), "already unlocked"),
        (json!({"set": "coins", "value": "many"}), "must be a number"),
        (json!({"set": "coins", "value": 1.5}), "whole number"),
        (
            json!({"set": "profile.title", "value": 1}),
            "profile.title must be text",
        ),
        (json!({"append": "coins", "value": 1}), "not a list"),
        (
            json!({"add": "coins.gold", "amount": 1}),
            "leads through a number",
        ),
        (json!({"set": (["a"; 32].join(".")), "value": [1]}), "nest"),
    ] {
        let error = game
            .edit(P, effects(json!([{"set": "half", "value": 1}, effect])))
            .await
            .unwrap_err();
        assert!(
            error.reason == Reason::Refused && error.message.contains(cause),
            "{error}"
        );
        assert_eq!(game.data(P).await.unwrap(), expected);
    }
    game.edit(P, effects(json!([{"subtract": "coins", "amount": 10}])))
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_preview_says_what_would_happen_and_stores_nothing() {
    let (shop, game) = open_shop();
    buy(&game, "a").await.unwrap();
    assert_eq!(
        [
            game.preview(P, receipt("a").op()).await,
            game.preview(P, receipt("b").op()).await
        ],
        [Ok(Outcome::Replayed), Ok(Outcome::Applied)]
    );
    assert_eq!(shop.store.writes(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_json_library_reserves_is_never_stored() {
    let game = Shop::default().json().build().unwrap();
    let key = "$serde_json::private::RawValue";
    assert_eq!(
        outcome(
            game.edit(P, Op::product(COINS).args(json!([{key: "x"}])))
                .await
        ),
        Err(Reason::Invalid)
    );
    assert_eq!(
        outcome(game.edit(P, Op::effects([Effect::set(key, "x")])).await),
        Err(Reason::Refused)
    );
    assert_eq!(buy(&game, "a").await, APPLIED);
}

#[tokio::test(start_paused = true)]
async fn effects_start_from_the_defaults_and_keep_fractions() {
    let defaults = json!({"coins": 50, "speed": 0.5, "pet": null, "passes": {"vip": false}})
        .as_object()
        .unwrap()
        .clone();
    let game = Game::with_defaults("obby", Shop::default().store, system(), defaults)
        .build()
        .unwrap();
    let all = json!([{"add": "coins", "amount": 1}, {"add": "speed", "amount": 2, "max": 3}, {"set": "pet", "value": "cat"}, {"unlock": "passes.vip"}]);
    assert_eq!(
        game.edit(P, effects(all)).await.unwrap().entry.kind(),
        "Ledger.OpApplied"
    );
    assert_eq!(
        game.data(P).await.unwrap(),
        json!({"coins": 51, "speed": 2.5, "pet": "cat", "passes": {"vip": true}})
    );
    assert_eq!(
        outcome(
            game.edit(P, effects(json!([{"add": "speed", "amount": 1, "max": 3}])))
                .await
        ),
        Err(Reason::Refused)
    );
}

#[tokio::test(start_paused = true)]
async fn empty_args_are_no_args() {
    let (_, game) = open_shop();
    game.edit(P, Op::product(COINS).once("a")).await.unwrap();
    for args in [json!(null), json!([]), json!({})] {
        assert_eq!(
            outcome(game.edit(P, Op::product(COINS).args(args).once("a")).await),
            REPLAYED
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_effects_max_is_part_of_its_terms_and_a_historys_verbs_are_not_for_callers() {
    let game = Shop::default().json().build().unwrap();
    let append = async |max| {
        outcome(
            game.edit(
                P,
                effects(json!([{"append": "items", "value": 1, "max": max}])).once("a"),
            )
            .await,
        )
    };
    assert_eq!(
        [append(2).await, append(2).await, append(3).await],
        [APPLIED, REPLAYED, Err(Reason::Mismatch)]
    );
    for effect in [
        json!({"unset": "a"}),
        json!({"remove": "a", "value": 1}),
        json!({"unlock": "a", "was": 1}),
    ] {
        assert!(serde_json::from_value::<Effect>(effect).is_err());
    }
}
