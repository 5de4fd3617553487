//! `export` and `import`.

use std::io::{BufWriter, stdin, stdout};

use anyhow::{Context as _, Result, ensure};
use grantonce_service::{
    backup::{self, Imported, Importer},
    inert,
};

use crate::{Context, output};

pub async fn export(context: &Context, studio: Option<&str>) -> Result<()> {
    let service = &context.service;
    let mut games = context.games();
    games.retain(|game| studio.is_none_or(|studio| service.studio_of(game) == studio));
    ensure!(!games.is_empty(), "no game of the config is chosen");
    context.require_stores(&games).await?;
    let mut out = BufWriter::new(stdout().lock());
    let progress = output::progress("players", None);
    backup::export(service, &games, &mut out, || progress.inc(1)).await
}

pub async fn import(context: &Context) -> Result<()> {
    context.require_stores(&context.games()).await?;
    let warn = |error| eprintln!("{}", inert(&format!("{error:#}")));
    let mut importer = Importer::new(&context.service, context.options.game.as_deref(), warn);
    let read = read_lines(&mut importer).await;
    let tally = importer.finish().await?;
    let Imported {
        imported,
        unchanged,
        failed,
        ..
    } = tally;
    if context.options.json {
        output::json(&tally)?;
    } else {
        output::line(format!(
            "Players imported: {imported}. Already there: {unchanged}. Failed: {failed}."
        ))?;
    }
    read?;
    ensure!(
        !tally.is_cut_short,
        "the export is cut short; importing the whole of it is safe"
    );
    ensure!(
        failed == 0,
        "{failed} players were not imported; importing again is safe"
    );
    Ok(())
}

async fn read_lines(importer: &mut Importer<'_>) -> Result<()> {
    let progress = output::progress("lines", None);
    for (number, text) in (1..).zip(stdin().lines()) {
        progress.inc(1);
        let taken = async { importer.take(number, &text?).await };
        taken.await.with_context(|| format!("line {number}"))?;
    }
    Ok(())
}
