use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;

use crate::{gifts::*, shop::*};

/// How a sink answers its nth call, which is about an event of some player.
type Habit = Box<dyn Fn(usize, PlayerId) -> Sent + Send + Sync>;

struct Listener {
    name: &'static str,
    habit: Mutex<Habit>,
    takes: Duration,
    calls: Mutex<usize>,
    heard: Mutex<Vec<Event>>,
}

impl Listener {
    fn new(
        name: &'static str,
        habit: impl Fn(usize, PlayerId) -> Sent + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            habit: Mutex::new(Box::new(habit)),
            takes: Duration::from_millis(20),
            calls: Mutex::default(),
            heard: Mutex::default(),
        }
    }

    fn sound(name: &'static str) -> Arc<Self> {
        Arc::new(Self::new(name, |_, _| Ok(())))
    }

    fn dead(takes: Duration) -> Arc<Self> {
        Arc::new(Self {
            takes,
            ..Self::new("dead", |_, _| Err("it is down".into()))
        })
    }

    fn recover(&self) {
        *self.habit.lock().unwrap() = Box::new(|_, _| Ok(()));
    }

    fn distinct(&self) -> usize {
        let heard = self.heard.lock().unwrap();
        BTreeSet::from_iter(heard.iter().map(|event| &event.id)).len()
    }

    fn calls(&self) -> usize {
        *self.calls.lock().unwrap()
    }
}

#[async_trait]
impl Sink for Listener {
    fn name(&self) -> &str {
        self.name
    }

    async fn send(&self, events: &[Event]) -> Vec<Sent> {
        tokio::time::sleep(self.takes).await;
        let mut calls = self.calls.lock().unwrap();
        *calls += 1;
        let sent = self.habit.lock().unwrap()(*calls, events[0].player);
        if sent.is_ok() {
            self.heard.lock().unwrap().extend_from_slice(events);
        }
        vec![sent]
    }
}

fn follow(
    game: &Game<Wallet>,
    sinks: &[&Arc<Listener>],
) -> tokio::task::JoinHandle<std::convert::Infallible> {
    let sinks = sinks.iter().map(|&sink| sink.clone() as Arc<dyn Sink>);
    let follower = game.follower(sinks.collect(), |_| ());
    tokio::spawn(async move { follower.run().await })
}

async fn with_sales(players: i64) -> (Shop, Game<Wallet>) {
    let shop = Shop::default();
    let game = shop.builder().durable_events(true).build().unwrap();
    for player in 0..players {
        game.edit(player, Op::product(COINS)).await.unwrap();
    }
    (shop, game)
}

async fn findings(game: &Game<Wallet>) -> Vec<&'static str> {
    let record = game.record(P).await.unwrap();
    let findings = game.audit(&record, |_| ()).await.unwrap();
    findings.iter().map(|finding| finding.kind).collect()
}

