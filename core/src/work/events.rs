//! One event per stored entry.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Data, Entry, Error, Game, Gift, Id, Outbox, PlayerId, Reason, Record, Result, Seq, Terms,
    game::Core,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The same however often the event is sent.
    pub id: String,
    pub game: String,
    pub player: PlayerId,
    pub entry: Entry,
}

impl Entry {
    /// The type of the entry's event.
    pub fn kind(&self) -> &str {
        match &self.terms {
            Terms::Fact(kind) => kind,
            Terms::Refund(_) if self.target.is_none() => "Commerce.RefundAwaitsGrant",
            Terms::Refund(_) => "Commerce.Refunded",
            Terms::Redelivery(_) => "Delivery.Repeated",
            Terms::Imported => "Ledger.Imported",
            _ if matches!(self.gift, Some(Gift::Received(_))) => "Commerce.GiftReceived",
            _ if self.name.purchase_id().is_some() => "Commerce.PurchaseGranted",
            _ => "Ledger.OpApplied",
        }
    }
}

/// Says which entries a write added. It holds none of their content, so an erasure reaches events not yet sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice(PlayerId, Id, Seq, Seq);

impl Notice {
    pub(crate) fn of(record: &Record, after: Seq) -> Self {
        Self(record.player, record.ledger.id, after, record.ledger.length)
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Notice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|error| {
            Reason::Unavailable.because(format!("a notice cannot be read: {error}"))
        })
    }
}

impl<D: Data> Game<D> {
    /// The events of a notice from an outbox or a change stream; none if its ledger has been erased.
    pub async fn events(&self, Notice(player, id, after, through): &Notice) -> Result<Vec<Event>> {
        let mut visit = self.core.look(*player);
        let record = visit.read_even_if_importing().await?;
        if record.ledger.id != *id {
            return Ok(Vec::new());
        }
        let entries = visit
            .entries(
                &record.ledger,
                *after,
                through.0.saturating_sub(after.0) as usize,
            )
            .await?;
        Ok(entries
            .into_iter()
            .map(|entry| self.core.event(&record, entry))
            .collect())
    }

    /// The next events in the outbox after a position, and the position that they reach. Start from zero.
    pub async fn pending_events(&self, after: u64) -> Result<(Vec<Event>, u64)> {
        let notices = self
            .outbox()?
            .pending(&self.core.prefix(), after, 50)
            .await?;
        let mut events = Vec::new();
        for (_, notice) in &notices {
            events.extend(self.events(&notice.parse()?).await?);
        }
        Ok((
            events,
            notices.last().map_or(after, |(position, _)| *position),
        ))
    }

    /// Clears the outbox up to a position, once its events have been handled.
    pub async fn events_sent(&self, through: u64) -> Result<()> {
        Ok(self.outbox()?.clear(&self.core.prefix(), through).await?)
    }

    fn outbox(&self) -> Result<&dyn Outbox> {
        self.core.store.outbox().ok_or_else(|| {
            Reason::Invalid.because("this store has no outbox: read its change stream")
        })
    }
}

impl Core {
    fn event(&self, record: &Record, entry: Entry) -> Event {
        Event {
            id: format!("{}-{}", record.ledger.id, entry.id),
            game: self.name.clone(),
            player: record.player,
            entry,
        }
    }

    pub fn announce<'a>(&self, record: &Record, entries: impl IntoIterator<Item = &'a Entry>) {
        let Some(hook) = &self.on_granted else { return };
        for entry in entries {
            let (hook, event) = (hook.clone(), self.event(record, entry.clone()));
            self.runtime.spawn(Box::pin(async move { hook(&event) }));
        }
    }
}
