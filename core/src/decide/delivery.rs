//! The ledger as a numbered feed, for a game that keeps its own data and a cursor in it.

use super::{Decided, Facts, Plan, Stop, grant, refund::Refunds};
use crate::{
    Ask, By, Cursor, Entry, Feed, Granted, Id, Kind, Mark, OnceName, Op, Reason, RefundPolicy,
    Report, Seq, Start, model::mark::owes, rules::Rules,
};

/// Entries in one feed. A poll carries many players' feeds, and the reply must stay small.
const FEED: usize = 25;
/// A feed ends with the entry that passes this.
const FEED_BYTES: usize = 128 << 10;
/// The owed entries that a new profile starts with cannot be paged.
const OWED_BYTES: usize = 2 << 20;

/// Takes a server's report and answers with what its profile lacks; `None` if this ledger never
/// issued the profile's cursor. It stores something only when the mark moves.
pub(crate) fn feed(facts: &Facts, ask: &Ask) -> Decided<Option<Feed>> {
    let before = facts.ledger().delivered();
    let mut feed = Feed {
        delivered: reported(facts, ask)?,
        ..Feed::default()
    };
    let after = match ask.cursor {
        None => {
            let start = start(facts, &feed.delivered, ask.profile.as_deref())?;
            Some(feed.start.insert(start).cursor)
        }
        Some(cursor) if was_issued(facts, &cursor)? => Some(cursor),
        Some(cursor) => {
            feed.repair = replacement(facts, cursor, &mut feed.delivered)?;
            feed.repair
        }
    };
    if let Some(after) = after {
        let ledger = facts.ledger();
        let entries = page(facts, after.seq)?;
        feed.more = entries
            .last()
            .is_some_and(|last| last.seq < ledger.length());
        feed.entries = entries
            .into_iter()
            .map(|entry| (entry.clone(), ledger.cursor_at(entry)))
            .collect();
    }
    if feed.delivered == *before {
        return Ok(Plan::Answer(after.and(Some(feed))));
    }
    let mut record = facts.record().clone();
    record.set_delivered(feed.delivered.clone());
    Ok(Plan::Commit(record, after.and(Some(feed))))
}

fn page(facts: &Facts, after: Seq) -> Result<Vec<&Entry>, Stop> {
    let mut entries = facts.entries(after.until(facts.ledger().length()).take(FEED + 1))?;
    let mut count = 0;
    let mut bytes = 0;
    entries.retain(|entry| {
        let has_room = count < FEED && bytes < FEED_BYTES;
        // A game must see a purchase together with the refund that cancels it.
        let cancels_last = entry.ends() == Some(Seq(after.0 + count as u64));
        let is_kept = entry.seq.0 == after.0 + count as u64 + 1 && (has_room || cancels_last);
        count += usize::from(is_kept);
        bytes += entry.size();
        is_kept
    });
    Ok(entries)
}

/// The delivered mark, with the server's report taken in.
fn reported(facts: &Facts, ask: &Ask) -> Result<Mark, Stop> {
    let before = facts.ledger().delivered();
    if let Some(report) = &ask.saved
        && let merged = before.merged(report, ask.profile.as_deref())
        && merged != *before
        && was_issued(facts, &report.cursor)?
    {
        return without_cancelled(facts, merged, report);
    }
    Ok(before.clone())
}

/// A refund cancels an entry that the game is owed, even where the game still lists both.
fn without_cancelled(facts: &Facts, mut mark: Mark, report: &Report) -> Result<Mark, Stop> {
    let before = &facts.ledger().delivered().owed;
    let newly_owed = mark
        .owed
        .iter()
        .map(|owed| owed.seq)
        .filter(|seq| !owes(before, *seq));
    for entry in facts.entries(newly_owed)? {
        if let Some(target) = entry
            .reverses()
            .filter(|target| owes(&report.owed, target.seq))
        {
            mark.owed
                .retain(|owed| ![entry.seq, target.seq].contains(&owed.seq));
        }
    }
    Ok(mark)
}

