use crate::shop::*;

pub const FRIEND: PlayerId = PlayerId(8);

pub async fn intend(game: &Game<Wallet>, to: PlayerId, link: u64) {
    game.intend_gift(P, to, Id(link), Op::product("gift"))
        .await
        .unwrap();
}

pub async fn buy_gift(game: &Game<Wallet>, id: &str) -> Result<Outcome, Reason> {
    outcome(
        game.process_receipt(&Receipt::new(P, "gift", id))
            .await
            .into_result(),
    )
}

/// Whom the friend's first entry came from.
pub async fn giver(game: &Game<Wallet>) -> Option<PlayerId> {
    let first = &game.entries(FRIEND, Seq(0), 1).await.unwrap().entries[0];
    game.gift_partner(FRIEND, first).await.unwrap()
}

pub async fn coins(game: &Game<Wallet>) -> [i64; 3] {
    [
        game.data(7).await.unwrap().coins,
        game.data(8).await.unwrap().coins,
        game.data(9).await.unwrap().coins,
    ]
}

#[tokio::test(start_paused = true)]
async fn a_gift_reaches_its_recipient_once_and_with_no_intent_the_buyer_gets_it() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    intend(&game, FRIEND, 1).await;
    assert_eq!(
        [buy_gift(&game, "a").await, buy_gift(&game, "a").await],
        [APPLIED, REPLAYED]
    );
    intend(&game, FRIEND, 1).await;
    assert_eq!(coins(&game).await, [0, 100, 0]);
    assert_eq!(
        (buy_gift(&game, "b").await, coins(&game).await),
        (APPLIED, [100, 100, 0])
    );
    assert_eq!(giver(&game).await, Some(P));
}

#[tokio::test(start_paused = true)]
async fn a_gift_is_acknowledged_only_after_both_writes() {
    let (shop, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    // A server that does not know what the gift holds can make only the buyer's write.
    let behind = shop
        .bare()
        .listed(
            "gift",
            Product {
                gives: Some(COINS.into()),
                ..Product::default()
            },
        )
        .build()
        .unwrap();
    assert_eq!(buy_gift(&behind, "a").await, Err(Reason::UnknownProduct));
    let bought = game.entry_named(P, "receipt:a").await.unwrap().unwrap();
    assert!(
        game.gift_holdup(P, &bought)
            .await
            .unwrap()
            .unwrap()
            .contains("not reached the recipient")
    );
    assert_eq!(
        game.audit(&game.record(P).await.unwrap(), |_| ())
            .await
            .unwrap()[0]
            .kind,
        "gift"
    );
    shop.store.fault(Fault::Fail, 5);
    assert_eq!(buy_gift(&game, "a").await, Err(Reason::Unresolved));
    assert_eq!(
        (buy_gift(&game, "a").await, coins(&game).await),
        (REPLAYED, [0, 100, 0])
    );
    assert_eq!(game.gift_holdup(P, &bought).await, Ok(None));
}

#[tokio::test(start_paused = true)]
async fn a_dismissed_prompt_does_not_capture_the_next_gift() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    intend(&game, PlayerId(9), 2).await;
    intend(&game, FRIEND, 3).await;
    game.cancel_gift(P, Id(3)).await.unwrap();
    // This request was delayed, and its withdrawal overtook it.
    game.cancel_gift(P, Id(4)).await.unwrap();
    intend(&game, FRIEND, 4).await;
    buy_gift(&game, "a").await.unwrap();
    game.cancel_gift(P, Id(2)).await.unwrap();
    assert_eq!(coins(&game).await, [0, 0, 100]);
    let links = game.gift_links(P).await.unwrap();
    let links: Vec<_> = links.iter().map(|link| (link.id, link.other)).collect();
    assert_eq!(links, [(Id(1), FRIEND), (Id(2), PlayerId(9))]);
}

#[tokio::test(start_paused = true)]
async fn only_a_prompted_purchase_of_that_product_claims_an_intent() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    let mut from_the_website = Receipt::new(P, "gift", "a");
    from_the_website.details.channel = Some("ExperienceDetailsPage".into());
    game.process_receipt(&from_the_website)
        .await
        .into_result()
        .unwrap();
    game.edit(P, Op::product("gift")).await.unwrap();
    buy(&game, "b").await.unwrap();
    assert_eq!(coins(&game).await, [300, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn intents_are_bounded() {
    let (_, game) = open_shop();
    for link in 0..20 {
        intend(&game, FRIEND, link).await;
    }
    assert_eq!(
        (
            game.record(P).await.unwrap().intents().len(),
            game.gift_links(FRIEND).await.unwrap().len()
        ),
        (8, 8)
    );
}

#[tokio::test(start_paused = true)]
async fn dismissed_prompts_do_not_crowd_out_a_gift_whose_receipt_is_late() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 0).await;
    for link in 1..20 {
        intend(&game, PlayerId(9), link).await;
        game.cancel_gift(P, Id(link)).await.unwrap();
    }
    assert_eq!(
        game.record(P).await.unwrap().intents().len(),
        1 + limits::INTENTS
    );
    assert_eq!(
        (buy_gift(&game, "a").await, coins(&game).await),
        (APPLIED, [0, 100, 0])
    );
}

