use anyhow::Result;
use futures_util::{Stream, TryStreamExt, stream};
use grantonce_core::{Exported, Game};

/// Every player of a game, by storage key, a page at a time.
pub fn walk(game: &Game) -> impl Stream<Item = Result<(String, grantonce_core::Result<Exported>)>> {
    let pages = stream::try_unfold(Some(None), move |from| async move {
        let Some(from) = from else {
            return anyhow::Ok(None);
        };
        let roster = game.roster(from).await?;
        Ok(Some((
            stream::iter(roster.players.into_iter().map(Ok)),
            roster.next.map(Some),
        )))
    });
    pages.try_flatten()
}
