//! [`Game`], through which a program does everything. Each method only hands on to its room.

pub mod audit;
pub mod backup;
pub mod builder;
mod context;
mod deferred;
pub mod old_ids;
mod support;

use std::{marker::PhantomData, sync::Arc, time::Duration};

use futures_util::{TryStreamExt, future::try_join_all};
use serde_json::{Map, Value};

pub(crate) use self::context::Context;
use crate::{
    AfterSave, Ask, Backlog, Builder, By, Data, Decision, Entry, Event, Exported, Feed, Finding,
    Follower, Granted, Held, Id, Import, Json, Kind, Link, OnceName, Op, Outcome, PlayerId,
    Position, ProductId, Reason, Receipt, Received, Record, Result, Roster, Runtime, Seq, Session,
    Setback, Sink, Store,
    copies::{delivery, session::remote},
    decide, limits,
    model::ids::check_text,
    rules::typed,
    work::{
        erasure::{self, Origin},
        events, gifts,
        holdup::holdup,
        parked,
    },
};

/// A game's ledgers, over data of type `D`. Cheap to clone.
pub struct Game<D = Value> {
    context: Arc<Context>,
    data: PhantomData<fn() -> D>,
}

impl<D> Clone for Game<D> {
    fn clone(&self) -> Self {
        Self {
            context: self.context.clone(),
            data: PhantomData,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub more: bool,
}

impl<D: Data + Default> Game<D> {
    /// A game whose data is `D`. Its name keeps its players apart from other games' in the same
    /// store.
    pub fn builder(name: &str, store: Arc<dyn Store>, runtime: Arc<dyn Runtime>) -> Builder<D> {
        Builder::typed(name, store, runtime)
    }
}

/// Granting and reading.
impl<D: Data> Game<D> {
    fn new(context: Context) -> Self {
        Self {
            context: Arc::new(context),
            data: PhantomData,
        }
    }

    pub fn name(&self) -> &str {
        self.context.driver().game()
    }

    /// Whether a product is registered.
    pub fn lists(&self, product: &ProductId) -> bool {
        self.context.rules().product(product).is_some()
    }

    /// Decides a Roblox receipt. `PurchaseGranted` means that the grant is stored.
    pub async fn process_receipt(&self, receipt: &Receipt) -> Decision {
        self.edit(receipt.player_id, receipt.op()).await.into()
    }

    /// Applies an op to a player, whether offline, here or on another server. `Ok` means that it is
    /// stored.
    pub async fn edit(&self, player: impl Into<PlayerId>, op: Op) -> Result<Granted> {
        let player = player.into();
        let granted = async { self.context.grant(player, &self.context.request(op)?).await };
        self.context.reported(player, granted.await)
    }

    /// What [`edit`](Self::edit) would answer now. Nothing is stored.
    pub async fn preview(&self, player: impl Into<PlayerId>, op: Op) -> Result<Outcome> {
        self.context
            .preview(player.into(), &self.context.request(op)?)
            .await
    }

    /// Records, once per `id`, something that happened and grants nothing. `kind` becomes the type
    /// of its event.
    pub async fn record_fact(
        &self,
        player: PlayerId,
        kind: &str,
        id: &str,
        by: By,
    ) -> Result<Granted> {
        check_text("a fact's id", id)?;
        let op = Op::new(Kind::Fact(kind.into())).named(OnceName::derived(kind, id));
        self.edit(player, op.by(by)).await
    }

    /// Whether a name is stored now. An error means "could not tell", never "no".
    pub async fn did_apply(&self, player: impl Into<PlayerId>, name: &str) -> Result<bool> {
        Ok(self.entry_named(player, name).await?.is_some())
    }

    pub async fn entry_named(
        &self,
        player: impl Into<PlayerId>,
        name: &str,
    ) -> Result<Option<Entry>> {
        let player = player.into();
        let found = async { self.context.look_up(player, &OnceName::new(name)?).await };
        self.context.reported(player, found.await)
    }

    /// The stored data; the defaults for an unknown player.
    pub async fn data(&self, player: impl Into<PlayerId>) -> Result<D> {
        let player = player.into();
        let data = typed::read(&self.record(player).await?.data());
        self.context
            .reported(player, data.map_err(|why| Reason::Unavailable.because(why)))
    }

    /// The whole record, with the defaults filled into its data.
    pub async fn record(&self, player: impl Into<PlayerId>) -> Result<Record> {
        let player = player.into();
        let read = self
            .context
            .driver()
            .query(player, |facts| Ok(facts.record().clone()));
        let mut record = self.context.reported(player, read.await)?;
        let schema = self.context.rules().schema();
        record.accept(Some(schema.filled_text(record.data_text())));
        Ok(record)
    }

    /// The history after a seq, oldest first, at most [`limits::PAGE`] entries at a time.
    pub async fn entries(
        &self,
        player: impl Into<PlayerId>,
        after: Seq,
        limit: usize,
    ) -> Result<Page> {
        let player = player.into();
        let page = self.context.driver().query(player, |facts| {
            let length = facts.ledger().length();
            let entries = facts.entries(after.until(length).take(limit.min(limits::PAGE)))?;
            let reached = entries.last().map_or(after, |last| last.seq);
            Ok(Page {
                entries: entries.into_iter().cloned().collect(),
                more: reached < length,
            })
        });
        self.context.reported(player, page.await)
    }

    /// A page of the history of a record, however the player has moved on since it was read.
    pub async fn history(&self, record: &Record, after: Seq, limit: usize) -> Result<Vec<Entry>> {
        let reader = self.context.driver().reader(record.player());
        reader
            .entries(record.ledger(), after, limit.min(limits::PAGE))
            .await
    }

    /// Takes a player's data. It waits for a live holder to hand over, and takes over from a silent
    /// one. `holder` names this server, for people to read.
    pub async fn open(&self, player: impl Into<PlayerId>, holder: &str) -> Result<Session<D>> {
        let player = player.into();
        let session = Session::open(&self.context, player, holder).await;
        self.context.reported(player, session)
    }
}

/// Gifts.
impl<D: Data> Game<D> {
    /// Says who the buyer's next purchase of a gift product is for. `gift` is that product's op,
    /// with what it [`gives`](Op::gives) unless the catalogue says so. `id` is a fresh random id;
    /// repeating the call is safe.
    pub async fn intend_gift(
        &self,
        buyer: PlayerId,
        recipient: PlayerId,
        id: Id,
        gift: Op,
    ) -> Result<()> {
        let intended = gifts::intend(&self.context, buyer, recipient, id, gift).await;
        self.context.reported(buyer, intended)
    }

    /// Withdraws an intent whose prompt was dismissed. It does nothing to one that a receipt has
    /// claimed.
    pub async fn cancel_gift(&self, buyer: PlayerId, id: Id) -> Result<()> {
        let cancelled = gifts::cancel(&self.context, buyer, id).await;
        self.context.reported(buyer, cancelled)
    }

    /// Why a gift that was bought, or its refund, has not reached the other end. `None` once it
    /// has, and for any other entry.
    pub async fn gift_holdup(&self, buyer: PlayerId, bought: &Entry) -> Result<Option<String>> {
        holdup(&self.context, buyer, bought).await
    }

    /// Where the goods of a gift that was bought have gone. `None` if nobody has them, and for any
    /// other entry.
    pub async fn gift_received(&self, buyer: PlayerId, bought: &Entry) -> Result<Option<Received>> {
        if !bought.is_gift_sent() {
            return Ok(None);
        }
        let gift = self
            .context
            .driver()
            .query(buyer, |facts| decide::gift::read(facts, bought.seq));
        match gift.await? {
            Some(gift) => gifts::received(&self.context, buyer, &gift).await,
            None => Ok(None),
        }
    }

    /// The player at the other end of a gift, unless one of the two has been erased.
    pub async fn gift_partner(&self, player: PlayerId, entry: &Entry) -> Result<Option<PlayerId>> {
        let Some(id) = entry.link() else {
            return Ok(None);
        };
        let link = self.context.driver().links(player).get(id).await?;
        Ok(link.map(|link| link.other))
    }

    pub async fn gift_links(&self, player: PlayerId) -> Result<Vec<Link>> {
        self.context.driver().links(player).all().await
    }
}

/// Delivery into a game's own data.
impl<D: Data> Game<D> {
    /// Takes a server's report and answers with what its profile lacks. It writes only when the
    /// mark moves.
    pub async fn feed(&self, player: PlayerId, ask: &Ask) -> Result<Feed> {
        let feed = delivery::feed(&self.context, player, ask).await;
        self.context.reported(player, feed)
    }

    /// Offers an entry again to a profile that skipped it after a wipe. A profile that has it
    /// passes it over.
    pub async fn redeliver(
        &self,
        player: PlayerId,
        seq: Seq,
        once: &str,
        by: By,
    ) -> Result<Granted> {
        let granted = delivery::redeliver(&self.context, player, seq, once, by).await;
        self.context.reported(player, granted)
    }

    /// Lets a foreign cursor go on, after the ledger was restored from a backup. Delivery resumes
    /// after `after`, or by default after the last entry that is no newer than the cursor's own.
    pub async fn repair_cursor(&self, player: PlayerId, after: Option<Seq>) -> Result<Seq> {
        let repaired = self
            .context
            .transact(player, |facts| decide::delivery::repair(facts, after));
        self.context.reported(player, repaired.await)
    }
}

/// Work beyond one record.
impl<D: Data> Game<D> {
    /// Makes a follower, to [`run`](Follower::run) on a task of its own. Sinks get events only with
    /// [`Builder::durable_events`]. `on_setback` hears of work that fails.
    pub fn follower(
        &self,
        sinks: Vec<Arc<dyn Sink>>,
        on_setback: impl Fn(Setback) + Send + Sync + 'static,
    ) -> Follower {
        Follower::new(self.context.clone(), sinks, Arc::new(on_setback))
    }

    /// The follower's lanes in which work is parked.
    pub async fn backlogs(&self) -> Result<Vec<Backlog>> {
        let storage = self.context.driver().storage();
        let mut backlogs = parked::backlogs(storage, self.name()).await?;
        backlogs.extend(erasure::backlog(&self.context).await?);
        Ok(backlogs)
    }

    /// Gives up the events that are parked for a sink, and returns how many there were.
    pub async fn drop_events(&self, sink: &str) -> Result<usize> {
        if Follower::LANES.contains(&sink) {
            return Err(Reason::Invalid.because(format!(
                "`{sink}` is not a sink, and its work cannot be given up"
            )));
        }
        parked::clear(
            self.context.driver().storage(),
            self.name(),
            &format!("{sink}/"),
        )
        .await
    }

    /// The next events in the outbox after a position, and the position that they reach. Start from
    /// zero.
    pub async fn pending_events(&self, after: u64) -> Result<(Vec<Event>, u64)> {
        events::pending(&self.context, &self.follower(Vec::new(), |_| ()), after).await
    }

    /// Clears the outbox up to a position, once its events have been handled.
    pub async fn events_sent(&self, through: u64) -> Result<()> {
        events::acknowledge(&self.context, through).await
    }

    /// Erases a player's data, history, snapshot and gift links. Their old names can then apply
    /// again.
    pub async fn erase(&self, player: impl Into<PlayerId>) -> Result<()> {
        self.erase_once(player.into(), self.context.driver().new_id())
            .await
    }

    /// Erases under the id of a request. Repeating it spares what has come since.
    pub async fn erase_once(&self, player: PlayerId, request: Id) -> Result<()> {
        let erased = erasure::erase(&self.context, player, request, Origin::Here).await;
        self.context.reported(player, erased)
    }

    /// Completes and sweeps again each erasure at least `age` old, and returns how many. A program
    /// that runs no follower calls it now and then.
    pub async fn finish_erasures(&self, age: Duration) -> Result<usize> {
        erasure::finish_older_than(&self.context, age).await
    }
}

/// The whole game.
impl<D: Data> Game<D> {
    pub async fn roster(&self, from: Option<String>) -> Result<Roster> {
        backup::roster(&self.context, from).await
    }

    /// Audits a record from the [`roster`](Self::roster), and shows each entry to `each` on the
    /// way.
    pub async fn audit(
        &self,
        record: &Record,
        each: impl FnMut(&Entry) + Send,
    ) -> Result<Vec<Finding>> {
        audit::audit(&self.context, record, each).await
    }

    /// Digests of the ledgers that have been erased, by which a game's old cursors are known.
    pub async fn erased_ledgers(&self) -> Result<Vec<Id>> {
        self.context
            .driver()
            .erased_ledgers()
            .digests()
            .try_collect()
            .await
    }

    /// Takes such digests from another store.
    pub async fn import_erased_ledgers(&self, digests: &[Id]) -> Result<()> {
        let erased = self.context.driver().erased_ledgers();
        try_join_all(digests.iter().map(|digest| erased.add_digest(*digest))).await?;
        Ok(())
    }

    /// The record that has replaced one from the [`roster`](Self::roster), if the player has been
    /// erased since. The older one's history can then no longer be read.
    pub async fn erased_since(&self, record: &Record) -> Result<Option<Exported>> {
        backup::erased_since(&self.context, record).await
    }

    /// Starts to import a record. `None` if the store has it already, or a newer one.
    pub async fn import(&self, incoming: Exported) -> Result<Option<Import<'_>>> {
        Import::begin(&self.context, incoming).await
    }

    /// Marks purchases as granted by another library, so that their receipts are replays. Returns
    /// how many were new.
    pub async fn import_purchase_ids(
        &self,
        player: PlayerId,
        purchase_ids: &[String],
    ) -> Result<usize> {
        old_ids::import(&self.context, player, purchase_ids).await
    }
}

/// A game whose data is JSON, and its sessions for holders in other processes.
impl Game {
    /// The data's values keep the types of their defaults.
    pub fn with_defaults(
        name: &str,
        store: Arc<dyn Store>,
        runtime: Arc<dyn Runtime>,
        defaults: Map<String, Value>,
    ) -> Builder<Value> {
        Builder::json(name, store, runtime, defaults)
    }

    /// One attempt to take the lease. After `in_use`, try again.
    pub async fn open_remote(&self, player: PlayerId, holder: &str) -> Result<Held> {
        self.open_remote_if(player, holder, |_| true).await
    }

    /// The same, but it takes the lease only if `is_wanted` accepts what would be handed over.
    pub async fn open_remote_if(
        &self,
        player: PlayerId,
        holder: &str,
        is_wanted: impl FnMut(&Held) -> bool,
    ) -> Result<Held> {
        let held = remote::open(&self.context, player, holder, is_wanted).await;
        self.context.reported(player, held)
    }

    /// Writes a snapshot, or saves where that will not do.
    pub async fn beat_remote(
        &self,
        player: PlayerId,
        position: Position,
        data: impl Into<Json>,
    ) -> Result<Held> {
        let held = remote::beat(&self.context, player, position, data.into()).await;
        self.context.reported(player, held)
    }

    pub async fn save_remote(
        &self,
        player: PlayerId,
        position: Position,
        data: impl Into<Json>,
        after: AfterSave,
    ) -> Result<Held> {
        let held = remote::save(&self.context, player, position, data.into(), after).await;
        self.context.reported(player, held)
    }
}