/// Where a cursor that this ledger never issued goes on from. One that is new is noted in the mark.
fn replacement(facts: &Facts, cursor: Cursor, mark: &mut Mark) -> Result<Option<Cursor>, Stop> {
    if let Some(ledger) = cursor.ledger
        && facts.was_erased(ledger)?
    {
        // Every entry since an erasure is new to the profile.
        return Ok(Some(Cursor::default()));
    }
    if mark.foreign != Some(cursor) {
        mark.foreign = Some(cursor);
        mark.repair = None;
    }
    Ok(mark.repair)
}

fn was_issued(facts: &Facts, cursor: &Cursor) -> Result<bool, Stop> {
    if cursor.seq == Seq(0) {
        return Ok(true);
    }
    if cursor.ledger != Some(facts.ledger().id()) {
        return Ok(false);
    }
    let entry = facts.entry(cursor.seq)?;
    Ok(entry.is_some_and(|entry| Some(entry.id) == cursor.id))
}

/// A wipe must not replay a history, so a new profile starts at the delivered mark.
fn start(facts: &Facts, mark: &Mark, profile: Option<&str>) -> Result<Start, Stop> {
    let was_rolled_back = profile.is_some() && profile == mark.profile.as_deref();
    if was_rolled_back {
        return Ok(Start::default());
    }
    let owed = facts.owed_entries(&mark.owed)?;
    if owed.iter().map(|entry| entry.size()).sum::<usize>() > OWED_BYTES {
        return Err(refused(format!(
            "this player is owed over {OWED_BYTES} bytes of entries: support must dismiss some"
        )));
    }
    Ok(Start {
        cursor: cursor_at(facts, mark.seq)?,
        owed: owed.into_iter().cloned().collect(),
    })
}

fn cursor_at(facts: &Facts, seq: Seq) -> Result<Cursor, Stop> {
    let cursor = facts
        .entry(seq)?
        .map(|entry| facts.ledger().cursor_at(entry));
    Ok(cursor.unwrap_or_default())
}

/// Offers entry `seq` again, in a new entry with this name and id.
pub(crate) fn redeliver(
    rules: &Rules,
    facts: &Facts,
    seq: Seq,
    name: &OnceName,
    by: &By,
    id: Id,
) -> Decided<Granted> {
    let Some(original) = facts.entry(seq)?.filter(|entry| entry.grants().is_some()) else {
        return Err(refused(format!(
            "there is no entry {seq} that grants a product"
        )));
    };
    let refunds = Refunds::read(facts, facts.record(), &original.name)?;
    if facts.find(name)?.is_none() && refunds.standing().is_some() {
        return Err(refused(format!("entry {seq} has been refunded")));
    }
    let op = Op::new(Kind::Redelivery(original.as_target(RefundPolicy::Record)));
    let op = op
        .named(name.clone())
        .in_game(original.in_game)
        .by(by.clone());
    let request = op.into_request(id, facts.now())?;
    grant::grant(rules, facts, &request)
}

/// Says where a foreign cursor goes on from: after `after`, or by default after the last entry that
/// is no newer than the cursor's own.
pub(crate) fn repair(facts: &Facts, after: Option<Seq>) -> Decided<Seq> {
    let ledger = facts.ledger();
    let Some(foreign) = ledger.delivered().foreign else {
        return Err(refused(
            "no foreign cursor has been seen for this player".into(),
        ));
    };
    let seq = match after {
        Some(seq) if seq > ledger.length() => {
            return Err(refused(format!("the ledger ends at {}", ledger.length())));
        }
        Some(seq) => seq,
        None => last_no_newer_than(facts, foreign.at)?,
    };
    let mut record = facts.record().clone();
    record.set_delivered(Mark {
        repair: Some(cursor_at(facts, seq)?),
        ..ledger.delivered().clone()
    });
    Ok(Plan::Commit(record, seq))
}

fn last_no_newer_than(facts: &Facts, at: u64) -> Result<Seq, Stop> {
    let mut low = 0;
    let mut high = facts.ledger().length().0;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if facts
            .entry(Seq(middle))?
            .is_some_and(|entry| entry.at <= at)
        {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    Ok(Seq(low))
}

fn refused(why: String) -> Stop {
    Reason::Refused.because(why).into()
}
