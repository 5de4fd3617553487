//! Delivery into a game's own data: what a game server asks, and the feed that it gets.

use serde::Deserialize;

use crate::{
    By, Cursor, Entry, Granted, Kind, Mark, OnceName, Op, PlayerId, Reason, Report, Result, Seq,
    decide::{self, Facts},
    game::Context,
    limits,
};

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Start {
    pub cursor: Cursor,
    /// Entries before the cursor that no copy of the data has had.
    pub owed: Vec<Entry>,
}

pub(crate) async fn feed(context: &Context, player: PlayerId, ask: &Ask) -> Result<Feed> {
    let owed = ask.saved.as_ref().map_or(0, |report| report.owed.len());
    if owed > limits::OWED {
        let why = format!("a report may list at most {} owed entries", limits::OWED);
        return Err(Reason::Invalid.because(why));
    }
    let driver = context.driver();
    let Some(feed) = driver
        .transact(player, |facts| decide::delivery::feed(facts, ask))
        .await?
    else {
        return Err(Reason::ForeignCursor.because(format!(
            "this ledger never issued the cursor of player {player}; if it was restored from a \
             backup, run `grantonce redeliver --game {} {player} --repair`",
            driver.game()
        )));
    };
    if let Some(start) = &feed.start
        && start.cursor.seq > Seq(0)
    {
        note_skipped(context, player, start.cursor.seq).await?;
    }
    Ok(feed)
}

async fn note_skipped(context: &Context, player: PlayerId, through: Seq) -> Result<Granted> {
    let by = By {
        key: None,
        note: Some(format!(
            "A profile with no cursor started after entry {through}."
        )),
    };
    let name = OnceName::derived("skipped", through);
    let fact = Op::new(Kind::Fact("Delivery.Skipped".into()));
    context
        .grant(player, &context.request(fact.named(name).by(by))?)
        .await
}

pub(crate) async fn redeliver(
    context: &Context,
    player: PlayerId,
    seq: Seq,
    once: &str,
    by: By,
) -> Result<Granted> {
    let name = OnceName::derived("redelivery", OnceName::new(once)?);
    let id = context.driver().new_id();
    let redeliver =
        |facts: &Facts| decide::delivery::redeliver(context.rules(), facts, seq, &name, &by, id);
    context.transact(player, redeliver).await
}
