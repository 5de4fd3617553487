//! Gifts. A receipt names no recipient, so the intent is stored before the prompt and bound to the PurchaseId in the
//! buyer's write. The recipient is then granted under a name derived from the link between the two.

use crate::{
    By, Data, Entry, Game, Gift, Id, Intent, OnceName, Op, Outcome, PlayerId, Reason, Record,
    Result, Terms,
    driver::Visit,
    format::codec::{seal, unseal},
    game::Core,
    limits,
    work::refund::half_done,
};

pub(crate) fn received_name(link: Id) -> OnceName {
    OnceName::derived("gift", link)
}

impl<D: Data> Game<D> {
    /// Says who the buyer's next purchase of a gift product is for. `gift` is that product's op, with what it
    /// [`gives`](Op::gives) unless the catalogue says so. `link` is a fresh random id; repeating the call is safe.
    pub async fn intend_gift(
        &self,
        buyer: PlayerId,
        recipient: PlayerId,
        link: Id,
        gift: Op,
    ) -> Result<()> {
        self.core.reported(
            buyer,
            self.core.intend_gift(buyer, recipient, link, gift).await,
        )
    }

    /// Withdraws an intent whose prompt was dismissed. It does nothing to one that a receipt has claimed.
    pub async fn cancel_gift(&self, buyer: PlayerId, link: Id) -> Result<()> {
        let cancel = async {
            let mut visit = self.core.visit(buyer).await?;
            loop {
                let mut record = visit.read().await?;
                let was = record
                    .intents
                    .extract_if(.., |intent| intent.link == link)
                    .last();
                if visit
                    .store_intent(
                        &mut record,
                        Intent {
                            link,
                            product: None,
                        },
                    )
                    .await?
                {
                    return visit.drop_intent(was).await;
                }
            }
        };
        self.core.reported(buyer, cancel.await)
    }

    /// Why a gift that was bought is not in its recipient's ledger. `None` once it is, and for any other entry.
    pub async fn gift_holdup(&self, buyer: PlayerId, bought: &Entry) -> Result<Option<String>> {
        let Some((recipient, gift)) = self.core.far_end(buyer, bought).await? else {
            return Ok(None);
        };
        match self.core.preview(recipient, &gift).await {
            Ok(Outcome::Replayed) => Ok(None),
            Ok(Outcome::Applied) => Ok(Some(
                "the recipient gets it when Roblox repeats the receipt".into(),
            )),
            Err(error) if error.reason == Reason::Unavailable => Err(error),
            Err(error) => Ok(Some(format!("the recipient cannot take it: {error}"))),
        }
    }

    /// The player at the other end of a gift, unless one of the two has been erased.
    pub async fn gift_partner(&self, player: PlayerId, gift: Gift) -> Result<Option<PlayerId>> {
        self.core.look(player).linked(gift.link()).await
    }
}

impl Core {
    fn links(&self, player: PlayerId) -> String {
        format!("gifts:{}", self.key(player))
    }

    async fn intend_gift(
        &self,
        buyer: PlayerId,
        recipient: PlayerId,
        link: Id,
        gift: Op,
    ) -> Result<()> {
        let draft = self.draft(gift)?;
        let (Some(product), Some(received)) = (draft.product().cloned(), received(&draft, link))
        else {
            return Err(Reason::UnknownProduct
                .because("that product is not a gift: nothing says what it gives"));
        };
        // Nobody should pay for what the recipient cannot take.
        let is_used = self.preview(recipient, &received).await? == Outcome::Replayed;

        let mut visit = self.visit(buyer).await?;
        match visit.linked(link).await? {
            Some(other) if other == recipient && is_used => return Ok(()),
            None if !is_used => visit.link(link, recipient).await?,
            Some(other) if other == recipient => {}
            _ => {
                return Err(Reason::Mismatch.because("that gift id has been used for another gift"));
            }
        }
        loop {
            let mut record = visit.read().await?;
            let claimed = record
                .ledger
                .recent
                .iter()
                .any(|entry| entry.gift == Some(Gift::Sent(link)));
            if claimed || record.intents.iter().any(|intent| intent.link == link) {
                return Ok(());
            }
            if visit
                .store_intent(
                    &mut record,
                    Intent {
                        link,
                        product: Some(product.clone()),
                    },
                )
                .await?
            {
                return Ok(());
            }
        }
    }

    /// Grants a bought gift to its recipient. It runs on every replay too, since the first call may have died here.
    pub async fn forward_gift(&self, buyer: PlayerId, bought: &Entry, draft: &Entry) -> Result<()> {
        let forward = async {
            let Some((recipient, gift)) = self.far_end(buyer, bought).await? else {
                return Ok(());
            };
            let is_refunded = self
                .entry_named(buyer, &bought.name.refund())
                .await?
                .is_some();
            if is_refunded {
                self.store_refund(recipient, &gift.name, &By::default())
                    .await?;
            }
            match self
                .store_op(
                    recipient,
                    &Entry {
                        id: self.new_id(),
                        at: draft.at,
                        ..gift
                    },
                )
                .await
            {
                // Nothing is owed any more, so the receipt need not wait for the recipient to have room.
                Err(error) if is_refunded && error.reason == Reason::Refused => Ok(()),
                stored => stored.map(drop),
            }
        };
        forward.await.map_err(half_done)
    }

