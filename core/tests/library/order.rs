//! The order and pace of storage calls, the answer and the event, pinned with mocks.

use std::sync::Arc;

use async_trait::async_trait;
use mockall::{Sequence, automock, mock};

use crate::shop::*;

mock! {
    Storage {}

    #[async_trait]
    impl Store for Storage {
        async fn read(&self, key: &str) -> StoreResult<Option<Stored>>;
        async fn write(&self, key: &str, write: &Write) -> Written;
        async fn list(&self, prefix: &str, from: Option<String>) -> StoreResult<Listing>;
        async fn archive(&self, key: &str, ledger: Id, entries: &[Archived]) -> StoreResult<()>;
        async fn find(&self, key: &str, ledger: Id, name: &str) -> StoreResult<Option<Vec<u8>>>;
        async fn page(&self, key: &str, ledger: Id, after: Seq, limit: usize) -> StoreResult<Vec<Vec<u8>>>;
        async fn sweep(&self, key: &str, ledger: Id) -> StoreResult<()>;
        async fn shelve(&self, shelf: &str, id: &str, bytes: Option<Vec<u8>>) -> StoreResult<()>;
        async fn browse(&self, shelf: &str, from: &str, limit: usize) -> StoreResult<Vec<(String, Vec<u8>)>>;
    }
}

#[automock]
trait Listener {
    fn answer(&self, decision: &str);
    fn event(&self, kind: &str);
}

async fn sell(store: MockStorage, listener: MockListener) {
    let listener = Arc::new(listener);
    let heard = listener.clone();
    let builder = Game::<Wallet>::builder("obby", Arc::new(store), system())
        .product(COINS, |wallet, _| wallet.coins += 100);
    let game = builder
        .on_granted(move |event| heard.event(event.entry.kind()))
        .build()
        .unwrap();
    listener.answer(game.process_receipt(&receipt("a")).await.name());
    drop(game);
    tokio::task::yield_now().await;
    Arc::into_inner(listener).unwrap().checkpoint();
}

#[tokio::test(start_paused = true)]
async fn the_write_comes_first_then_the_answer_then_the_event() {
    let mut store = MockStorage::new();
    let mut listener = MockListener::new();
    let mut order = Sequence::new();
    let holds_grant_and_proof = |_: &str, write: &Write| {
        let record = Encoding::Json.decode(&write.record.bytes).unwrap();
        record.data()["coins"] == 100 && record.ledger().recent()[0].name.purchase_id() == Some("a")
    };
    store
        .expect_read()
        .once()
        .in_sequence(&mut order)
        .return_const(Ok(None));
    store
        .expect_write()
        .once()
        .withf(holds_grant_and_proof)
        .in_sequence(&mut order)
        .return_const(Written::Stored);
    listener
        .expect_answer()
        .once()
        .withf(|it| it == "PurchaseGranted")
        .in_sequence(&mut order)
        .return_const(());
    listener
        .expect_event()
        .once()
        .withf(|it| it == "Commerce.PurchaseGranted")
        .in_sequence(&mut order)
        .return_const(());
    sell(store, listener).await;
}

#[tokio::test(start_paused = true)]
async fn with_no_stored_write_there_is_no_grant_and_no_event() {
    let mut store = MockStorage::new();
    let mut listener = MockListener::new();
    store.expect_read().return_const(Ok(None));
    store
        .expect_write()
        .times(5)
        .return_const(Written::Unknown(StoreError("timed out".into())));
    listener
        .expect_answer()
        .once()
        .withf(|it| it == "NotProcessedYet")
        .return_const(());
    listener.expect_event().never();
    sell(store, listener).await;
}

/// A real record with four recent entries and four archived.
async fn full_record() -> StoreResult<Option<Stored>> {
    let (shop, game) = open_shop();
    buy_many(&game, 0..8).await;
    shop.store.read("obby/7").await
}

#[tokio::test(start_paused = true)]
async fn every_attempt_reads_the_record_then_the_archive_and_archives_before_it_trims() {
    let mut store = MockStorage::new();
    let mut listener = MockListener::new();
    let mut order = Sequence::new();
    for written in [Written::Conflict, Written::Stored] {
        store
            .expect_read()
            .once()
            .in_sequence(&mut order)
            .return_const(full_record().await);
        store
            .expect_find()
            .once()
            .in_sequence(&mut order)
            .return_const(Ok(None));
        store
            .expect_archive()
            .once()
            .withf(|_, _, entries| entries.len() == 4)
            .in_sequence(&mut order)
            .return_const(Ok(()));
        store
            .expect_write()
            .once()
            .in_sequence(&mut order)
            .return_const(written);
    }
    listener
        .expect_answer()
        .once()
        .withf(|it| it == "PurchaseGranted")
        .return_const(());
    listener.expect_event().once().return_const(());
    sell(store, listener).await;
}

#[tokio::test(start_paused = true)]
async fn an_archive_that_cannot_be_read_is_never_taken_for_absence() {
    let mut store = MockStorage::new();
    let mut listener = MockListener::new();
    store.expect_read().return_const(full_record().await);
    store
        .expect_find()
        .times(5)
        .return_const(Err(StoreError("throttled".into())));
    listener
        .expect_answer()
        .once()
        .withf(|it| it == "NotProcessedYet")
        .return_const(());
    sell(store, listener).await;
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_keeps_losing_soon_gets_out_of_the_way_and_tries_hardest_at_the_end() {
    let mut store = MockStorage::new();
    let start = tokio::time::Instant::now();
    let (sender, attempts) = std::sync::mpsc::channel();
    store.expect_read().return_const(Ok(None));
    store.expect_write().returning(move |_, _| {
        sender
            .send(start.elapsed().as_secs())
            .map(|()| Written::Conflict)
            .unwrap()
    });
    let game = Game::<Wallet>::builder("obby", Arc::new(store), runtime())
        .product(COINS, |_, _| ())
        .build()
        .unwrap();
    let error = game
        .process_receipt(&receipt("a"))
        .await
        .into_result()
        .unwrap_err();
    assert!(
        error.reason.is_temporary() && error.message.contains("other writers"),
        "{error}"
    );
    let seconds: Vec<_> = attempts.try_iter().collect();
    let [first, last] = [0, 2].map(|second| seconds.iter().filter(|at| **at == second).count());
    assert!((3..=6).contains(&first) && last > 2 * first, "{seconds:?}");
}
