//! Importing the live store into a second one, while the first goes on taking writes.

use std::sync::Arc;

use grantonce_core::{Exported, Game, Result, Seq};

use crate::{machine::Machine, shop};

pub async fn import_all(machine: &Arc<Machine>, live: &Game) {
    let mirror = shop::mirror(machine);
    let Ok(roster) = live.roster(None).await else {
        return;
    };
    for (_, exported) in roster.players {
        let _may_fail = import(live, &mirror, exported.unwrap()).await;
    }
}

async fn import(live: &Game, mirror: &Game, exported: Exported) -> Result<()> {
    let record = exported.record.clone();
    let Some(mut import) = mirror.import(exported).await? else {
        return Ok(());
    };
    let mut after = Seq(0);
    while let left @ 1.. = record.ledger().archived().0 - after.0 {
        let entries = live.history(&record, after, left.min(40) as usize).await?;
        after.0 += entries.len() as u64;
        import.archive(&entries).await?;
    }
    for link in live.gift_links(record.player()).await? {
        import.link(link).await?;
    }
    import.finish().await
}