    /// The recipient of a gift that was bought, and the entry that is due to them.
    async fn far_end(&self, buyer: PlayerId, bought: &Entry) -> Result<Option<(PlayerId, Entry)>> {
        let Some(Gift::Sent(link)) = bought.gift else {
            return Ok(None);
        };
        Ok(self
            .look(buyer)
            .linked(link)
            .await?
            .zip(received(bought, link)))
    }
}

/// The recipient's entry for a buyer's.
fn received(bought: &Entry, link: Id) -> Option<Entry> {
    let terms = Terms::Product {
        id: bought.gives.clone()?,
        args: None,
    };
    let entry = Entry::new(bought.id, received_name(link), terms, bought.at);
    Some(Entry {
        key: bought.key.clone(),
        in_game: bought.in_game,
        gift: Some(Gift::Received(link)),
        ..entry
    })
}

impl Visit<'_> {
    /// False if the record has moved.
    async fn store_intent(&mut self, record: &mut Record, intent: Intent) -> Result<bool> {
        // Open and withdrawn intents are counted apart, so that dismissed prompts never crowd out a paid gift.
        let alike = |other: &Intent| other.product.is_some() == intent.product.is_some();
        let is_full = record.intents.iter().filter(|other| alike(other)).count() >= limits::INTENTS;
        let crowded_out = record
            .intents
            .iter()
            .position(alike)
            .filter(|_| is_full)
            .map(|at| record.intents.remove(at));
        record.intents.push(intent);
        if self.write(record).await? {
            self.drop_intent(crowded_out).await.map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// Only an intent that was still open is known to have no entry that needs its link.
    async fn drop_intent(&mut self, intent: Option<Intent>) -> Result<()> {
        if let Some(Intent {
            link,
            product: Some(_),
        }) = intent
        {
            self.unlink(link).await
        } else {
            Ok(())
        }
    }

    /// Claims the newest intent for a gift's receipt: an older one is likelier to be left from a dismissed prompt.
    pub async fn bind_gift(&mut self, record: &mut Record, draft: &Entry) -> Result<Option<Entry>> {
        let prompted = draft.receipt.as_ref().is_some_and(|receipt| {
            receipt
                .channel
                .as_deref()
                .is_none_or(|it| it == "InExperience")
        });
        let intent = record
            .intents
            .iter()
            .rposition(|intent| intent.product.as_ref() == draft.product());
        let Some(index) = intent.filter(|_| prompted && draft.gives.is_some()) else {
            return Ok(None);
        };
        let link = record.intents.remove(index).link;
        Ok(self.linked(link).await?.map(|_| Entry {
            gift: Some(Gift::Sent(link)),
            ..draft.clone()
        }))
    }

    pub async fn linked(&mut self, link: Id) -> Result<Option<PlayerId>> {
        Ok(self
            .links(link, 1)
            .await?
            .pop()
            .filter(|(found, _)| *found == link)
            .map(|(_, other)| other))
    }

    /// This player's links from one on, each with the other player.
    pub async fn links(&mut self, from: Id, limit: usize) -> Result<Vec<(Id, PlayerId)>> {
        let (core, shelf, from) = (self.core, self.core.links(self.player), from.to_string());
        let read = |(link, bytes): &(String, Vec<u8>)| {
            Ok((
                link.parse()?,
                unseal(bytes).map_err(|why| Reason::Unavailable.because(why))?,
            ))
        };
        self.call(|| core.store.browse(&shelf, &from, limit))
            .await?
            .iter()
            .map(read)
            .collect()
    }

    pub async fn link(&mut self, link: Id, other: PlayerId) -> Result<()> {
        self.shelve_link(other, link, Some(self.player)).await?;
        self.shelve_link(self.player, link, Some(other)).await
    }

    /// Removes the far end first, so that a second try can still find it.
    pub async fn unlink(&mut self, link: Id) -> Result<()> {
        if let Some(other) = self.linked(link).await? {
            self.shelve_link(other, link, None).await?;
        }
        self.shelve_link(self.player, link, None).await
    }

    async fn shelve_link(
        &mut self,
        owner: PlayerId,
        link: Id,
        other: Option<PlayerId>,
    ) -> Result<()> {
        let (core, shelf, id) = (self.core, self.core.links(owner), link.to_string());
        self.call(|| core.store.shelve(&shelf, &id, other.as_ref().map(seal)))
            .await
    }
}
