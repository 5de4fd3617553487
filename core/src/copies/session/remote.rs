//! Sessions for a holder in another process, which sends its data and position with every call.

use serde_json::Value;

use super::{
    copy::{Copy, Position},
    lease::Watch,
};
use crate::{Game, PlayerId, Reason, Result};

/// What a remote holder goes on with.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub position: Position,
    /// The data that goes with `position`, where it is not what the holder sent. Take both or neither.
    pub data: Option<Value>,
    /// Another server waits for this player: close the session.
    pub asked: bool,
}

impl Game {
    /// One attempt to take the lease. After `in_use`, try again.
    pub async fn open_remote(&self, player: PlayerId, holder: &str) -> Result<Held> {
        let core = &self.core;
        // Remote holders' beats are stamped by the service's own clocks, so the watch allows no skew.
        let (_, copy) = core.reported(
            player,
            core.try_open(player, holder, &mut Watch::default()).await,
        )?;
        Ok(Held {
            position: copy.position,
            data: Some(core.rules.schema.filled(copy.data)),
            asked: false,
        })
    }

    /// Writes a snapshot, or saves where that will not do.
    pub async fn beat_remote(
        &self,
        player: PlayerId,
        position: Position,
        data: Value,
    ) -> Result<Held> {
        let copy = self.remote_copy(player, position, data)?;
        if self.core.snapshot(player, copy.clone()).await {
            return Ok(Held {
                position: copy.position,
                data: None,
                asked: false,
            });
        }
        self.save_copy(player, copy, false).await
    }

    pub async fn save_remote(
        &self,
        player: PlayerId,
        position: Position,
        data: Value,
        close: bool,
    ) -> Result<Held> {
        self.save_copy(player, self.remote_copy(player, position, data)?, close)
            .await
    }

    fn remote_copy(&self, player: PlayerId, position: Position, data: Value) -> Result<Copy> {
        let schema = &self.core.rules.schema;
        let data = schema.filled(data);
        self.core.reported(
            player,
            schema
                .check(&data)
                .map_err(|why| Reason::Refused.because(why)),
        )?;
        Ok(Copy {
            position,
            data,
            unsaved: Vec::new(),
        })
    }

    async fn save_copy(&self, player: PlayerId, copy: Copy, close: bool) -> Result<Held> {
        let saved = self
            .core
            .reported(player, self.core.save(player, &copy, close).await)?;
        let (asked, record) = (saved.is_asked(), saved.record);
        let position = Position {
            saved_at: self.core.runtime.now(),
            seq: record.ledger.length,
            owed: record.owed,
            ..copy.position
        };
        Ok(Held {
            position,
            data: (record.data != copy.data).then_some(record.data),
            asked,
        })
    }
}