#[tokio::test(start_paused = true)]
async fn a_gift_that_the_recipient_cannot_take_is_refused_before_the_prompt() {
    let (_, game) = open_shop();
    game.edit(FRIEND, Op::product("vip")).await.unwrap();
    assert_eq!(
        reason(
            game.intend_gift(P, FRIEND, Id(1), Op::product(99).gives(Some("vip".into())))
                .await
        ),
        Reason::Refused
    );
    assert_eq!(
        reason(game.intend_gift(P, FRIEND, Id(1), Op::product(COINS)).await),
        Reason::UnknownProduct
    );
}

#[tokio::test(start_paused = true)]
async fn a_refunded_gift_is_taken_from_its_recipient_in_either_order() {
    for refund_first in [false, true] {
        let (_, game) = open_shop();
        buy(&game, "own").await.unwrap();
        intend(&game, FRIEND, 1).await;
        if !refund_first {
            buy_gift(&game, "a").await.unwrap();
        }
        game.refund(P, "receipt:a", By::default()).await.unwrap();
        if refund_first {
            buy_gift(&game, "a").await.unwrap();
        }
        assert_eq!(coins(&game).await, [100, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_gift_id_is_used_once_and_for_one_recipient() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    buy_gift(&game, "a").await.unwrap();
    buy_many(&game, 0..9).await;
    assert_eq!(
        reason(
            game.intend_gift(P, PlayerId(9), Id(1), Op::product("gift"))
                .await
        ),
        Reason::Mismatch
    );

    intend(&game, FRIEND, 1).await;
    assert_eq!(
        [buy_gift(&game, "a").await, buy_gift(&game, "b").await],
        [REPLAYED, APPLIED]
    );
    assert_eq!(coins(&game).await, [1_000, 100, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_recipients_entry_is_its_own_and_says_how_it_came() {
    let (_, game) = open_shop();
    let gift = |op: Op| {
        op.gives(Some(5.into())).in_game(true).by(By {
            key: Some("live".into()),
            note: Some("why".into()),
        })
    };
    game.intend_gift(P, FRIEND, Id(1), gift(Op::product(9)))
        .await
        .unwrap();
    let sent = game
        .edit(P, gift(Receipt::new(P, 9, "a").op()))
        .await
        .unwrap()
        .entry;
    let received = game
        .entries(FRIEND, Seq(0), 1)
        .await
        .unwrap()
        .entries
        .remove(0);
    assert_eq!(
        (received.kind(), received.key.as_deref(), received.in_game),
        ("Commerce.GiftReceived", Some("live"), true)
    );
    assert!(
        received.id != sent.id
            && received.name.is_derived()
            && !sent.name.is_derived()
            && sent.note.is_some()
    );
}

fn gift_of(product: &str) -> Product {
    Product {
        gives: Some(product.into()),
        ..Product::default()
    }
}

/// Buys a pass for the friend, who has bought their own since the prompt.
pub async fn buy_a_held_up_gift(shop: &Shop) -> Game<Wallet> {
    let game = shop
        .builder()
        .listed("pass", gift_of("vip"))
        .build()
        .unwrap();
    game.intend_gift(P, FRIEND, Id(1), Op::product("pass"))
        .await
        .unwrap();
    game.edit(FRIEND, Op::product("vip").once("own"))
        .await
        .unwrap();
    assert_eq!(buy_the_pass(&game).await, Err(Reason::Refused));
    game
}

pub async fn buy_the_pass(game: &Game<Wallet>) -> Result<Outcome, Reason> {
    outcome(
        game.process_receipt(&Receipt::new(P, "pass", "a"))
            .await
            .into_result(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_gifts_own_refund_policy_holds_at_both_ends() {
    for (for_friend, policy, left) in [
        (true, RefundPolicy::Clamp, 0),
        (false, RefundPolicy::Clamp, 0),
        (true, RefundPolicy::Record, 100),
    ] {
        let held = if policy == RefundPolicy::Record {
            RefundPolicy::Clamp
        } else {
            RefundPolicy::Record
        };
        let game = Shop::default()
            .builder()
            .refund(held)
            .refund_of(COINS, held)
            .refund_of("gift", policy)
            .build()
            .unwrap();
        if for_friend {
            intend(&game, FRIEND, 1).await;
        }
        buy_gift(&game, "a").await.unwrap();
        game.refund(P, "receipt:a", By::default()).await.unwrap();
        assert_eq!(coins(&game).await, [0, left, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_held_up_gift_whose_recipient_is_erased_goes_to_its_buyer_once_and_can_be_refunded() {
    let game = buy_a_held_up_gift(&Shop::default()).await;
    game.erase(FRIEND).await.unwrap();
    game.intend_gift(P, FRIEND, Id(1), Op::product("pass"))
        .await
        .unwrap();
    assert_eq!(
        [buy_the_pass(&game).await, buy_the_pass(&game).await],
        [REPLAYED; 2]
    );
    let owners = async || {
        [
            game.data(P).await.unwrap().vip,
            game.data(FRIEND).await.unwrap().vip,
        ]
    };
    assert_eq!(owners().await, [true, false]);
    game.refund(P, "receipt:a", By::default()).await.unwrap();
    assert_eq!(owners().await, [false, false]);
    assert_eq!(game.record(P).await.unwrap().unfinished(), []);
}

#[tokio::test(start_paused = true)]
async fn a_gift_that_has_arrived_does_not_come_back_when_its_recipient_is_erased() {
    let (_, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    buy_gift(&game, "a").await.unwrap();
    game.erase(FRIEND).await.unwrap();
    assert_eq!(
        (buy_gift(&game, "a").await, coins(&game).await),
        (REPLAYED, [0; 3])
    );
}

#[tokio::test(start_paused = true)]
async fn refunding_a_held_up_gift_cancels_it_and_leaves_the_recipients_own() {
    let game = buy_a_held_up_gift(&Shop::default()).await;
    game.refund(P, "receipt:a", By::default()).await.unwrap();
    assert_eq!(
        (
            buy_the_pass(&game).await,
            game.data(FRIEND).await.unwrap().vip
        ),
        (REPLAYED, true)
    );
    game.refund(FRIEND, "own", By::default()).await.unwrap();
    assert_eq!(
        (
            buy_the_pass(&game).await,
            game.data(FRIEND).await.unwrap().vip
        ),
        (REPLAYED, false)
    );
}

#[tokio::test(start_paused = true)]
async fn however_a_gift_races_its_recipients_erasure_a_refund_leaves_it_with_nobody() {
    let mut ends = std::collections::BTreeSet::new();
    for seed in 0..400 {
        let shop = Shop::slow(seed);
        let seller = shop.server();
        let eraser = shop.server();
        intend(&seller, FRIEND, 1).await;
        let sell = async {
            wait(seed % 100).await;
            buy_gift(&seller, "a").await
        };
        let (sold, erased) = tokio::join!(sell, eraser.erase(FRIEND));
        assert_eq!((sold, erased), (APPLIED, Ok(())));
        ends.insert(coins(&seller).await);
        seller.refund(P, "receipt:a", By::default()).await.unwrap();
        assert_eq!(coins(&seller).await, [0; 3], "seed {seed}");
    }
    assert_eq!(
        Vec::from_iter(ends),
        [[0; 3], [100, 0, 0]],
        "each side wins some races"
    );
}

#[tokio::test(start_paused = true)]
async fn however_a_gift_races_its_buyers_erasure_one_that_is_acknowledged_as_sent_arrives() {
    let mut sent = 0;
    for seed in 0..400 {
        let shop = Shop::slow(seed);
        let seller = shop.server();
        let eraser = shop.server();
        intend(&seller, FRIEND, 1).await;
        let sell = async {
            wait(seed % 200).await;
            seller
                .process_receipt(&Receipt::new(P, "gift", "a"))
                .await
                .into_result()
        };
        let (sold, erased) = tokio::join!(sell, eraser.erase(P));
        erased.unwrap();
        let was_sent = sold.unwrap().entry.link().is_some();
        assert_eq!(
            coins(&seller).await[1],
            100 * i64::from(was_sent),
            "seed {seed}"
        );
        sent += usize::from(was_sent);
    }
    assert!((1..400).contains(&sent), "each side wins some races");
}

#[tokio::test(start_paused = true)]
async fn two_buyers_may_use_one_gift_id_for_one_recipient() {
    let (_, game) = open_shop();
    for buyer in [7, 9] {
        game.intend_gift(PlayerId(buyer), FRIEND, Id(1), Op::product("gift"))
            .await
            .unwrap();
    }
    for buyer in [7, 9] {
        let receipt = Receipt::new(buyer, "gift", "a");
        game.process_receipt(&receipt).await.into_result().unwrap();
    }
    assert_eq!(coins(&game).await, [0, 200, 0]);
    game.erase(9).await.unwrap();
    game.refund(P, "receipt:a", By::default()).await.unwrap();
    assert_eq!(coins(&game).await, [0, 100, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_gift_of_a_product_that_the_game_grants_needs_no_listing_of_that_product() {
    let gift = Product {
        in_game: true,
        ..gift_of("555")
    };
    let game = Shop::default().bare().listed("gift", gift).build().unwrap();
    intend(&game, FRIEND, 1).await;
    assert_eq!(
        [buy_gift(&game, "a").await, buy_gift(&game, "b").await],
        [APPLIED; 2]
    );
    for player in [P, FRIEND] {
        let last = game
            .entries(player, Seq(0), 9)
            .await
            .unwrap()
            .entries
            .pop()
            .unwrap();
        assert_eq!((last.grants(), last.in_game), (Some(&555.into()), true));
    }
}
