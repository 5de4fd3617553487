//! One run: servers, Roblox and support at work under faults; then a calm in which all must come right.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::{join_all, select};
use grantonce_core::{
    By, Effect, Game, Granted, Op, Reason, Receipt, Result, Runtime, Seq, Session, Store,
};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    faulty::LATEST,
    in_virtual_time,
    machine::Machine,
    shop::{COINS, GEMS, ITEM, add, shop},
    world::World,
};

const PLAYERS: u64 = 3;
/// A player whom only support touches. On a busy record a late write seldom finds its revision still there.
const QUIET: i64 = PLAYERS as i64;
const SERVERS: usize = 3;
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

#[derive(Clone)]
struct Purchase {
    player: i64,
    product: &'static str,
    number: usize,
    acknowledged: bool,
}

/// Roblox, which repeats a receipt until it is acknowledged, and sometimes after.
struct Run {
    world: Arc<World>,
    purchases: Mutex<Vec<Purchase>>,
    recent: usize,
    skew: u64,
    erases: bool,
}

fn is_final(result: &Result<Granted>) -> bool {
    matches!(result, Err(error) if matches!(error.reason, Reason::Refused | Reason::UnknownProduct))
}

impl Run {
    fn game(&self, machine: &Arc<Machine>) -> Game {
        shop(machine).recent(self.recent).build().unwrap()
    }

    /// A new purchase of this player, or one of theirs again.
    fn next_receipt(&self, player: i64) -> Purchase {
        let (world, mut purchases) = (&self.world, self.purchases.lock().unwrap());
        let back = match world.below(8) {
            0 => Some(world.below(6)),
            1 => Some(world.below(purchases.len() as u64 + 1)),
            _ => None,
        };
        if let Some(purchase) = back.and_then(|back| {
            purchases
                .iter()
                .rev()
                .skip(back as usize)
                .find(|it| it.player == player)
        }) {
            return purchase.clone();
        }
        let product = [COINS, COINS, COINS, COINS, GEMS, GEMS, GEMS, ITEM][world.below(8) as usize];
        let purchase = Purchase {
            player,
            product,
            number: purchases.len(),
            acknowledged: false,
        };
        purchases.push(purchase.clone());
        purchase
    }

    /// `since` is when the seller last knew the ledger: a session may not have heard of an erasure yet.
    async fn sell(&self, purchase: Purchase, game: &Game, session: Option<(&Session<Value>, u64)>) {
        let Purchase {
            player,
            product,
            number,
            ..
        } = purchase;
        let (receipt, name) = (
            Receipt::new(player, product, &number.to_string()),
            format!("receipt:{number}"),
        );
        let (since, held) = (
            session.map_or(self.world.millis(), |(_, opened)| opened),
            self.world.state().notes.holds(player, &name),
        );
        let result = match session {
            Some((session, _)) => session.process_receipt(&receipt).await,
            None => game.process_receipt(&receipt).await,
        };
        let (result, notes) = (result.into_result(), &mut self.world.state().notes);
        if result.is_ok() {
            notes.acknowledged(player, &name, Some(product), since);
            self.purchases.lock().unwrap()[number].acknowledged = true;
        } else if is_final(&result) {
            notes.forgot(player, &name, held);
        }
    }

    /// A ticket that support and a game server may both act on, with the same terms or not.
    fn ticket(&self) -> (String, &'static str) {
        (
            format!("ticket:{}", self.world.millis() / 2_000),
            [COINS, GEMS][self.world.below(2) as usize],
        )
    }

    async fn play(&self, machine: &Machine, game: &Game) {
        let (world, player) = (&self.world, self.world.below(PLAYERS) as i64);
        let opened = world.millis();
        let Ok(session) = game.open(player, "server").await else {
            return;
        };
        machine.spawn(Box::pin(session.keep_alive()));
        while session.is_live() && world.below(60) > 0 {
            let sell = || self.sell(self.next_receipt(player), game, Some((&session, opened)));
            match world.below(12) {
                0..=3 => sell().await,
                4 => drop(tokio::join!(sell(), sell())),
                5..=7 => {
                    let Purchase {
                        product, number, ..
                    } = self.next_receipt(player);
                    drop(
                        session
                            .apply(Receipt::new(player, product, &number.to_string()).op())
                            .await,
                    );
                }
                8 => {
                    let (name, product) = self.ticket();
                    drop(session.apply(Op::product(product).once(&name)).await);
                }
                9 => drop(session.change(|data| data["bag"] = world.below(3).into())),
                _ => drop(
                    session.change(|data| ["coins", "earned"].map(|field| add(data, field, 1))),
                ),
            }
            world.wait_up_to(200).await;
        }
        if world.strikes(5.0) {
            machine.crash();
        }
        drop(session.close().await);
    }

