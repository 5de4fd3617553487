//! The part of [`Game`] that ends things: refunds, settlements and dismissals.

use super::deferred;
use crate::{
    By, Data, Deferred, Entry, Foreseen, Game, Granted, Kind, OnceName, Op, PlayerId, ProductId,
    Record, RefundPolicy, Result, Seq, Settlement,
    decide::{self, dismissal, refund::Refunds},
    work::refunds,
};

/// Refunds, and what else support does.
impl<D: Data> Game<D> {
    /// Reverses the entry of a name, under its product's policy or else the game's. A gift is taken
    /// back from its recipient. What has not been received, or not been granted yet, is cancelled.
    /// While a session holds the data, the refund waits for the holder's next beat.
    pub async fn refund(&self, player: impl Into<PlayerId>, name: &str, by: By) -> Result<Granted> {
        self.refund_with(player, name, None, by).await
    }

    /// The same, under a policy of its own. One that takes back may follow one that only recorded.
    pub async fn refund_with(
        &self,
        player: impl Into<PlayerId>,
        name: &str,
        policy: Option<RefundPolicy>,
        by: By,
    ) -> Result<Granted> {
        let player = player.into();
        let refunded = async {
            let request = refunds::request(&self.context, OnceName::new(name)?, policy.into(), by)?;
            refunds::refund(&self.context, player, &request).await
        };
        self.context.reported(player, refunded.await)
    }

    /// What that refund would take now, and from whom; or what it took. Nothing is stored.
    pub async fn preview_refund(
        &self,
        player: impl Into<PlayerId>,
        name: &str,
        policy: Option<RefundPolicy>,
    ) -> Result<Foreseen> {
        let request = refunds::request(
            &self.context,
            OnceName::new(name)?,
            policy.into(),
            By::default(),
        )?;
        refunds::foresee(&self.context, player.into(), &request).await
    }

    /// The refund of a name in a record's ledger: the one that waits, or else the last one made.
    pub async fn refund_of(&self, record: &Record, name: &OnceName) -> Result<Option<Entry>> {
        let standing = self.context.driver().query_about(record, |facts| {
            Ok(Refunds::read(facts, record, name)?.standing().cloned())
        });
        standing.await
    }

    /// All the entries about a name's refund, oldest first, with those that were dismissed.
    pub async fn refund_entries(&self, record: &Record, name: &OnceName) -> Result<Vec<Entry>> {
        let entries = self.context.driver().query_about(record, |facts| {
            Ok(Refunds::read(facts, record, name)?.into_entries())
        });
        entries.await
    }

    pub async fn is_refunded(&self, record: &Record, entry: &Entry) -> Result<bool> {
        Ok(self.refund_of(record, &entry.name).await?.is_some())
    }

    /// Up to `limit` of a record's receipts that were not granted, newest first.
    pub async fn deferred(&self, record: &Record, limit: usize) -> Result<Vec<Deferred>> {
        deferred::list(&self.context, record, limit).await
    }

    /// The deferred receipt of a name.
    pub async fn deferred_named(&self, player: PlayerId, name: &str) -> Result<Option<Deferred>> {
        let name = OnceName::new(name)?;
        let trace = self
            .context
            .driver()
            .query(player, |facts| match facts.deferred(&name)? {
                Some(trace) if decide::deferred::is_open(facts, trace)? => Ok(Some(trace.clone())),
                _ => Ok(None),
            });
        trace.await
    }

    /// Grants a deferred receipt, or another product in its place. The entry keeps the receipt's
    /// price, and Roblox's retry is a replay.
    pub async fn settle(
        &self,
        player: PlayerId,
        name: &str,
        settlement: &Settlement,
        by: By,
    ) -> Result<Granted> {
        let context = &self.context;
        let settled = async {
            settlement.gives.iter().try_for_each(ProductId::check)?;
            let request = context.request(Op::blank().once(name).by(by))?;
            context
                .transact(player, |facts| {
                    decide::deferred::settle(context.rules(), facts, settlement, &request)
                })
                .await
        };
        context.reported(player, settled.await)
    }

    /// Withdraws a refund that waits, or gives up an entry that is owed. An owed grant is refunded.
    pub async fn dismiss(&self, player: PlayerId, seq: Seq, by: By) -> Result<Granted> {
        let context = &self.context;
        let dismissed = async {
            let op = Op::new(Kind::Dismissal(seq)).named(OnceName::dismissal(seq));
            let request = context.request(op.by(by))?;
            context
                .transact(player, |facts| {
                    dismissal::dismiss(context.rules(), facts, seq, &request)
                })
                .await
        };
        context.reported(player, dismissed.await)
    }
}
