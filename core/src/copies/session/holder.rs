//! What a holder does: open, beat and save. Rust sessions and remote holders share it.

use std::time::Duration;

use crate::{
    AfterSave, PlayerId, Position, Put, Reason, Result, Version, Versioned,
    copies::catch_up::{Snapshot, WorkingCopy},
    decide::{
        Plan,
        lease::{self, Applicant, Opened, Saved, Watch},
    },
    game::Context,
    model::ids::check_text,
};

/// A crashed holder's player may not come back for weeks.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(30 * 86_400);
/// Longer than a beat can be in flight.
const CLOSED_LIFE: Duration = Duration::from_secs(60);

/// How often a beat reads the record, whatever the snapshot store says.
const LOOK_EVERY: Duration = Duration::from_secs(30);

pub(super) enum Beat {
    /// With the time that the position must note as its last beat.
    Enough { at: u64 },
    /// A save is due, the snapshot was not kept, or there is news in the record.
    MustSave,
}

/// One attempt. While the holder lives, it is asked to let go and the answer is `in_use`.
pub(super) async fn open(
    context: &Context,
    player: PlayerId,
    holder: &str,
    watch: &mut Watch,
    mut may_take: impl FnMut(&Saved) -> Result<()>,
) -> Result<Saved> {
    check_text("a holder's name", holder)?;
    let driver = context.driver();
    let applicant = Applicant {
        id: driver.new_id(),
        holder,
        timings: context.timings(),
    };
    let opened = driver.transact(player, |facts| {
        let plan = lease::open(context.rules(), facts, &applicant, watch)?;
        if let Plan::Commit(_, Opened::Taken(saved)) | Plan::Answer(Opened::Taken(saved)) = &plan {
            may_take(saved)?;
        }
        Ok(plan)
    });
    match opened.await? {
        Opened::Taken(saved) => {
            // An earlier holder that still beats must hear that its lease has ended.
            context.nudge(player, saved.position.revision).await;
            Ok(*saved)
        }
        Opened::HeldBy { holder, revision } => {
            context.nudge(player, revision).await;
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
    let snapshot = Snapshot { at, copy };
    let put = beats
        .put(version, &snapshot.to_bytes(), SNAPSHOT_LIFE)
        .await;
    let position = snapshot.copy.position();
    match put {
        Ok(Put::Kept { news }) if is_save_due || news > Some(position.revision) => Beat::MustSave,
        Ok(Put::Kept { news: Some(_) }) if !is_look_due(context, position, at) => {
            Beat::Enough { at }
        }
        Ok(Put::Kept { .. }) => look(context, player, &snapshot.copy).await,
        Ok(Put::Superseded) => Beat::MustSave,
        Ok(Put::TooLarge) => {
            context.report_fallback("the data is too large for the snapshot store");
            Beat::MustSave
        }
        Err(error) => {
            context.report_fallback(&error.message);
            Beat::MustSave
        }
    }
}

/// A nudge can be lost, so the snapshot store's "no news" is not trusted for long, nor after a
/// silence in which the lease could have been taken.
fn is_look_due(context: &Context, position: &Position, now: u64) -> bool {
    let last = position.beaten_at.max(position.saved_at);
    let period = |at: u64| at.saturating_sub(position.saved_at) / LOOK_EVERY.as_millis() as u64;
    let was_silent = Duration::from_millis(now.abs_diff(last)) >= context.timings().silence;
    was_silent || period(now) != period(last) || !position.owed.is_empty()
}

/// Asks the record itself whether the copy must be saved.
async fn look(context: &Context, player: PlayerId, copy: &WorkingCopy) -> Beat {
    let driver = context.driver();
    let look = driver.query(player, |facts| lease::look(context.rules(), facts, copy));
    let Ok(look) = look.await else {
        // The snapshot is kept, and the next beat looks again.
        return Beat::Enough {
            at: copy.position().beaten_at,
        };
    };
    context.nudge(player, look.revision).await;
    if look.must_save {
        Beat::MustSave
    } else {
        Beat::Enough { at: driver.now() }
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
        let _expires_anyway = driver.beats(player).put(last, &[], CLOSED_LIFE).await;
    }
    Ok(saved)
}
