//! A refund is an entry that reverses one named entry, once.

use crate::{
    By, Data, Entry, Game, Gift, Granted, OnceName, Op, Outcome, PlayerId, Reason, Record, Result,
    Terms, decide, game::Core, work::gift::received_name,
};

impl<D: Data> Game<D> {
    /// Reverses the entry of a name. If the name has not been granted yet, it is reversed when it is.
    /// A gift is taken back from its recipient.
    pub async fn refund(&self, player: impl Into<PlayerId>, name: &str, by: By) -> Result<Granted> {
        let (core, player) = (&self.core, player.into());
        let refund = async {
            let (granted, target) = core
                .store_refund(player, &OnceName::new(name)?, &by)
                .await?;
            if let Some(Gift::Sent(link)) = target.and_then(|target| target.gift)
                && let Some(recipient) = core.look(player).linked(link).await.map_err(half_done)?
            {
                core.store_refund(recipient, &received_name(link), &by)
                    .await
                    .map_err(half_done)?;
            }
            Ok(granted)
        };
        core.reported(player, refund.await)
    }

    pub async fn is_refunded(&self, record: &Record, entry: &Entry) -> Result<bool> {
        self.core
            .look(record.player)
            .find(&record.ledger, &entry.name.refund())
            .await
            .map(|refund| refund.is_some())
    }
}

/// One of a gift's two writes is stored, so a passing failure of the other must not read as "nothing happened".
pub(crate) fn half_done(error: crate::Error) -> crate::Error {
    if error.reason == Reason::Unavailable {
        Reason::Unresolved.because(error.message)
    } else {
        error
    }
}

impl Core {
    /// Also returns the entry of the refunded name.
    pub async fn store_refund(
        &self,
        player: PlayerId,
        name: &OnceName,
        by: &By,
    ) -> Result<(Granted, Option<Entry>)> {
        let draft = self.draft(
            Op::new(Terms::Refund(name.clone()))
                .named(name.refund())
                .by(by.clone()),
        )?;
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            let known = visit.find(&record.ledger, &draft.name).await?;
            let target = visit.find(&record.ledger, name).await?;
            if let (None, None, Ok(receipt)) = (&known, &target, OnceName::receipt(name.as_key()))
                && visit.find(&record.ledger, &receipt).await?.is_some()
            {
                return Err(Reason::Refused.because(format!(
                    "nothing is named {name}; the purchase with that id is {receipt}"
                )));
            }
            let entry = match known {
                Some(entry) if entry.id == draft.id => entry,
                Some(entry) => {
                    return Ok((
                        Granted {
                            outcome: Outcome::Replayed,
                            entry,
                        },
                        target,
                    ));
                }
                None => {
                    match decide::refund(&self.rules, &mut record, name, target.as_ref(), &draft) {
                        Ok(entry) if visit.write(&mut record).await? => entry,
                        Err(error) if visit.settle(&mut record).await? => return Err(error),
                        _ => continue,
                    }
                }
            };
            drop(visit);
            self.stored(&record, &entry).await;
            return Ok((
                Granted {
                    outcome: Outcome::Applied,
                    entry,
                },
                target,
            ));
        }
    }
}
