//! The ledger as a numbered feed, for a game that keeps its own data and a cursor in it.

use serde::Deserialize;

use crate::{
    By, Cursor, Data, Entry, Game, Granted, Ledger, Mark, OnceName, Op, Owed, PlayerId, Reason,
    RefundPolicy, Result, Seq, Terms,
    driver::Visit,
    game::Core,
    limits,
    model::record::{owes, tidy},
};

/// Entries in one feed. A poll carries many players' feeds, and the reply must stay small.
const FEED: usize = 25;

/// What a game server asks about one player.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Ask {
    /// A random id that the profile got when it was first loaded.
    pub profile: Option<String>,
    /// The cursor in the live data; none if the profile has none yet.
    pub cursor: Option<Cursor>,
    /// The cursor in the last saved copy of the data.
    pub saved: Option<Report>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    pub cursor: Cursor,
    #[serde(default)]
    pub owed: Vec<Owed>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feed {
    /// For a profile that had no cursor.
    pub start: Option<Start>,
    /// Replaces a cursor that this ledger never issued.
    pub repair: Option<Cursor>,
    /// The entries after the cursor, each with the cursor that it leads to.
    pub entries: Vec<(Entry, Cursor)>,
    pub more: bool,
    /// What some saved copy of the data has held before.
    pub delivered: Mark,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub cursor: Cursor,
    /// Entries before the cursor that no copy of the data has had.
    pub owed: Vec<Entry>,
}

impl Mark {
    pub fn covers(&self, seq: Seq) -> bool {
        seq <= self.seq && !owes(&self.owed, seq)
    }

    /// The game shows a cursor that this ledger never issued, and support has not said where it should go on.
    pub fn needs_repair(&self) -> bool {
        self.foreign.is_some() && self.repair.is_none()
    }

    /// What was once delivered stays delivered, so reports may come in any order, and from a rolled-back profile.
    fn merged(&self, report: &Report, profile: Option<&str>) -> Self {
        let reached = report.cursor.seq;
        let still_owed = report
            .owed
            .iter()
            .filter(|owed| owed.seq <= reached && !self.covers(owed.seq));
        let not_reached = self.owed.iter().filter(|owed| owed.seq > reached);
        let first = self.seq == Seq(0) && reached > Seq(0);
        Self {
            seq: self.seq.max(reached),
            owed: tidy(still_owed.chain(not_reached).cloned().collect()),
            profile: if first {
                profile.map(limits::clip)
            } else {
                self.profile.clone()
            },
            ..self.clone()
        }
    }
}

impl<D: Data> Game<D> {
    /// Takes a server's report and answers with what its profile lacks. It writes only when the mark moves.
    pub async fn feed(&self, player: PlayerId, ask: &Ask) -> Result<Feed> {
        self.core
            .reported(player, self.core.feed(player, ask).await)
    }

    /// Offers an entry again to a profile that skipped it after a wipe. A profile that has it passes it over.
    pub async fn redeliver(
        &self,
        player: PlayerId,
        seq: Seq,
        once: &str,
        by: By,
    ) -> Result<Granted> {
        let core = &self.core;
        let redeliver = async {
            let name = OnceName::derived("redelivery", OnceName::new(once)?);
            let mut visit = core.look(player);
            let ledger = visit.read().await?.ledger;
            let original = visit
                .entry(&ledger, seq)
                .await?
                .filter(|entry| entry.grants().is_some());
            let original = original.ok_or_else(|| {
                Reason::Refused.because(format!("there is no entry {seq} that grants a product"))
            })?;
            if visit.find(&ledger, &name).await?.is_none()
                && visit
                    .find(&ledger, &original.name.refund())
                    .await?
                    .is_some()
            {
                return Err(Reason::Refused.because(format!("entry {seq} has been refunded")));
            }
            let draft = core.draft(
                Op::new(Terms::Redelivery(seq))
                    .named(name)
                    .in_game(original.in_game)
                    .by(by),
            )?;
            core.store_op(
                player,
                &Entry {
                    target: Some(original.as_target(RefundPolicy::Record)),
                    ..draft
                },
            )
            .await
        };
        core.reported(player, redeliver.await)
    }

    /// Lets a foreign cursor go on, after the ledger was restored from a backup. Delivery resumes after `after`,
    /// or by default after the last entry that is no newer than the cursor's own.
    pub async fn repair_cursor(&self, player: PlayerId, after: Option<Seq>) -> Result<Seq> {
        let repair = async {
            let mut visit = self.core.visit(player).await?;
            loop {
                let mut record = visit.read().await?;
                let ledger = &mut record.ledger;
                let foreign = ledger.delivered.foreign.ok_or_else(|| {
                    Reason::Refused.because("no foreign cursor has been seen for this player")
                })?;
                let seq = match after {
                    Some(seq) if seq > ledger.length => {
                        return Err(Reason::Refused
                            .because(format!("the ledger ends at {}", ledger.length)));
                    }
                    Some(seq) => seq,
                    None => visit.last_no_newer_than(ledger, foreign.at).await?,
                };
                ledger.delivered.repair =
                    Some(ledger.cursor_at(visit.entry(ledger, seq).await?.as_ref()));
                if visit.write(&mut record).await? {
                    return Ok(seq);
                }
            }
        };
        self.core.reported(player, repair.await)
    }
}

