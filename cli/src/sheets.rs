//! `grant --csv`.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use futures_util::{StreamExt, stream};
use grantonce_core::{Error, Outcome, Reason};
use grantonce_service::sheet::{self, Row, Run};
use serde_json::json;

use crate::{Context, output};

/// Enough for SQLite's writes to share their commits.
const AT_ONCE: usize = 128;

pub async fn grant(context: &Context, path: &Path, batch: &str, run: Run<'_>) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let unchanged = || format!("nothing was granted from {}", path.display());
    let rows = sheet::read(&bytes, batch, &context.service.products(run.game.name()))
        .with_context(unchanged)?;

    let mut results = each(
        "checking",
        &rows,
        &Run {
            dry: true,
            by: run.by.clone(),
            ..run
        },
    )
    .await;
    // A player who cannot take a grant (a pass already owned) is no fault of the sheet's, and stops no other row.
    let faults = failures(&rows, &results).filter(|(_, error)| error.reason != Reason::Refused);
    sheet::refuse(
        faults
            .map(|(row, error)| format!("line {}: {error}", row.line))
            .collect(),
    )
    .with_context(unchanged)?;
    if !run.dry {
        results = each("granting", &rows, &run).await;
    }

    let count = |outcome| {
        results
            .iter()
            .filter(|result| **result == Ok(outcome))
            .count()
    };
    let (applied, replayed, failed) = (
        count(Outcome::Applied),
        count(Outcome::Replayed),
        failures(&rows, &results).count(),
    );
    if context.options.json {
        let rows = rows.iter().zip(&results).map(|(row, result)| {
            let sheet::Wanted { once, product, args } = &row.wanted;
            let (outcome, error) = (result.as_ref().ok(), result.as_ref().err().map(|error| &error.message));
            json!({"player": row.player, "product": product, "args": args, "once": once, "outcome": outcome, "error": error})
        });
        output::json(
            &json!({"dry_run": run.dry, "applied": applied, "replayed": replayed, "failed": failed, "rows": rows.collect::<Vec<_>>()}),
        )?;
    } else {
        let lines = failures(&rows, &results).map(|(row, error)| {
            [
                row.line.to_string(),
                row.player.to_string(),
                error.message.clone(),
            ]
        });
        output::table(["LINE", "PLAYER", "NOT GRANTED BECAUSE"], lines)?;
        let verb = if run.dry { "Would grant" } else { "Granted" };
        output::line(format!(
            "{verb} {applied} of {} rows; {replayed} were granted before.",
            rows.len()
        ))?;
        if let repeats @ 1.. = rows.iter().filter(|row| row.repeats).count() {
            output::line(format!(
                "Rows that repeat an earlier row, each a grant of its own: {repeats}."
            ))?;
        }
    }
    ensure!(
        failed == 0,
        "{failed} rows cannot be granted now; running the sheet again is safe"
    );
    Ok(())
}

async fn each(what: &'static str, rows: &[Row], run: &Run<'_>) -> Vec<Result<Outcome, Error>> {
    let progress = output::progress(what, Some(rows.len()));
    stream::iter(rows)
        .map(|row| run.grant(row.player, &row.wanted))
        .buffered(AT_ONCE)
        .inspect(|_| progress.inc(1))
        .collect()
        .await
}

fn failures<'a>(
    rows: &'a [Row],
    results: &'a [Result<Outcome, Error>],
) -> impl Iterator<Item = (&'a Row, &'a Error)> {
    rows.iter()
        .zip(results)
        .filter_map(|(row, result)| Some((row, result.as_ref().err()?)))
}
