//! Sessions for a holder in another process, which sends its data and position with every call.

use super::holder::{self, Beat};
use crate::{
    AfterSave, Json, PlayerId, Position, Reason, Result,
    copies::catch_up::WorkingCopy,
    decide::lease::{Saved, Watch},
    game::Context,
};

/// What a remote holder goes on with.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub position: Position,
    /// The data that goes with `position`, where it is not what the holder sent. Take both or
    /// neither.
    pub data: Option<Json>,
    /// Another server waits for this player: close the session.
    pub asked: bool,
}

pub(crate) async fn open(
    context: &Context,
    player: PlayerId,
    holder: &str,
    mut is_wanted: impl FnMut(&Held) -> bool,
) -> Result<Held> {
    let mut held = None;
    let may_take = |saved: &Saved| {
        let offer = held.insert(Held {
            position: saved.position.clone(),
            data: Some(
                context
                    .rules()
                    .schema()
                    .filled_text(saved.record.data_text()),
            ),
            asked: false,
        });
        if is_wanted(offer) {
            return Ok(());
        }
        Err(Reason::Unavailable
            .because("the data could not be handed over, so the lease was not taken"))
    };
    // Remote holders' beats are stamped by the service's own clocks, so the watch allows no skew.
    holder::open(context, player, holder, &mut Watch::default(), may_take).await?;
    Ok(held.expect("a lease is taken only once it has been offered"))
}

pub(crate) async fn beat(
    context: &Context,
    player: PlayerId,
    position: Position,
    data: Json,
) -> Result<Held> {
    let copy = checked_copy(context, player, position.clone(), data).await?;
    match holder::beat(context, player, copy.clone()).await {
        Beat::Enough { at } => Ok(Held {
            position: Position {
                beaten_at: at,
                ..position
            },
            data: None,
            asked: false,
        }),
        Beat::MustSave => save_copy(context, player, &copy, AfterSave::Hold).await,
    }
}

pub(crate) async fn save(
    context: &Context,
    player: PlayerId,
    position: Position,
    data: Json,
    after: AfterSave,
) -> Result<Held> {
    let copy = checked_copy(context, player, position, data).await?;
    save_copy(context, player, &copy, after).await
}

/// The record is read only for data that fails by itself: it may have been so before.
async fn checked_copy(
    context: &Context,
    player: PlayerId,
    position: Position,
    data: Json,
) -> Result<WorkingCopy> {
    let schema = context.rules().schema();
    let refused = |why| Reason::Refused.because(why);
    let checked = match schema.check_text(&data, &schema.initial) {
        Ok(checked) => checked,
        Err(_) => {
            let stored = context
                .driver()
                .query(player, |facts| Ok(facts.record().data_text().clone()));
            schema.check_text(&data, &stored.await?).map_err(refused)?
        }
    };
    Ok(WorkingCopy::new(position, checked))
}

async fn save_copy(
    context: &Context,
    player: PlayerId,
    copy: &WorkingCopy,
    after: AfterSave,
) -> Result<Held> {
    let saved = holder::save(context, player, copy, after).await?;
    let data = context
        .rules()
        .schema()
        .filled_text(saved.record.data_text());
    Ok(Held {
        data: (data != *copy.data()).then_some(data),
        asked: saved.is_asked(),
        position: saved.position,
    })
}