    async fn support(&self, game: &Game) {
        let (world, player) = (&self.world, self.world.below(PLAYERS) as i64);
        let since = world.millis();
        match world.below(40) {
            0..=27 => self.sell(self.next_receipt(player), game, None).await,
            28..=30 => {
                let (name, product) = self.ticket();
                if game
                    .edit(player, Op::product(product).once(&name))
                    .await
                    .is_ok()
                {
                    world
                        .state()
                        .notes
                        .acknowledged(player, &name, Some(product), since);
                }
            }
            31..=34 => {
                let name = format!("once:{}", world.below(u64::MAX));
                let effect = if world.below(2) == 0 {
                    Effect::subtract("coins", 150)
                } else {
                    Effect::add("coins", 5)
                };
                // Some callers give up part-way, and then ask what became of their op.
                let (player, patience) = if world.below(2) == 0 {
                    (QUIET, world.below(80))
                } else {
                    (player, 60_000)
                };
                let edit = timeout(
                    Duration::from_millis(patience),
                    game.edit(player, Op::effects([effect]).once(&name)),
                );
                match edit
                    .await
                    .unwrap_or_else(|gave_up| Err(Reason::Unresolved.because(gave_up)))
                {
                    Ok(_) => world.state().notes.acknowledged(player, &name, None, since),
                    Err(error)
                        if error.reason == Reason::Unresolved
                            && game.did_apply(player, &name).await != Ok(false) => {}
                    Err(_) => world.state().notes.denied(player, &name),
                }
            }
            35..=36 => {
                let count = self.purchases.lock().unwrap().len() as u64;
                let number = (count + 3).saturating_sub(world.below(12)) as usize;
                let buyer = self
                    .purchases
                    .lock()
                    .unwrap()
                    .get(number)
                    .map_or(player, |purchase| purchase.player);
                drop(
                    game.refund(buyer, &format!("receipt:{number}"), By::default())
                        .await,
                );
            }
            37..=38 => {
                let name = format!(
                    "receipt:{}",
                    world.below(self.purchases.lock().unwrap().len() as u64 + 1)
                );
                let held = world.state().notes.holds(player, &name);
                if game.did_apply(player, &name).await == Ok(false) {
                    world.state().notes.forgot(player, &name, held);
                }
            }
            _ if self.erases && world.below(8) == 0 => drop(game.erase(player).await),
            _ => {}
        }
        world.wait_up_to(300).await;
    }

    /// Restarts a server each time that it dies, until the storm is over.
    async fn server(self: &Arc<Self>, plays: bool) {
        while self.world.start.elapsed() < STORM {
            let machine = Machine::start(&self.world, self.skew);
            let game = self.game(&machine);
            for worker in 0..2 {
                let (run, on, game) = (self.clone(), machine.clone(), game.clone());
                machine.spawn(Box::pin(async move {
                    loop {
                        if plays && worker == 0 {
                            run.play(&on, &game).await
                        } else {
                            run.support(&game).await
                        }
                    }
                }));
            }
            select(
                Box::pin(machine.died.notified()),
                Box::pin(tokio::time::sleep_until(self.world.start + STORM)),
            )
            .await;
            machine.crash();
            self.world.wait_up_to(300).await;
        }
    }

    async fn calm(&self) -> Result<()> {
        let world = &self.world;
        world.state().fault_rate = 0.0;
        sleep(LATEST * 2).await;
        let machine = Machine::start(world, 0);
        let game = self.game(&machine);
        game.finish_erasures(Duration::ZERO).await?;
        for player in 0..PLAYERS as i64 {
            let opened = world.millis();
            let session = game.open(player, "calm").await?;
            let make_room = || session.change(|data| data["bag"] = (-1_000_000).into());
            make_room()?;
            let waiting: Vec<_> = self
                .purchases
                .lock()
                .unwrap()
                .iter()
                .filter(|it| it.player == player && !it.acknowledged)
                .cloned()
                .collect();
            for purchase in waiting {
                self.sell(purchase, &game, Some((&session, opened))).await;
            }
            session.close().await?;
        }
        let mut position = 0;
        while let (events, reached) = game.pending_events(position).await?
            && reached > position
        {
            events.iter().for_each(|event| {
                world
                    .state()
                    .notes
                    .event(event.player.0, &event.id, event.entry.seq.0)
            });
            position = reached;
        }
        machine.crash();
        Ok(())
    }

    async fn inspect_storage(&self) {
        let (world, ledgers) = (&self.world, self.world.state().notes.ledgers());
        for (ledger, player, length) in ledgers {
            let key = format!("sim/{player}");
            let archived = world
                .store
                .page(&key, ledger.parse().unwrap(), Seq(0), usize::MAX)
                .await
                .unwrap();
            let record = world.store.read(&key).await.unwrap().unwrap();
            let notes = &mut world.state().notes;
            match length {
                Some(_) => notes.check_kept(&ledger, &archived, &record.bytes),
                None => notes.other.extend(
                    (!archived.is_empty())
                        .then(|| format!("{key}: an erased ledger's archive is still there")),
                ),
            }
        }
    }
}

pub fn simulate(seed: u64) -> Summary {
    in_virtual_time(async {
        let world = World::new(seed);
        let (recent, skew) = (
            1 + world.below(3) as usize,
            [0, 2_000, 3_600_000][world.below(3) as usize],
        );
        let (fault_rate, erases) = (
            [0.01, 0.05, 0.15][world.below(3) as usize],
            world.below(3) == 0,
        );
        world.state().fault_rate = fault_rate;
        let run = Arc::new(Run {
            world: world.clone(),
            purchases: Mutex::default(),
            recent,
            skew,
            erases,
        });
        join_all((0..SERVERS).map(|server| run.server(server > 0))).await;
        let calm = run.calm().await;
        run.inspect_storage().await;

        let (state, purchases) = (world.state(), run.purchases.lock().unwrap());
        let never = purchases
            .iter()
            .filter(|it| !it.acknowledged)
            .map(|it| format!("purchase {} was never granted", it.number));
        Summary {
            purchases: purchases.len() as u64,
            faults: state.faults,
            doubled: state.notes.doubled.clone(),
            lost: state.notes.lost.iter().cloned().chain(never).collect(),
            other: state
                .notes
                .other
                .iter()
                .cloned()
                .chain(calm.err().map(|error| format!("with no faults: {error}")))
                .collect(),
            fingerprint: state.notes.fingerprint(),
        }
    })
}
