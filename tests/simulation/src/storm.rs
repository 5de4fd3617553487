//! One run: servers, Roblox and support at work under faults; then a calm in which all must come
//! right.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{join_all, select};
use grantonce_core::{Game, Id, Op, PlayerId, Reason, Receipt, Runtime, Session, Sink};
use serde_json::Value;
use tokio::time::sleep_until;

use crate::{
    calm,
    delivery::{self, Profile},
    faulty::{Listener, SINKS},
    holders, in_virtual_time,
    machine::Machine,
    mirror,
    shop::{COINS, GEMS, GIFT, ITEM, shop},
    support,
    world::World,
};

pub const PLAYERS: i64 = 3;
const STORM: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub purchases: u64,
    pub faults: u64,
    pub doubled: Vec<String>,
    pub lost: Vec<String>,
    /// Violations of the other promises.
    pub other: Vec<String>,
    pub fingerprint: u64,
}

impl Summary {
    pub fn add(&mut self, run: Self) {
        self.purchases += run.purchases;
        self.faults += run.faults;
        self.doubled.extend(run.doubled);
        self.lost.extend(run.lost);
        self.other.extend(run.other);
    }
}

#[derive(Clone)]
pub struct Purchase {
    pub player: i64,
    pub product: &'static str,
    pub number: usize,
    pub acknowledged: bool,
    /// It has not been offered before.
    is_new: bool,
}

impl Purchase {
    pub fn receipt(&self) -> Receipt {
        Receipt::new(self.player, self.product, &self.number.to_string())
    }
}

/// A session, and when it was opened: it may not have heard of an erasure since.
pub struct Holding {
    pub session: Session<Value>,
    pub opened: u64,
}

/// What a process does, again and again until it dies.
#[derive(Clone, Copy)]
enum Task {
    Support,
    Play,
    PlayRemotely,
    Deliver,
    Follow,
    Import,
}

const SERVERS: [&[Task]; 6] = [
    &[Task::Support, Task::Support],
    &[Task::Play, Task::Support],
    &[Task::Play, Task::Support, Task::Follow],
    &[Task::PlayRemotely, Task::Deliver],
    &[Task::Follow],
    &[Task::Import],
];

pub struct Run {
    pub world: Arc<World>,
    /// Roblox repeats each receipt until it is acknowledged, and sometimes after.
    pub purchases: Mutex<Vec<Purchase>>,
    /// What the game has saved of each player in its own storage.
    pub profiles: Mutex<[Profile; PLAYERS as usize]>,
    recent: usize,
    pub skew: u64,
    pub erases: bool,
}

impl Run {
    pub fn game(&self, machine: &Arc<Machine>) -> Game {
        shop(machine).recent(self.recent).build().unwrap()
    }

    pub fn any_player(&self) -> i64 {
        self.world.below(PLAYERS as u64) as i64
    }

    /// A new purchase of this player, or one of theirs again.
    pub fn next_receipt(&self, player: i64) -> Purchase {
        let world = &self.world;
        let mut purchases = self.purchases.lock().unwrap();
        let back = match world.below(8) {
            0 => world.below(6) as usize,
            1 => world.below(purchases.len() as u64 + 1) as usize,
            _ => purchases.len(),
        };
        let mut earlier = purchases.iter().rev().skip(back);
        if let Some(purchase) = earlier.find(|purchase| purchase.player == player) {
            return purchase.clone();
        }
        let product = [COINS, COINS, COINS, GIFT, GEMS, GEMS, GEMS, ITEM][world.below(8) as usize];
        let purchase = Purchase {
            player,
            product,
            number: purchases.len(),
            acknowledged: false,
            is_new: false,
        };
        purchases.push(purchase.clone());
        Purchase {
            is_new: true,
            ..purchase
        }
    }

    pub async fn sell(&self, purchase: Purchase, game: &Game, holding: Option<&Holding>) {
        let Purchase {
            player,
            product,
            number,
            ..
        } = purchase;
        let holding = holding.filter(|_| product != GIFT);
        if product == GIFT && purchase.is_new {
            self.prompt_gift(&purchase, game).await;
        }
        let name = format!("receipt:{number}");
        let since = holding.map_or(self.world.millis(), |holding| holding.opened);
        let held = self.world.state().notes.holds(player, &name);
        let decision = match holding {
            Some(holding) => holding.session.process_receipt(&purchase.receipt()).await,
            None => game.process_receipt(&purchase.receipt()).await,
        };
        let notes = &mut self.world.state().notes;
        match decision.into_result().map_err(|error| error.reason) {
            Ok(_) => {
                notes.acknowledged(player, &name, Some(product), since);
                notes.gift_acknowledged(player, &name, since);
                self.purchases.lock().unwrap()[number].acknowledged = true;
            }
            Err(Reason::Refused | Reason::UnknownProduct) => notes.forgot(player, &name, held),
            Err(_) => {}
        }
    }

