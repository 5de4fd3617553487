//! One game's players: granting and reading.

pub mod audit;
pub mod backup;
pub mod builder;
pub mod old_ids;

use std::{
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;

use crate::{
    By, Codec, Data, Decision, Entry, Error, Event, Granted, Id, OnceName, Op, Outcome, PlayerId,
    ProductId, Reason, Receipt, Record, Result, Runtime, Seq, Snapshots, Store, Terms, Timings,
    decide, driver::turns::Turns, limits, model::ids::check_text, rules::Rules, rules::typed,
};

/// A game's ledgers, over data of type `D`. Cheap to clone.
pub struct Game<D = Value> {
    pub(crate) core: Arc<Core>,
    pub(crate) data: PhantomData<fn() -> D>,
}

impl<D> Clone for Game<D> {
    fn clone(&self) -> Self {
        Self {
            core: self.core.clone(),
            data: PhantomData,
        }
    }
}

pub(crate) type ErrorHook = Box<dyn Fn(PlayerId, &Error) + Send + Sync>;
pub(crate) type GrantedHook = Arc<dyn Fn(&Event) + Send + Sync>;

/// A game without its data type: all that is stored is JSON.
pub(crate) struct Core {
    pub name: String,
    pub rules: Rules,
    pub store: Arc<dyn Store>,
    pub snapshots: Option<Arc<dyn Snapshots>>,
    pub runtime: Arc<dyn Runtime>,
    pub codec: Box<dyn Codec>,
    pub key_for: Box<dyn Fn(PlayerId) -> String + Send + Sync>,
    pub recent: usize,
    pub patience: Duration,
    pub timings: Option<Timings>,
    pub announces: bool,
    pub on_error: Option<ErrorHook>,
    pub on_granted: Option<GrantedHook>,
    pub turns: Turns,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub more: bool,
}

impl<D: Data> Game<D> {
    pub fn name(&self) -> &str {
        &self.core.name
    }

    /// Whether a product is registered.
    pub fn lists(&self, product: &ProductId) -> bool {
        self.core.rules.products.contains_key(product)
    }

    /// Decides a Roblox receipt. `PurchaseGranted` means that the grant is stored.
    pub async fn process_receipt(&self, receipt: &Receipt) -> Decision {
        self.edit(receipt.player_id, receipt.op()).await.into()
    }

    /// Applies an op to a player, whether offline, here or on another server. `Ok` means that it is stored.
    pub async fn edit(&self, player: impl Into<PlayerId>, op: Op) -> Result<Granted> {
        let (core, player) = (&self.core, player.into());
        core.reported(
            player,
            async { core.deliver(player, core.draft(op)?).await }.await,
        )
    }

    /// What [`edit`](Self::edit) would answer now. Nothing is stored.
    pub async fn preview(&self, player: impl Into<PlayerId>, op: Op) -> Result<Outcome> {
        self.core
            .preview(player.into(), &self.core.draft(op)?)
            .await
    }

    /// Whether a name is stored now. An error means "could not tell", never "no".
    pub async fn did_apply(&self, player: impl Into<PlayerId>, name: &str) -> Result<bool> {
        self.entry_named(player, name)
            .await
            .map(|entry| entry.is_some())
    }

    pub async fn entry_named(
        &self,
        player: impl Into<PlayerId>,
        name: &str,
    ) -> Result<Option<Entry>> {
        let (core, player) = (&self.core, player.into());
        core.reported(
            player,
            async { core.entry_named(player, &OnceName::new(name)?).await }.await,
        )
    }

    /// The stored data; the defaults for an unknown player.
    pub async fn data(&self, player: impl Into<PlayerId>) -> Result<D> {
        let player = player.into();
        let data = typed::read(&self.record(player).await?.data);
        self.core
            .reported(player, data.map_err(|why| Reason::Unavailable.because(why)))
    }

    /// The whole record, with the defaults filled into its data.
    pub async fn record(&self, player: impl Into<PlayerId>) -> Result<Record> {
        let player = player.into();
        let record = self
            .core
            .reported(player, self.core.look(player).read().await)?;
        Ok(Record {
            data: self.core.rules.schema.filled(record.data),
            ..record
        })
    }

    /// The history after a seq, oldest first, at most [`limits::PAGE`] entries at a time.
    pub async fn entries(
        &self,
        player: impl Into<PlayerId>,
        after: Seq,
        limit: usize,
    ) -> Result<Page> {
        let player = player.into();
        let page = async {
            let mut visit = self.core.look(player);
            let ledger = visit.read().await?.ledger;
            let entries = visit
                .entries(&ledger, after, limit.min(limits::PAGE))
                .await?;
            Ok(Page {
                more: entries.last().map_or(after, |last| last.seq) < ledger.length,
                entries,
            })
        };
        self.core.reported(player, page.await)
    }

    /// Records, once per `id`, something that happened and grants nothing. `kind` becomes the type of its event.
    pub async fn record_fact(
        &self,
        player: PlayerId,
        kind: &str,
        id: &str,
        by: By,
    ) -> Result<Granted> {
        check_text("a fact's id", id)?;
        self.edit(
            player,
            Op::new(Terms::Fact(kind.into()))
                .named(OnceName::derived(kind, id))
                .by(by),
        )
        .await
    }
}

impl Core {
    pub fn prefix(&self) -> String {
        format!("{}/", self.name)
    }

    pub fn key(&self, player: PlayerId) -> String {
        self.prefix() + &(self.key_for)(player)
    }

    pub fn new_id(&self) -> Id {
        Id(self.runtime.random())
    }

    pub fn draft(&self, op: Op) -> Result<Entry> {
        let mut draft = op.draft(self.new_id(), self.runtime.now())?;
        draft.gives = draft
            .gives
            .take()
            .or_else(|| self.rules.products.get(draft.product()?)?.gives.clone());
        Ok(draft)
    }

    pub async fn preview(&self, player: PlayerId, draft: &Entry) -> Result<Outcome> {
        let mut visit = self.look(player);
        let mut record = visit.read().await?;
        let known = visit.find(&record.ledger, &draft.name).await?;
        decide::grant(&self.rules, &mut record, known, draft).map(|granted| granted.outcome)
    }

    /// Stores an op, and for a gift its other end too.
    pub async fn deliver(&self, player: PlayerId, draft: Entry) -> Result<Granted> {
        let granted = self.store_op(player, &draft).await?;
        self.forward_gift(player, &granted.entry, &draft).await?;
        Ok(granted)
    }

    pub async fn store_op(&self, player: PlayerId, draft: &Entry) -> Result<Granted> {
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            let known = visit.find(&record.ledger, &draft.name).await?;
            // Our own entry means that an earlier attempt landed and its reply was lost.
            let ours = known.as_ref().is_some_and(|entry| entry.id == draft.id);
            let bound = if known.is_none() {
                visit.bind_gift(&mut record, draft).await?
            } else {
                None
            };
            let granted = match decide::grant(
                &self.rules,
                &mut record,
                known,
                bound.as_ref().unwrap_or(draft),
            ) {
                Ok(granted) if granted.outcome == Outcome::Replayed && !ours => return Ok(granted),
                Ok(granted) if ours || visit.write(&mut record).await? => granted.entry,
                Ok(_) => continue,
                Err(error)
                    if error.reason == Reason::InUse
                        && visit.evict_silent_holder(&mut record).await? =>
                {
                    continue;
                }
                Err(error) if visit.refuse(&mut record, draft, &error).await? => return Err(error),
                Err(_) => continue,
            };
            drop(visit);
            self.stored(&record, &granted).await;
            return Ok(Granted {
                outcome: Outcome::Applied,
                entry: granted,
            });
        }
    }

    /// A session has refused an op. The name may have been stored from outside meanwhile, and that comes first.
    pub async fn refusal(&self, player: PlayerId, draft: &Entry, error: Error) -> Result<Granted> {
        if !matches!(error.reason, Reason::Refused | Reason::UnknownProduct) {
            return Err(error);
        }
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            if let Some(entry) = visit.find(&record.ledger, &draft.name).await? {
                return decide::replay(entry, draft);
            }
            if visit.refuse(&mut record, draft, &error).await? {
                return Err(error);
            }
        }
    }

    /// Tells the granted hook and any holder of an entry that came from outside.
    pub async fn stored(&self, record: &Record, entry: &Entry) {
        let reversal = record
            .ledger
            .recent
            .iter()
            .find(|later| later.id == entry.reversal_id());
        self.announce(record, [entry].into_iter().chain(reversal));
        if record.lease.is_some() {
            self.nudge(record.player).await;
        }
    }

    pub async fn entry_named(&self, player: PlayerId, name: &OnceName) -> Result<Option<Entry>> {
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            let entry = visit.find(&record.ledger, name).await?;
            if entry.is_some() || visit.settle(&mut record).await? {
                return Ok(entry);
            }
        }
    }

    /// Tells the error hook. A hook that panics must not change an answer.
    pub fn reported<T>(&self, player: PlayerId, result: Result<T>) -> Result<T> {
        if let (Err(error), Some(hook)) = (&result, &self.on_error) {
            drop(catch_unwind(AssertUnwindSafe(|| hook(player, error))));
        }
        result
    }
}
