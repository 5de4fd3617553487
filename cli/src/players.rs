//! The commands that act on one player.

use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use grantonce_core::{Details, Granted, Outcome, PlayerId, Seq};
use grantonce_service::{
    sheet::{Mode, Run},
    support::{
        self, HandGrant,
        history::{DeferredView, History, Line},
    },
    view::GrantedView,
};
use serde_json::{Value, json};

use crate::{Context, KEY, by_command, output, sheets};

pub async fn show(context: &Context, player: PlayerId, before: Option<u64>) -> Result<()> {
    let history = History::read(context.game().await?, player, before).await?;
    if context.options.json {
        return output::json(&history);
    }
    output::line(format!("Player {player}\nData: {}", history.data))?;
    if let Some(holder) = &history.holder {
        output::line(format!("Held by {holder}"))?;
    }
    if history.needs_repair {
        output::line(format!(
            "The game's cursor is not one of this ledger: \
             run `grantonce redeliver {player} --repair`"
        ))?;
    }
    let oldest = history.entries.last().map(|line| line.entry.seq);
    let deferred = history.deferred.into_iter().map(deferred_row);
    let entries = history.entries.into_iter().map(entry_row);
    let headings = ["SEQ", "TIME", "NAME", "WHAT", "STATUS", "KEY", "NOTE"];
    output::table(headings, deferred.chain(entries))?;
    if history.more_deferred {
        output::line("More receipts are deferred: `grantonce audit` lists them all.")?;
    }
    if let Some(seq) = oldest.filter(|_| history.more) {
        output::line(format!("For older entries, add --before {seq}"))?;
    }
    Ok(())
}

fn priced(what: String, receipt: Option<&Details>) -> String {
    match receipt.and_then(|receipt| receipt.spent) {
        Some(spent) => format!("{what} ({spent} Robux)"),
        None => what,
    }
}

fn deferred_row(deferred: DeferredView) -> [String; 7] {
    [
        String::new(),
        deferred.time,
        deferred.name,
        priced(deferred.product, Some(&deferred.receipt)),
        format!("deferred: {}", deferred.message),
        deferred.key.unwrap_or_default(),
        String::new(),
    ]
}

fn entry_row(line: Line) -> [String; 7] {
    let entry = line.entry;
    let partner = line
        .partner
        .map_or("an erased player".into(), |id| format!("player {id}"));
    let what = match (&entry.product, &entry.grants, entry.kind.as_str()) {
        (Some(product), _, "Commerce.GiftReceived") => format!("{product}, a gift from {partner}"),
        (Some(product), _, "Commerce.Settled") => format!("{product}, not granted"),
        (Some(product), None, _) => format!("{product}, a gift to {partner}"),
        (Some(product), Some(given), _) if given != product => {
            format!("{product}, given as {given}")
        }
        (Some(product), ..) => product.to_string(),
        (None, _, kind) => match entry.dismisses.or(entry.lands) {
            Some(seq) => format!("{kind}: entry {seq}"),
            None => kind.to_owned(),
        },
    };
    let status = match line.error.or(line.summary) {
        Some(error) => format!("{}: {error}", line.status),
        None => line.status.to_string(),
    };
    [
        entry.seq.to_string(),
        entry.time,
        entry.name,
        priced(what, entry.receipt.as_ref()),
        status,
        entry.key.unwrap_or_default(),
        entry.note.unwrap_or_default(),
    ]
}

pub fn print_granted(context: &Context, granted: Granted) -> Result<()> {
    if context.options.json {
        return output::json(&GrantedView::from(granted));
    }
    let Granted { outcome, entry } = granted;
    output::line(format!(
        "{}: {} is entry {}.",
        said(outcome),
        entry.name,
        entry.seq
    ))
}

pub fn said(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Applied => "Applied",
        Outcome::Replayed => "Already applied",
    }
}

#[derive(Args)]
pub struct Grant {
    #[arg(allow_negative_numbers = true, required_unless_present = "csv")]
    #[arg(requires_all = ["product", "once"])]
    player: Option<PlayerId>,
    product: Option<String>,
    /// A name for this grant, such as a ticket number, so that repeating the command is safe
    #[arg(long, value_name = "NAME")]
    once: Option<String>,
    /// The product's arguments, as JSON
    #[arg(long, value_name = "JSON", value_parser = str::parse::<Value>)]
    args: Option<Value>,
    /// A sheet with the columns `player` and `product`, and any others as arguments
    #[arg(long, value_name = "FILE", requires = "batch")]
    #[arg(conflicts_with_all = ["player", "once", "args"])]
    csv: Option<PathBuf>,
    /// A name for the sheet. Running it again under the same name grants nothing twice
    #[arg(long, value_name = "NAME", requires = "csv")]
    batch: Option<String>,
    /// Say what would happen, and grant nothing
    #[arg(long)]
    dry_run: bool,
    /// The game's own Luau grants a product that the config does not list
    #[arg(long)]
    in_game: bool,
    #[arg(long)]
    note: Option<String>,
}

