use crate::shop::*;

fn refusal<D: Data>(builder: Builder<D>) -> String {
    builder.build().err().expect("a refusal").message
}

#[tokio::test(start_paused = true)]
async fn row_16_a_grant_sees_the_data_and_the_whole_receipt() {
    let seen = |wallet: &mut Wallet, grant: &Grant| {
        let Details {
            place,
            spent,
            currency,
            channel,
            ..
        } = grant.receipt.unwrap().clone();
        wallet.items = vec![format!(
            "{} {} {:?} {:?}",
            grant.player,
            grant.product,
            grant.name.purchase_id(),
            (place, spent, currency, channel)
        )];
    };
    let game = Shop::default().bare().product(9, seen).build().unwrap();
    let receipt = json!({
        "PurchaseId": "a", "PlayerId": "7", "ProductId": 9.0, "PlaceIdWherePurchased": 1u64 << 40, "CurrencySpent": "49",
        "CurrencyType": null, "ProductPurchaseChannel": "AdReward", "New": [1],
    });
    game.process_receipt(&serde_json::from_value(receipt).unwrap())
        .await
        .into_result()
        .unwrap();
    assert_eq!(
        game.data(P).await.unwrap().items,
        [r#"7 9 Some("a") (Some(1099511627776), Some(49), None, Some("AdReward"))"#]
    );
}

#[tokio::test(start_paused = true)]
async fn row_17_registering_a_product_twice_is_an_error() {
    assert_eq!(
        refusal(Shop::default().builder().product("1", |_, _| ())),
        "product 1 is registered twice"
    );
}

#[tokio::test(start_paused = true)]
async fn row_18_the_mapping_to_storage_keys_can_be_replaced() {
    let shop = Shop::default();
    buy(
        &shop
            .builder()
            .key_for(|player| format!("Player_{player}"))
            .build()
            .unwrap(),
        "a",
    )
    .await
    .unwrap();
    assert!(shop.store.read("obby/Player_7").await.unwrap().is_some());
    assert_eq!(shop.store.read("obby/7").await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn row_22_one_hook_hears_every_error_with_its_cause() {
    let (shop, game) = open_shop();
    game.edit(P, Op::product(404)).await.unwrap_err();
    shop.store.set_down(true);
    game.did_apply(P, "a").await.unwrap_err();
    game.data(P).await.unwrap_err();
    game.refund(P, "a", By::default()).await.unwrap_err();
    let heard: Vec<_> = shop
        .errors()
        .into_iter()
        .map(|error| error.message)
        .collect();
    assert_eq!(heard[0], "no grant is registered for product 404");
    assert_eq!(heard[1..], ["storage failed: the store is down"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_panics_changes_no_answer() {
    let game = Shop::default()
        .builder()
        .on_error(|_, _| panic!("hook"))
        .on_granted(|_| panic!("hook"))
        .build()
        .unwrap();
    assert_eq!(
        [buy(&game, "a").await, buy(&game, "").await],
        [APPLIED, Err(Reason::Invalid)]
    );
}

struct Lossy(Tamper);

impl Codec for Lossy {
    fn encode(&self, record: &Record) -> Result<Vec<u8>, String> {
        let mut record = json!(record);
        self.0(&mut record);
        Ok(record.to_string().into())
    }

    fn decode(&self, bytes: &[u8]) -> Result<Record, String> {
        Encoding::Json.decode(bytes)
    }
}

#[tokio::test(start_paused = true)]
async fn row_23_a_codec_that_loses_anything_refuses_to_start_and_names_the_field() {
    let losses: [(Tamper, &str); 9] = [
        (
            |record| record["ledger"]["recent"] = json!([]),
            "ledger.recent",
        ),
        (
            |record| record["ledger"]["delivered"] = json!({}),
            "ledger.delivered",
        ),
        (|record| record["lease"] = Value::Null, "lease"),
        (|record| record["unfinished"] = json!([]), "unfinished"),
        (
            |record| record["player"] = json!(record["player"].as_f64().unwrap() as i64),
            "player",
        ),
        (
            |record| record["ledger"]["recent"][0]["note"] = json!("n  "),
            "ledger.recent.0.note",
        ),
        (|record| record["data"]["coins"] = json!(0), "data.coins"),
        (|record| record["data"]["vip"] = json!(false), "data.vip"),
        (|record| record["data"]["items"] = json!([]), "data.items"),
    ];
    for (loss, field) in losses {
        assert_eq!(
            refusal(Shop::default().bare().codec(Lossy(loss))),
            format!("the codec loses `{field}`")
        );
    }
    assert!(Shop::default().bare().codec(Lossy(|_| ())).build().is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_data_type_that_skips_a_field_refuses_to_start() {
    #[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Leaky {
        coins: i64,
        #[serde(skip)]
        gems: i64,
    }
    let builder = || Game::builder("obby", Shop::default().store, system());
    assert_eq!(
        refusal(builder().sample(&Leaky { coins: 1, gems: 2 })),
        "the data type loses `gems: 2` when it is stored"
    );
    assert!(
        builder()
            .sample(&Leaky { coins: 1, gems: 0 })
            .build()
            .is_ok()
    );
}

#[tokio::test(start_paused = true)]
async fn a_game_can_switch_codecs_both_ways() {
    let (shop, plain) = open_shop();
    let packed = shop.builder().codec(Encoding::Zstd).build().unwrap();
    assert_eq!(
        [
            buy(&plain, "a").await,
            buy(&packed, "a").await,
            buy(&packed, "b").await
        ],
        [APPLIED, REPLAYED, APPLIED]
    );
    assert_eq!(
        shop.store.read("obby/7").await.unwrap().unwrap().bytes[..2],
        [0x28, 0xb5]
    );
    assert_eq!(buy(&plain, "b").await, REPLAYED);
}

#[tokio::test(start_paused = true)]
async fn row_24_a_purchase_has_one_event_and_a_crash_does_not_lose_it() {
    let shop = Shop::default();
    let durable = || shop.builder().durable_events(true).build().unwrap();
    buy_many(&durable(), 0..5).await;
    shop.store.fault(Fault::LoseReply, 1);
    let _ = futures_util::poll!(Box::pin(buy(&durable(), "crashed")));

    let restarted = durable();
    let (events, reached) = restarted.pending_events(0).await.unwrap();
    assert_eq!(events[..5], shop.events().await[..5]);
    let Event { player, entry, .. } = &events[5];
    assert_eq!(
        (*player, entry.kind(), entry.name.purchase_id()),
        (P, "Commerce.PurchaseGranted", Some("crashed"))
    );
    assert_eq!((entry.product(), events.len()), (Some(&COINS.into()), 6));
    restarted.events_sent(reached).await.unwrap();
    restarted.open(P, "a write with no entry").await.unwrap();
    buy(&shop.server(), "without durable events").await.unwrap();
    assert_eq!(restarted.pending_events(0).await, Ok((Vec::new(), 0)));
}

#[tokio::test(start_paused = true)]
async fn a_senseless_set_up_is_refused() {
    let shop = Shop::default();
    let second = std::time::Duration::from_secs(1);
    for name in ["", "a/b", &"x".repeat(65)] {
        assert!(
            refusal(Game::<Wallet>::builder(name, shop.store.clone(), system()))
                .contains("cannot name a game")
        );
    }
    for (beat, silence, autosave) in [(0, 2, 2), (2, 2, 2), (2, 3, 1)] {
        let timings = Timings {
            beat: second * beat,
            silence: second * silence,
            autosave: second * autosave,
        };
        assert!(refusal(shop.bare().timings(timings)).contains("timings"));
    }
    assert!(refusal(shop.bare().validator(|_| Err("never".into()))).contains("defaults"));
    assert!(refusal(shop.bare().refund_of(5, RefundPolicy::Debt)).contains("registered before"));
    assert!(
        refusal(shop.bare().listed(
            5,
            Product {
                effects: vec![Effect::add("coins", 0)],
                ..Product::default()
            }
        ))
        .contains("above zero")
    );
}
