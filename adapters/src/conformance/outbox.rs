use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use futures_util::future::try_join_all;
use grantonce_core::{Claim, Id, Numbered, Outbox, Store, Write, Written};

use super::{fresh_key, store::write};

/// A store with no outbox need only take a write that has a notice.
pub(super) async fn check(store: &Arc<dyn Store>) {
    let key = fresh_key();
    assert_eq!(announce(&**store, &key, "won").await, Written::Stored);
    assert_eq!(announce(&**store, &key, "lost").await, Written::Conflict);
    let Some(outbox) = store.outbox() else { return };
    let pending = outbox.pending(game_of(&key), 0, 10).await.unwrap();
    assert_eq!(
        texts(&pending),
        ["won"],
        "a notice is kept only with its write"
    );

    a_claim_stands_until_it_lapses(&**store, outbox).await;
    a_sweep_takes_its_ledgers_notices(&**store, outbox).await;
    racing_followers_take_each_notice_of_racing_writers_once(store).await;
}

async fn announce(store: &dyn Store, key: &str, notice: &str) -> Written {
    let write = Write {
        notice: Some(notice.into()),
        ..write(None, b"record")
    };
    store.write(key, &write).await
}

fn game_of(key: &str) -> &str {
    key.split('/').next().unwrap()
}

fn texts(notices: &[Numbered]) -> Vec<&str> {
    notices.iter().map(|item| item.notice.as_str()).collect()
}

fn claim_at(now: u64, limit: usize) -> Claim {
    Claim {
        limit,
        now,
        until: now + 1_000,
    }
}

async fn a_claim_stands_until_it_lapses(store: &dyn Store, outbox: &dyn Outbox) {
    let prefix = fresh_key();
    let game = game_of(&prefix);
    for notice in ["a", "b", "c"] {
        let written = announce(store, &format!("{prefix}{notice}"), notice).await;
        assert_eq!(written, Written::Stored);
    }
    let other = announce(store, &format!("{game}0/a"), "another game's").await;
    assert_eq!(other, Written::Stored);
    let claim = async |now, limit| outbox.claim(game, claim_at(now, limit)).await.unwrap();

    let first = claim(50_000, 2).await;
    assert_eq!(texts(&first), ["a", "b"]);
    assert_eq!(texts(&claim(49_999, 9).await), ["c"]);
    assert_eq!(claim(50_500, 9).await, []);
    let later = outbox.pending(game, first[0].number, 9).await.unwrap();
    assert_eq!(
        texts(&later),
        ["b", "c"],
        "claimed notices are still pending"
    );

    for _twice in 0..2 {
        outbox.acknowledge(&[first[1].number]).await.unwrap();
    }
    assert_eq!(
        texts(&claim(51_000, 9).await),
        ["a", "c"],
        "after the claims have lapsed"
    );
    assert_eq!(
        texts(&claim(1_000, 9).await),
        ["a", "c"],
        "after the clock has jumped back"
    );
}

async fn a_sweep_takes_its_ledgers_notices(store: &dyn Store, outbox: &dyn Outbox) {
    let prefix = fresh_key();
    for ledger in [Id(1), Id(2)] {
        let written = announce(store, &format!("{prefix}{ledger}"), &ledger.to_string()).await;
        assert_eq!(written, Written::Stored);
    }
    store
        .sweep(&format!("{prefix}{}", Id(1)), Id(1))
        .await
        .unwrap();
    let pending = outbox.pending(game_of(&prefix), 0, 9).await.unwrap();
    assert_eq!(texts(&pending), [Id(2).to_string()]);
}

async fn racing_followers_take_each_notice_of_racing_writers_once(store: &Arc<dyn Store>) {
    let prefix = fresh_key();
    let has_written = Arc::new(AtomicBool::new(false));
    let follower = |_| tokio::spawn(follow(store.clone(), prefix.clone(), has_written.clone()));
    let followers: Vec<_> = (0..4).map(follower).collect();
    let writer = |writer| tokio::spawn(race(store.clone(), prefix.clone(), writer));
    let mut stored = try_join_all((0..8).map(writer)).await.unwrap().concat();
    has_written.store(true, SeqCst);
    let mut followed = try_join_all(followers).await.unwrap().concat();
    stored.sort();
    followed.sort();
    assert_eq!(stored.len(), 100, "one writer wins each key");
    assert_eq!(followed, stored);
}

/// Returns the notices of the writes that it won.
async fn race(store: Arc<dyn Store>, prefix: String, writer: usize) -> Vec<String> {
    let mut won = Vec::new();
    for step in 0..100 {
        let player = (step + 12 * writer) % 100;
        let notice = format!("{player} by {writer}");
        match announce(&*store, &format!("{prefix}{player}"), &notice).await {
            Written::Stored => won.push(notice),
            other => assert_eq!(other, Written::Conflict),
        }
        tokio::task::yield_now().await;
    }
    won
}

async fn follow(
    store: Arc<dyn Store>,
    prefix: String,
    has_written: Arc<AtomicBool>,
) -> Vec<String> {
    let outbox = store.outbox().unwrap();
    let mut followed = Vec::new();
    loop {
        let is_last_look = has_written.load(SeqCst);
        let claimed = outbox
            .claim(game_of(&prefix), claim_at(1_000, 3))
            .await
            .unwrap();
        if claimed.is_empty() && is_last_look {
            return followed;
        }
        tokio::task::yield_now().await;
        for Numbered { number, notice } in claimed.into_iter().rev() {
            outbox.acknowledge(&[number]).await.unwrap();
            followed.push(notice);
        }
    }
}
