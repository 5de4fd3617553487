//! The game that most tests sell from.

use std::{
    cell::RefCell,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

pub use grantonce_adapters::{Fault, MemorySnapshots, MemoryStore, system};
pub use grantonce_core::*;
use serde::{Deserialize, Serialize};
pub use serde_json::{Value, json};

use crate::slow::Slow;

pub const P: PlayerId = PlayerId(7);
pub const COINS: i64 = 1;
pub const SWORD: i64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wallet {
    pub coins: i64,
    pub items: Vec<String>,
    pub vip: bool,
}

#[derive(Clone, Default)]
pub struct Shop {
    pub store: Arc<MemoryStore>,
    pub snapshots: Arc<MemorySnapshots>,
    /// Makes each storage call wait a little, so that callers interleave.
    slow: Option<u64>,
    grants: Arc<AtomicUsize>,
    errors: Arc<Mutex<Vec<Error>>>,
    events: Arc<Mutex<Vec<Event>>>,
}

/// Wall time that follows tokio's paused clock, and seeded dice, so that every run is the same.
struct Paused(tokio::time::Instant);

impl Runtime for Paused {
    fn now(&self) -> u64 {
        1_800_000_000_000 + self.0.elapsed().as_millis() as u64
    }

    fn random(&self) -> u64 {
        thread_local!(static DICE: RefCell<fastrand::Rng> = fastrand::Rng::with_seed(1).into());
        DICE.with_borrow_mut(|dice| dice.u64(..))
    }

    /// Never zero, so that what a test joins to a call always runs during its first back-off.
    fn sleep(&self, duration: Duration) -> futures_util::future::BoxFuture<'static, ()> {
        system().sleep(duration.max(Duration::from_millis(1)))
    }

    fn spawn(&self, task: futures_util::future::BoxFuture<'static, ()>) {
        system().spawn(task);
    }
}

pub fn runtime() -> Arc<dyn Runtime> {
    thread_local!(static START: tokio::time::Instant = tokio::time::Instant::now());
    Arc::new(Paused(START.with(|start| *start)))
}

impl Shop {
    pub fn slow(seed: u64) -> Self {
        Self {
            slow: Some(seed),
            ..Self::default()
        }
    }

    fn storage(&self) -> Arc<dyn Store> {
        match self.slow {
            Some(seed) => Arc::new(Slow::new(self.store.clone(), seed ^ runtime().random())),
            None => self.store.clone(),
        }
    }

    pub fn bare(&self) -> Builder<Wallet> {
        let errors = self.errors.clone();
        let events = self.events.clone();
        Game::builder("obby", self.storage(), runtime())
            .on_error(move |_, error| errors.lock().unwrap().push(error.clone()))
            .on_granted(move |event| events.lock().unwrap().push(event.clone()))
    }

    pub fn builder(&self) -> Builder<Wallet> {
        let grants = self.grants.clone();
        self.bare()
            .snapshots(self.snapshots.clone())
            .product(COINS, move |wallet, _| {
                grants.fetch_add(1, SeqCst);
                wallet.coins += 100;
            })
            .product(SWORD, |wallet, _| {
                wallet.items.push("sword".into());
                if wallet.items.len() > 2 {
                    Err("the bag is full".into())
                } else {
                    Ok(())
                }
            })
            .product("vip", |wallet, _| {
                if std::mem::replace(&mut wallet.vip, true) {
                    Err("already owned".into())
                } else {
                    Ok(())
                }
            })
            .product("gems", |wallet, grant| {
                wallet.coins += grant.args["amount"].as_i64().unwrap()
            })
            .listed(
                "gift",
                Product {
                    gives: Some(COINS.into()),
                    ..Product::default()
                },
            )
            .refund(RefundPolicy::Clamp)
    }

    /// Another server on the same storage.
    pub fn server(&self) -> Game<Wallet> {
        self.builder().build().unwrap()
    }

    /// A game whose data is JSON, as the config makes it.
    pub fn json(&self) -> Builder<Value> {
        let defaults = json!({"coins": 0, "items": [], "profile": {"title": "new"}})
            .as_object()
            .unwrap()
            .clone();
        Game::with_defaults("obby", self.store.clone(), runtime(), defaults).listed(
            COINS,
            Product {
                effects: vec![Effect::add("coins", 100)],
                ..Product::default()
            },
        )
    }

    pub fn grants_run(&self) -> usize {
        self.grants.load(SeqCst)
    }

    pub fn errors(&self) -> Vec<Error> {
        self.errors.lock().unwrap().clone()
    }

    pub async fn events(&self) -> Vec<Event> {
        tokio::task::yield_now().await;
        self.events.lock().unwrap().clone()
    }

    pub async fn coins(&self) -> i64 {
        self.server().data(P).await.unwrap().coins
    }

    /// Changes the stored record behind the core's back.
    pub async fn tamper(&self, change: impl FnOnce(&mut Value)) {
        self.tamper_with(P, change).await;
    }

    pub async fn tamper_with(&self, player: PlayerId, change: impl FnOnce(&mut Value)) {
        let key = format!("obby/{player}");
        let Stored { revision, bytes } = self.store.read(&key).await.unwrap().unwrap();
        let mut record = serde_json::from_slice(&bytes).unwrap();
        change(&mut record);
        let record = Stored {
            revision: Revision {
                count: revision.count + 1,
                ..revision
            },
            bytes: record.to_string().into(),
        };
        let write = Write {
            expected: Some(revision),
            record,
            expires: None,
            notice: None,
        };
        assert_eq!(self.store.write(&key, &write).await, Written::Stored);
    }
}

pub fn open_shop() -> (Shop, Game<Wallet>) {
    let shop = Shop::default();
    (shop.clone(), shop.server())
}

pub fn receipt(id: &str) -> Receipt {
    Receipt::new(P, COINS, id)
}

pub async fn buy<D: Data>(game: &Game<D>, id: &str) -> Result<Outcome, Reason> {
    outcome(game.process_receipt(&receipt(id)).await.into_result())
}

pub async fn buy_many<D: Data>(game: &Game<D>, ids: std::ops::Range<usize>) {
    for id in ids {
        assert_eq!(buy(game, &format!("n{id}")).await, APPLIED);
    }
}

pub fn outcome(result: Result<Granted>) -> Result<Outcome, Reason> {
    result
        .map(|granted| granted.outcome)
        .map_err(|error| error.reason)
}

pub fn reason<T>(result: Result<T>) -> Reason {
    result.err().expect("an error").reason
}

pub fn effects(list: Value) -> Op {
    Op::effects(serde_json::from_value::<Vec<Effect>>(list).unwrap())
}

pub async fn wait(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

pub const APPLIED: Result<Outcome, Reason> = Ok(Outcome::Applied);
pub const REPLAYED: Result<Outcome, Reason> = Ok(Outcome::Replayed);

pub type Tamper = fn(&mut Value);