#[tokio::test(start_paused = true)]
async fn a_gifts_refund_that_stops_half_way_is_finished_with_no_further_call() {
    let (shop, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    buy_gift(&game, "a").await.unwrap();
    // The buyer's write is held up by one lost reply, while the faults for the recipient's are set.
    shop.store.fault(Fault::LoseReply, 1);
    let fail_the_next = async { shop.store.fault(Fault::Fail, 12) };
    let (refunded, ()) = tokio::join!(game.refund(P, "receipt:a", By::default()), fail_the_next);
    assert_eq!(
        (reason(refunded), coins(&game).await),
        (Reason::Unresolved, [0, 100, 0])
    );
    assert_eq!(findings(&game).await, ["gift"]);

    follow(&shop.server(), &[]);
    wait(60_000).await;
    assert_eq!(
        (coins(&game).await, findings(&game).await),
        ([0; 3], vec![])
    );
    assert_eq!(game.backlogs().await, Ok(vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_held_up_gift_is_parked_with_its_cause_and_arrives_once_it_can() {
    let game = buy_a_held_up_gift(&Shop::default()).await;
    follow(&game, &[]);
    wait(1_800_000).await;
    let backlog = game.backlogs().await.unwrap().remove(0);
    assert_eq!(
        (backlog.lane.as_str(), backlog.cause.as_str()),
        ("unfinished", "already owned")
    );
    game.refund(FRIEND, "own", By::default()).await.unwrap();
    wait(302_000).await;
    assert!(game.data(FRIEND).await.unwrap().vip);
    assert_eq!(
        (game.backlogs().await, findings(&game).await),
        (Ok(vec![]), vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn a_gift_held_up_in_format_1_is_the_followers_once_its_receipt_is_repeated() {
    let shop = Shop::default();
    let game = buy_a_held_up_gift(&shop).await;
    game.events_sent(u64::MAX).await.unwrap();
    shop.tamper(|record| {
        record["format"] = json!(1);
        record.as_object_mut().unwrap().remove("unfinished");
    })
    .await;
    assert_eq!(
        (findings(&game).await, buy_the_pass(&game).await),
        (vec!["gift"], Err(Reason::Refused))
    );
    game.erase(FRIEND).await.unwrap();
    follow(&game, &[]);
    wait(1_000).await;
    assert!(game.data(P).await.unwrap().vip);
}

#[tokio::test(start_paused = true)]
async fn a_gift_held_up_in_format_1_goes_to_its_buyer_if_its_recipient_is_erased_first() {
    let shop = Shop::default();
    let game = buy_a_held_up_gift(&shop).await;
    buy_many(&game, 0..300).await;
    game.events_sent(u64::MAX).await.unwrap();
    shop.tamper(|record| record["unfinished"] = json!([])).await;
    let far = game.gift_links(P).await.unwrap()[0].far.to_string();
    shop.store.shelve("gifts:obby/8", &far, None).await.unwrap();
    for (owner, other) in [(7, 8), (8, 7)] {
        let link = json!({"format": 1, "value": other}).to_string();
        let shelf = format!("gifts:obby/{owner}");
        shop.store
            .shelve(&shelf, &Id(1).to_string(), Some(link.into()))
            .await
            .unwrap();
    }
    game.erase(FRIEND).await.unwrap();
    follow(&game, &[]);
    wait(1_000).await;
    assert!(game.data(P).await.unwrap().vip);
}

#[tokio::test(start_paused = true)]
async fn a_gift_that_arrived_unnoticed_does_not_come_back_when_its_recipient_is_erased() {
    let (shop, game) = open_shop();
    intend(&game, FRIEND, 1).await;
    buy_gift(&game, "a").await.unwrap();
    shop.tamper(|record| record["unfinished"] = json!([1]))
        .await;
    game.erase(FRIEND).await.unwrap();
    assert_eq!(
        (buy_gift(&game, "a").await, coins(&game).await),
        (REPLAYED, [0; 3])
    );
}

#[tokio::test(start_paused = true)]
async fn erasing_a_buyer_first_finishes_their_gift() {
    let game = buy_a_held_up_gift(&Shop::default()).await;
    game.refund(FRIEND, "own", By::default()).await.unwrap();
    game.erase(P).await.unwrap();
    assert!(game.data(FRIEND).await.unwrap().vip);
}

#[tokio::test(start_paused = true)]
async fn erasing_a_buyer_waits_for_a_failing_recipient_but_not_for_ever() {
    for (mends, left) in [(true, 0), (false, 100)] {
        let (shop, game) = open_shop();
        intend(&game, FRIEND, 1).await;
        buy_gift(&game, "a").await.unwrap();
        shop.tamper_with(FRIEND, |record| record["format"] = json!(99))
            .await;
        game.refund(P, "receipt:a", By::default())
            .await
            .unwrap_err();
        game.erase(P).await.unwrap_err();
        follow(&game, &[]);
        wait(if mends { 60_000 } else { 21 * 60_000 }).await;
        let is_failing = game
            .backlogs()
            .await
            .unwrap()
            .iter()
            .any(|backlog| backlog.lane == "erasures");
        assert_eq!(is_failing, mends);
        shop.tamper_with(FRIEND, |record| record["format"] = json!(2))
            .await;
        wait(60_000).await;
        assert_eq!(
            (
                game.record(P).await.unwrap().erased().len(),
                coins(&game).await
            ),
            (1, [0, left, 0])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_follower_that_lacks_a_sink_parks_its_events_for_one_that_has_it() {
    let shop = Shop::default();
    let newer = shop
        .builder()
        .events_for(vec!["sound".into()])
        .build()
        .unwrap();
    buy(&newer, "a").await.unwrap();
    follow(&shop.server(), &[]);
    wait(1_000).await;
    let sink = Listener::sound("sound");
    follow(&newer, &[&sink]);
    wait(1_000).await;
    assert_eq!(sink.distinct(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_event_does_not_wait_behind_those_that_its_sink_rejects() {
    let (_, game) = with_sales(600).await;
    let picky = |_, player: PlayerId| {
        if player.0 < 599 {
            Err("400".into())
        } else {
            Ok(())
        }
    };
    let sink = Arc::new(Listener::new("picky", picky));
    follow(&game, &[&sink]);
    wait(3_000).await;
    assert_eq!(sink.distinct(), 1);
}

#[tokio::test(start_paused = true)]
async fn retrying_ends_though_one_job_keeps_failing_and_another_keeps_waiting() {
    let (shop, game) = with_sales(10).await;
    game.erase(1).await.unwrap();
    game.erase(P).await.unwrap();
    shop.tamper(|record| record["format"] = json!(99)).await;
    wait(10_000).await;
    let start = tokio::time::Instant::now();
    let tally = game.follower(Vec::new(), |_| ()).retry_parked().await;
    assert_eq!(
        (tally.later, tally.failed, start.elapsed().as_secs()),
        (1, 1, 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_fails_one_call_in_ten_gets_every_event_soon_and_once() {
    let (_, game) = with_sales(200).await;
    let sink = Arc::new(Listener::new("flaky", |call, _| {
        if call % 10 == 0 {
            Err("500".into())
        } else {
            Ok(())
        }
    }));
    follow(&game, &[&sink]);
    wait(5_000).await;
    assert_eq!(
        (sink.distinct(), sink.heard.lock().unwrap().len()),
        (200, 200)
    );
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_takes_30_events_in_2_s_gets_them_all_at_nearly_that_pace() {
    let (_, game) = with_sales(200).await;
    let taken = Mutex::new(Vec::new());
    let limited = move |_, _| {
        let mut taken = taken.lock().unwrap();
        taken.retain(|at: &tokio::time::Instant| at.elapsed() < Duration::from_secs(2));
        if taken.len() == 30 {
            return Err("429".into());
        }
        taken.push(tokio::time::Instant::now());
        Ok(())
    };
    let sink = Arc::new(Listener::new("limited", limited));
    follow(&game, &[&sink]);
    wait(30_000).await;
    assert_eq!(sink.distinct(), 200);
}

#[tokio::test(start_paused = true)]
async fn events_that_a_sink_never_takes_hold_back_none_of_its_others() {
    let (_, game) = with_sales(400).await;
    let picky = |call, player: PlayerId| {
        if player.0 < 300 || call < 400 {
            Err("400".into())
        } else {
            Ok(())
        }
    };
    let sink = Arc::new(Listener::new("picky", picky));
    follow(&game, &[&sink]);
    wait(120_000).await;
    assert_eq!(sink.distinct(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_dead_sink_holds_back_no_other_costs_little_and_loses_nothing_in_a_week() {
    for takes in [Duration::ZERO, Duration::from_secs(5)] {
        let (_, game) = with_sales(400).await;
        let dead = Listener::dead(takes);
        let sound = Listener::sound("sound");
        let follower = follow(&game, &[&dead, &sound]);
        wait(20_000).await;
        assert_eq!(sound.heard.lock().unwrap().len(), 400);
        let calls = dead.calls();
        wait(100_000).await;
        assert!(
            dead.calls() - calls < 1_000,
            "{} calls in 100 s",
            dead.calls() - calls
        );

        follower.abort();
        wait(7 * 86_400_000).await;
        dead.recover();
        let follower = follow(&game, &[&dead, &sound]);
        wait(140_000).await;
        assert_eq!(
            (dead.distinct(), sound.heard.lock().unwrap().len()),
            (400, 400)
        );
        assert_eq!(game.backlogs().await, Ok(vec![]));
        follower.abort();
    }
}

#[tokio::test(start_paused = true)]
async fn the_notices_of_a_follower_that_crashes_are_taken_by_another() {
    let (_, game) = with_sales(50).await;
    let sink = Listener::sound("sound");
    let crashing = follow(&game, &[&sink]);
    wait(30).await;
    crashing.abort();
    assert!((1..50).contains(&sink.distinct()));
    follow(&game, &[&sink]);
    wait(11_000).await;
    assert_eq!(sink.distinct(), 50);
}

#[tokio::test(start_paused = true)]
async fn erasure_reaches_parked_events_and_the_follower_sweeps_again() {
    let (shop, game) = with_sales(10).await;
    let dead = Listener::dead(Duration::ZERO);
    let follower = follow(&game, &[&dead]);
    wait(1_000).await;
    follower.abort();
    game.erase(P).await.unwrap();
    let parked = shop.store.browse("parked:obby", "", 99).await.unwrap();
    assert!(parked.len() == 9 && parked.iter().all(|(id, _)| !id.starts_with("dead/7/")));

    follow(&game, &[&dead]);
    let erasures = async || {
        shop.store
            .browse("erasures:obby", "", 9)
            .await
            .unwrap()
            .len()
    };
    wait(14 * 60_000).await;
    assert_eq!(erasures().await, 1);
    wait(2 * 60_000).await;
    assert_eq!(erasures().await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_erasure_that_fails_is_finished_with_no_further_call() {
    let (shop, game) = with_sales(10).await;
    follow(&game, &[]);
    wait(1).await;
    shop.store.fault(Fault::Fail, 20);
    game.erase(P).await.unwrap_err();
    wait(30_000).await;
    assert_eq!(shop.coins().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_program_that_reads_the_outbox_keeps_its_events_and_its_gifts_still_finish() {
    let shop = Shop::default();
    buy_a_held_up_gift(&shop).await;
    let game = shop.builder().durable_events(true).build().unwrap();
    follow(&game, &[]);
    buy(&game, "b").await.unwrap();
    wait(60_000).await;
    let (events, reached) = game.pending_events(0).await.unwrap();
    assert_eq!(events.len(), 1);
    game.events_sent(reached).await.unwrap();
    game.erase(FRIEND).await.unwrap();
    wait(60_000).await;
    assert!(game.data(P).await.unwrap().vip);
}

#[tokio::test(start_paused = true)]
async fn a_notice_that_this_process_cannot_follow_is_parked_and_not_dropped() {
    let (shop, game) = with_sales(1).await;
    let notice = shop
        .store
        .pending("obby", 0, 1)
        .await
        .unwrap()
        .remove(0)
        .notice;
    let storage = Storage::new(shop.store.clone(), runtime(), PATIENCE);
    Follower::hand_on(&storage, "obby", &notice).await.unwrap();
    let sink = Listener::sound("sound");
    let follower = game.follower(vec![sink.clone()], |_| ());
    let newer = follower.follow(&[r#"{"format": 9}"#.into()]).await;
    assert_eq!(newer, Ok(Tally::ONE_FAILURE));
    assert_eq!(
        (follower.retry_parked().await, sink.distinct()),
        (
            Tally {
                done: 1,
                ..Tally::ONE_FAILURE
            },
            1
        )
    );
    assert_eq!(game.backlogs().await.unwrap()[0].lane, "notices");
}