    /// Different buyers' gift ids collide, each request may be repeated late, and some prompts are
    /// dismissed.
    async fn prompt_gift(&self, purchase: &Purchase, game: &Game) {
        let buyer = PlayerId(purchase.player);
        let recipient = PlayerId(self.any_player());
        let is_theirs =
            |earlier: &&Purchase| earlier.player == purchase.player && earlier.product == GIFT;
        let id = Id(self.purchases.lock().unwrap()[..purchase.number]
            .iter()
            .filter(is_theirs)
            .count() as u64);
        let world = self.world.clone();
        let late = game.clone();
        tokio::spawn(async move {
            world.wait_up_to(300).await;
            late.intend_gift(buyer, recipient, id, Op::product(GIFT))
                .await
        });
        let _may_fail = game
            .intend_gift(buyer, recipient, id, Op::product(GIFT))
            .await;
        if self.world.below(8) == 0 {
            let _may_fail = game.cancel_gift(buyer, id).await;
        }
    }

    /// A ticket that support and a game server may both act on, with the same terms or not.
    pub fn ticket(&self) -> (String, &'static str) {
        let name = format!("ticket:{}", self.world.millis() / 2_000);
        (name, [COINS, GEMS][self.world.below(2) as usize])
    }

    async fn work(&self, task: Task, machine: &Arc<Machine>, game: &Game) {
        match task {
            Task::Support => support::act(self, game).await,
            Task::Play => holders::play(self, machine, game).await,
            Task::PlayRemotely => holders::play_remotely(self, game).await,
            Task::Deliver => delivery::play(self, game).await,
            Task::Follow => follow(machine, game).await,
            Task::Import => {
                self.world.wait_up_to(20_000).await;
                mirror::import_all(machine, game).await;
            }
        }
    }

    /// Restarts a server each time that it dies, until the storm is over.
    async fn server(self: &Arc<Self>, tasks: &[Task]) {
        while self.world.start.elapsed() < STORM {
            let machine = Machine::start(&self.world, self.skew);
            let game = self.game(&machine);
            for &task in tasks {
                let run = self.clone();
                let on = machine.clone();
                let game = game.clone();
                machine.spawn(Box::pin(async move {
                    loop {
                        run.work(task, &on, &game).await;
                    }
                }));
            }
            let end = sleep_until(self.world.start + STORM);
            select(Box::pin(machine.died.notified()), Box::pin(end)).await;
            machine.crash();
            self.world.wait_up_to(300).await;
        }
    }
}

pub async fn follow(machine: &Arc<Machine>, game: &Game) {
    let sink = |name| {
        Arc::new(Listener {
            machine: machine.clone(),
            name,
        }) as Arc<dyn Sink>
    };
    game.follower(SINKS.map(sink).into(), |_| ()).run().await;
}

pub fn simulate(seed: u64) -> Summary {
    in_virtual_time(async {
        let world = World::new(seed);
        let fault_rate = [0.01, 0.05, 0.15][world.below(3) as usize];
        world.state().fault_rate = fault_rate;
        let run = Arc::new(Run {
            world: world.clone(),
            purchases: Mutex::default(),
            profiles: Mutex::default(),
            recent: 1 + world.below(3) as usize,
            skew: [0, 2_000, 3_600_000][world.below(3) as usize],
            erases: world.below(3) == 0,
        });
        join_all(SERVERS.map(|tasks| run.server(tasks))).await;
        let calm = calm::settle(&run).await;

        let purchases = run.purchases.lock().unwrap();
        let mut state = world.state();
        let faults = state.faults;
        let notes = &mut state.notes;
        for Purchase { number, .. } in purchases.iter().filter(|purchase| !purchase.acknowledged) {
            notes
                .lost
                .push(format!("purchase {number} was never granted"));
        }
        notes
            .other
            .extend(calm.err().map(|error| format!("with no faults: {error}")));
        Summary {
            purchases: purchases.len() as u64,
            faults,
            doubled: notes.doubled.clone(),
            lost: notes.lost.clone(),
            other: notes.other.clone(),
            fingerprint: notes.fingerprint(),
        }
    })
}
