use futures_util::{Stream, TryStreamExt, stream};
use grantonce_core::{Error, Exported, Game, Result};

/// Every player of a game, by storage key, read a page at a time.
pub(crate) fn walk(game: &Game) -> impl Stream<Item = Result<(String, Result<Exported>)>> {
    let pages = stream::try_unfold(Some(None), move |from| async move {
        let Some(from) = from else {
            return Ok::<_, Error>(None);
        };
        let roster = game.roster(from).await?;
        let players = stream::iter(roster.players.into_iter().map(Ok));
        Ok(Some((players, roster.next.map(Some))))
    });
    pages.try_flatten()
}
