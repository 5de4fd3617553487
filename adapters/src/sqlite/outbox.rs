//! The notices, each stored in the transaction of its write.

use async_trait::async_trait;
use grantonce_core::{Claim, Numbered, Outbox, StoreResult};
use rusqlite::{Connection, Row, params};

use super::{SqliteStore, clamp};

/// The game is spelled as in the index `outbox_games`.
const PENDING: &str = "
    SELECT number, notice FROM outbox
    WHERE substr(key, 1, instr(key, '/') - 1) = ? AND number > ?
    ORDER BY number LIMIT ?";
const UNCLAIMED: &str = "
    SELECT number, notice FROM outbox
    WHERE substr(key, 1, instr(key, '/') - 1) = ? AND number NOT IN (SELECT number FROM claims)
    ORDER BY number LIMIT ?";

fn numbered(row: &Row) -> rusqlite::Result<Numbered> {
    Ok(Numbered {
        number: row.get(0)?,
        notice: row.get(1)?,
    })
}

fn take(db: &Connection, game: &str, claim: Claim) -> rusqlite::Result<Vec<Numbered>> {
    let standing = claim.standing();
    let mut lapse = db.prepare_cached("DELETE FROM claims WHERE until < ? OR until >= ?")?;
    lapse.execute([standing.start, standing.end])?;
    let mut unclaimed = db.prepare_cached(UNCLAIMED)?;
    let rows = unclaimed.query_map(params![game, clamp(claim.limit)], numbered)?;
    let notices = rows.collect::<rusqlite::Result<Vec<_>>>()?;
    let mut hold = db.prepare_cached("INSERT INTO claims VALUES (?, ?)")?;
    for notice in &notices {
        hold.execute([notice.number, claim.until])?;
    }
    Ok(notices)
}

#[async_trait]
impl Outbox for SqliteStore {
    async fn pending(&self, game: &str, after: u64, limit: usize) -> StoreResult<Vec<Numbered>> {
        let game = game.to_owned();
        let page = move |db: &Connection| {
            let mut pending = db.prepare_cached(PENDING)?;
            pending
                .query_map(params![game, clamp(after), clamp(limit)], numbered)?
                .collect()
        };
        self.reader.query(page).await
    }

    async fn claim(&self, game: &str, claim: Claim) -> StoreResult<Vec<Numbered>> {
        // An idle follower leaves the file's one write lock alone.
        if self.pending(game, 0, 1).await?.is_empty() {
            return Ok(Vec::new());
        }
        let game = game.to_owned();
        self.writer.query(move |db| take(db, &game, claim)).await
    }

    async fn acknowledge(&self, numbers: &[u64]) -> StoreResult<()> {
        let numbers = numbers.to_vec();
        let remove = move |db: &Connection| {
            let mut notice = db.prepare_cached("DELETE FROM outbox WHERE number = ?")?;
            let mut claim = db.prepare_cached("DELETE FROM claims WHERE number = ?")?;
            for number in &numbers {
                notice.execute([number])?;
                claim.execute([number])?;
            }
            Ok(())
        };
        self.writer.query(remove).await
    }
}
