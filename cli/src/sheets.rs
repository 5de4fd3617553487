//! `grant --csv`.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use futures_util::{StreamExt, stream};
use grantonce_core::{Error, Outcome};
use grantonce_service::sheet::{self, Mode, Row, Run};
use serde_json::json;

use crate::{Context, output};

/// Enough for SQLite's writes to share their commits.
const AT_ONCE: usize = 128;

pub async fn grant(
    context: &Context,
    path: &Path,
    batch: &str,
    run: &Run<'_>,
    mode: Mode,
) -> Result<()> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let unchanged = || format!("nothing was granted from {}", path.display());
    let products = context.service.products(run.game.name());
    let rows = sheet::read(&bytes, batch, &products).with_context(unchanged)?;

    let mut results = each(&rows, run, Mode::Preview).await;
    let faults = failures(&rows, &results).filter(|(_, error)| sheet::stops_sheet(error.reason));
    let faults = faults.map(|(row, error)| format!("line {}: {error}", row.line));
    sheet::refuse(faults.collect()).with_context(unchanged)?;
    if mode == Mode::Grant {
        results = each(&rows, run, mode).await;
    }

    if context.options.json {
        print_json(&rows, &results, mode)?;
    } else {
        print_table(&rows, &results, mode)?;
    }
    let failed = failures(&rows, &results).count();
    ensure!(
        failed == 0,
        "{failed} rows cannot be granted now; running the sheet again is safe"
    );
    Ok(())
}

fn count(results: &[Result<Outcome, Error>], outcome: Outcome) -> usize {
    results
        .iter()
        .filter(|result| **result == Ok(outcome))
        .count()
}

fn print_json(rows: &[Row], results: &[Result<Outcome, Error>], mode: Mode) -> Result<()> {
    let lines = rows.iter().zip(results).map(|(row, result)| {
        json!({
            "player": row.player,
            "product": row.wanted.product,
            "args": row.wanted.args,
            "once": row.wanted.once,
            "outcome": result.as_ref().ok(),
            "error": result.as_ref().err().map(|error| &error.message),
        })
    });
    output::json(&json!({
        "dry_run": mode == Mode::Preview,
        "applied": count(results, Outcome::Applied),
        "replayed": count(results, Outcome::Replayed),
        "failed": failures(rows, results).count(),
        "rows": lines.collect::<Vec<_>>(),
    }))
}

fn print_table(rows: &[Row], results: &[Result<Outcome, Error>], mode: Mode) -> Result<()> {
    let lines = failures(rows, results).map(|(row, error)| {
        [
            row.line.to_string(),
            row.player.to_string(),
            error.message.clone(),
        ]
    });
    output::table(["LINE", "PLAYER", "NOT GRANTED BECAUSE"], lines)?;
    let verb = match mode {
        Mode::Preview => "Would grant",
        Mode::Grant => "Granted",
    };
    let applied = count(results, Outcome::Applied);
    let replayed = count(results, Outcome::Replayed);
    output::line(format!(
        "{verb} {applied} of {} rows; {replayed} were granted before.",
        rows.len()
    ))?;
    if let repeats @ 1.. = rows.iter().filter(|row| row.repeats).count() {
        output::line(format!(
            "Rows that repeat an earlier row, each a grant of its own: {repeats}."
        ))?;
    }
    Ok(())
}

async fn each(rows: &[Row], run: &Run<'_>, mode: Mode) -> Vec<Result<Outcome, Error>> {
    let what = match mode {
        Mode::Preview => "checking",
        Mode::Grant => "granting",
    };
    let progress = output::progress(what, Some(rows.len()));
    stream::iter(rows)
        .map(|row| run.row(mode, row.player, &row.wanted))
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
