//! One player's shelf of gift links.

use futures_util::TryStreamExt;

use super::Driver;
use crate::{Id, Item, Link, PlayerId, Result, Shelf, model::link::StoredLink};

pub(crate) struct Links<'a> {
    driver: &'a Driver,
    player: PlayerId,
    shelf: Shelf<StoredLink>,
}

impl<'a> Links<'a> {
    pub(super) fn new(driver: &'a Driver, player: PlayerId) -> Self {
        let name = format!("gifts:{}", driver.key(player));
        Self {
            driver,
            player,
            shelf: driver.storage().shelf(name),
        }
    }

    pub async fn get(&self, id: Id) -> Result<Option<Link>> {
        let stored = self.shelf.get(&id.to_string()).await?;
        Ok(stored.map(|stored| stored.at(id)))
    }

    pub async fn all(&self) -> Result<Vec<Link>> {
        let read = |item: Item<StoredLink>| async move { Ok(item.value?.at(item.id.parse()?)) };
        self.shelf
            .starting_with("")
            .and_then(read)
            .try_collect()
            .await
    }

    /// Stores the far end first, so that this end never leads nowhere.
    pub async fn tie(&self, link: Link) -> Result<()> {
        let far = self.driver.links(link.other);
        far.put(link.reversed(self.player)).await?;
        self.put(link).await
    }

    /// Removes the far end first, so that a second try can still find it.
    pub async fn cut(&self, link: Link) -> Result<()> {
        let far = self.driver.links(link.other);
        far.shelf.remove(&link.far.to_string()).await?;
        self.shelf.remove(&link.id.to_string()).await
    }

    async fn put(&self, link: Link) -> Result<()> {
        self.shelf.put(&link.id.to_string(), &link.stored()).await
    }
}