impl Grant {
    pub async fn run(self, context: &Context) -> Result<()> {
        let game = context.game().await?;
        if let (Some(path), Some(batch)) = (self.csv, self.batch) {
            let run = Run {
                game,
                in_game: self.in_game,
                key: KEY,
                note: self.note,
            };
            let mode = if self.dry_run {
                Mode::Preview
            } else {
                Mode::Grant
            };
            return sheets::grant(context, &path, &batch, &run, mode).await;
        }
        let (Some(player), Some(product), Some(once)) = (self.player, self.product, self.once)
        else {
            bail!("give a player, a product and --once")
        };
        let grant = HandGrant {
            once,
            product: product.as_str().into(),
            args: self.args.unwrap_or_default().into(),
            gives: None,
            in_game: self.in_game,
            note: self.note,
        };
        let op = grant.checked(game, player, KEY).await?;
        if !self.dry_run {
            return print_granted(context, game.edit(player, op).await?);
        }
        match game.preview(player, op).await? {
            outcome if context.options.json => {
                output::json(&json!({"outcome": outcome, "dry_run": true}))
            }
            Outcome::Applied => output::line("It would apply. Nothing was granted."),
            Outcome::Replayed => output::line("It has already been applied."),
        }
    }
}

#[derive(Args)]
pub struct Redeliver {
    /// With --repair, leave it out to repair every player who needs it
    #[arg(allow_negative_numbers = true, required_unless_present = "repair")]
    player: Option<PlayerId>,
    /// The entry to offer again
    #[arg(long, required_unless_present = "repair", conflicts_with = "repair")]
    seq: Option<u64>,
    /// Let a cursor go on that this ledger never issued
    #[arg(long)]
    repair: bool,
    /// Resume after this seq [default: the last entry that is no newer than the cursor]
    #[arg(long, value_name = "SEQ", requires_all = ["repair", "player"])]
    after: Option<u64>,
    #[arg(long)]
    note: Option<String>,
}

impl Redeliver {
    pub async fn run(self, context: &Context) -> Result<()> {
        let game = context.game().await?;
        if let (Some(player), Some(seq)) = (self.player, self.seq) {
            // Each run is a new offer; a profile takes an entry once however often it is offered.
            let once = format!("{seq}@{}", jiff::Timestamp::now());
            return print_granted(
                context,
                game.redeliver(player, Seq(seq), &once, by_command(self.note))
                    .await?,
            );
        }
        let players = match self.player {
            Some(player) => vec![player],
            None => support::needing_repair(game).await?,
        };
        let mut repaired = Vec::new();
        for player in players {
            repaired.push((
                player,
                game.repair_cursor(player, self.after.map(Seq)).await?,
            ));
        }
        if context.options.json {
            return output::json(
                &repaired
                    .iter()
                    .map(|(player, after)| json!({"player": player, "after": after}))
                    .collect::<Vec<_>>(),
            );
        }
        output::table(
            ["PLAYER", "RESUMES AFTER"],
            repaired
                .iter()
                .map(|(player, after)| [player.to_string(), after.to_string()]),
        )?;
        output::line(format!("Cursors repaired: {}", repaired.len()))
    }
}

#[derive(Args)]
pub struct Erase {
    #[arg(allow_negative_numbers = true)]
    player: PlayerId,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
}

impl Erase {
    pub async fn run(self, context: &Context) -> Result<()> {
        let game = context.game().await?.name();
        let player = self.player;
        if !self.yes {
            ensure!(
                std::io::stdin().is_terminal(),
                "an erasure cannot be undone: add --yes"
            );
            eprint!("Erase player {player} of {game} for good? Type the id again: ");
            ensure!(
                std::io::stdin()
                    .lines()
                    .next()
                    .transpose()?
                    .is_some_and(|typed| typed.trim() == player.to_string()),
                "nothing was erased"
            );
        }
        grantonce_service::erase(&context.service, game, player).await?;
        if context.options.json {
            output::json(&json!({"erased": true}))
        } else {
            output::line(format!("Erased player {player} of {game}."))
        }
    }
}
