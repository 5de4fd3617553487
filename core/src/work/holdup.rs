//! What is still to be done about a gift, found by running its decisions without storing anything.

use crate::{
    Entry, Error, PlayerId, Reason, Result,
    decide::{
        Decided, Facts, Plan,
        gift::{self, FarEnd},
    },
    game::Context,
};

/// In words for support. `None` for a finished gift, and for any other entry.
pub(crate) async fn holdup(
    context: &Context,
    buyer: PlayerId,
    bought: &Entry,
) -> Result<Option<String>> {
    if !bought.is_gift_sent() {
        return Ok(None);
    }
    let seq = bought.seq;
    let driver = context.driver();
    let rules = context.rules();
    let Some(gift) = driver.query(buyer, |facts| gift::read(facts, seq)).await? else {
        return Ok(None);
    };
    let id = driver.new_id();
    if let Some(link) = gift.link() {
        let far_end = |facts: &Facts| gift::far_end(rules, facts, &gift, link.far, id);
        let words = match (
            foresee(context, link.other, far_end).await?,
            gift.is_refunded(),
        ) {
            (Foreseen::Nothing(FarEnd::InLine), _) => return Ok(None),
            (Foreseen::Nothing(FarEnd::Gone), _) => None,
            (Foreseen::Write, false) => Some("it has not reached the recipient yet".into()),
            (Foreseen::Write, true) => Some("its refund has not reached the recipient yet".into()),
            (Foreseen::Refusal(why), false) => Some(format!("the recipient cannot take it: {why}")),
            (Foreseen::Refusal(why), true) => {
                Some(format!("it cannot be taken back from the recipient: {why}"))
            }
        };
        if words.is_some() {
            return Ok(words);
        }
    }
    let close = |facts: &Facts| gift::close(rules, facts, &gift, &FarEnd::Gone, id);
    Ok(match foresee(context, buyer, close).await? {
        Foreseen::Nothing(_) => None,
        Foreseen::Write => Some("its recipient is gone, and it is not settled yet".into()),
        Foreseen::Refusal(why) => Some(format!(
            "its recipient is gone, and the buyer cannot take it: {why}"
        )),
    })
}

enum Foreseen<T> {
    Nothing(T),
    Write,
    Refusal(Error),
}

async fn foresee<T>(
    context: &Context,
    player: PlayerId,
    decide: impl FnMut(&Facts) -> Decided<T>,
) -> Result<Foreseen<T>> {
    match context.driver().query(player, decide).await {
        Ok(Plan::Answer(answer) | Plan::Deny(answer)) => Ok(Foreseen::Nothing(answer)),
        Ok(Plan::Commit(..) | Plan::Prepare(_) | Plan::Restore(..)) => Ok(Foreseen::Write),
        Err(error) if error.reason == Reason::Unavailable => Err(error),
        Ok(Plan::Defer(_, error)) | Err(error) => Ok(Foreseen::Refusal(error)),
    }
}
