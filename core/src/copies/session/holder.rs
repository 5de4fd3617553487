//! What a holder does: open, beat and save. Rust sessions and remote holders share it.

use std::time::Duration;

use crate::{
    AfterSave, PlayerId, Put, Reason, Result, Version, Versioned,
    copies::catch_up::{Snapshot, WorkingCopy},
    decide::lease::{self, Applicant, Opened, Saved, Watch},
    game::Context,
    model::ids::check_text,
};

/// A crashed holder's player may not come back for weeks.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(30 * 86_400);
/// Longer than a beat can be in flight.
const CLOSED_LIFE: Duration = Duration::from_secs(60);

pub(super) enum Beat {
    Enough,
    /// A save is due, the snapshot was not kept, or there is news in the record.
    MustSave,
}

/// One attempt. While the holder lives, it is asked to let go and the answer is `in_use`.
pub(super) async fn open(
    context: &Context,
    player: PlayerId,
    holder: &str,
    watch: &mut Watch,
) -> Result<Saved> {
    check_text("a holder's name", holder)?;
    let driver = context.driver();
    let applicant = Applicant {
        id: driver.new_id(),
        holder,
        timings: context.timings(),
    };
    let opened = driver.transact(player, |facts| {
        lease::open(context.rules(), facts, &applicant, watch)
    });
    match opened.await? {
        Opened::Taken(saved) => Ok(*saved),
        Opened::HeldBy(holder) => {
            driver.beats(player).nudge().await;
            let why = format!("{holder} holds this player, and has been asked to let go");
            Err(Reason::InUse.because(why))
        }
    }
}

pub(super) async fn beat(context: &Context, player: PlayerId, copy: WorkingCopy) -> Beat {
    let Some(beats) = context.driver().beats(player).if_stored() else {
        return Beat::MustSave;
    };
    let at = context.driver().now();
    let autosave = context.timings().autosave.as_millis() as u64;
    let is_save_due = at.abs_diff(copy.position().saved_at) >= autosave;
    let version = copy.position().version();
    let bytes = Snapshot { at, copy }.to_bytes();
    match beats.put(version, &bytes, SNAPSHOT_LIFE).await {
        Some(Put::Kept) if !is_save_due => Beat::Enough,
        _ => Beat::MustSave,
    }
}

pub(super) async fn save(
    context: &Context,
    player: PlayerId,
    copy: &WorkingCopy,
    after: AfterSave,
) -> Result<Saved> {
    let driver = context.driver();
    let saved = driver
        .transact(player, |facts| {
            lease::save(context.rules(), facts, copy, after)
        })
        .await?;
    if after == AfterSave::LetGo {
        // An empty snapshot frees the room, and no beat of this lease can replace it.
        let version = copy.position().version();
        let last = Version {
            count: version.count.max(u32::MAX.into()),
            ..version
        };
        driver.beats(player).put(last, &[], CLOSED_LIFE).await;
    }
    Ok(saved)
}