impl Core {
    async fn feed(&self, player: PlayerId, ask: &Ask) -> Result<Feed> {
        if ask
            .saved
            .as_ref()
            .is_some_and(|report| report.owed.len() > limits::OWED)
        {
            return Err(Reason::Invalid.because(format!(
                "a report may list at most {} owed entries",
                limits::OWED
            )));
        }
        let mut visit = self.visit(player).await?;
        loop {
            let mut record = visit.read().await?;
            let before = record.ledger.delivered.clone();
            if let Some(report) = &ask.saved
                && let merged = before.merged(report, ask.profile.as_deref())
                && merged != before
                && visit.issued(&record.ledger, &report.cursor).await?
            {
                record.ledger.delivered = merged;
            }
            let (mut feed, mut after) = (Feed::default(), None);
            match ask.cursor {
                None => {
                    feed.start = Some(visit.start(&record.ledger, ask.profile.as_deref()).await?)
                }
                Some(cursor) if visit.issued(&record.ledger, &cursor).await? => {
                    after = Some(cursor)
                }
                // Every entry since an erasure is new to the profile.
                Some(Cursor {
                    ledger: Some(id), ..
                }) if record.erased.contains(&id) => feed.repair = Some(Cursor::default()),
                Some(cursor) if before.foreign == Some(cursor) => feed.repair = before.repair,
                Some(cursor) => {
                    record.ledger.delivered = Mark {
                        foreign: Some(cursor),
                        repair: None,
                        ..record.ledger.delivered
                    }
                }
            }
            if record.ledger.delivered != before && !visit.write(&mut record).await? {
                continue;
            }
            let ledger = record.ledger;
            let Some(after) = after
                .or(feed.repair)
                .or(feed.start.as_ref().map(|start| start.cursor))
            else {
                return Err(Reason::ForeignCursor.because(format!(
                    "this ledger never issued the cursor of player {player}; if it was restored from a backup, run \
                     `grantonce redeliver --game {} {player} --repair`",
                    self.name
                )));
            };
            let entries = visit.entries(&ledger, after.seq, FEED).await?;
            feed.more = entries.last().is_some_and(|last| last.seq < ledger.length);
            feed.entries = entries
                .into_iter()
                .map(|entry| (entry.clone(), ledger.cursor_at(Some(&entry))))
                .collect();
            feed.delivered = ledger.delivered;
            drop(visit);
            if feed.start.is_some() && after.seq > Seq(0) {
                self.note_skipped(player, after.seq).await?;
            }
            return Ok(feed);
        }
    }

    async fn note_skipped(&self, player: PlayerId, through: Seq) -> Result<()> {
        let note = Some(format!(
            "A profile with no cursor started after entry {through}."
        ));
        let fact = Op::new(Terms::Fact("Delivery.Skipped".into()))
            .named(OnceName::derived("skipped", through));
        self.store_op(player, &self.draft(fact.by(By { key: None, note }))?)
            .await
            .map(drop)
    }
}

impl Visit<'_> {
    async fn issued(&mut self, ledger: &Ledger, cursor: &Cursor) -> Result<bool> {
        if cursor.seq == Seq(0) {
            return Ok(true);
        }
        Ok(cursor.ledger == Some(ledger.id)
            && self
                .entry(ledger, cursor.seq)
                .await?
                .is_some_and(|entry| Some(entry.id) == cursor.id))
    }

    /// A wipe must not replay a history, so a new profile starts at the delivered mark.
    async fn start(&mut self, ledger: &Ledger, profile: Option<&str>) -> Result<Start> {
        let (mark, mut start) = (
            &ledger.delivered,
            Start {
                cursor: Cursor::default(),
                owed: Vec::new(),
            },
        );
        if profile.is_none() || profile != mark.profile.as_deref() {
            start.cursor = ledger.cursor_at(self.entry(ledger, mark.seq).await?.as_ref());
            start.owed = self.owed_entries(ledger, &mark.owed).await?;
        }
        Ok(start)
    }

    async fn last_no_newer_than(&mut self, ledger: &Ledger, at: u64) -> Result<Seq> {
        let (mut low, mut high) = (0, ledger.length.0);
        while low < high {
            let middle = (low + high).div_ceil(2);
            if self
                .entry(ledger, Seq(middle))
                .await?
                .is_some_and(|entry| entry.at <= at)
            {
                low = middle
            } else {
                high = middle - 1
            }
        }
        Ok(Seq(low))
    }
}
