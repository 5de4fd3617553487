//! The commands that end what a player should not have, or is still waiting for.

use anyhow::{Result, ensure};
use clap::Args;
use grantonce_core::{Awaits, PlayerId, RefundPolicy, Seq, Settlement};
use grantonce_service::support;
use serde_json::json;

use crate::{
    Context, KEY, by_command, output,
    players::{print_granted, said},
};

#[derive(Args)]
pub struct Refund {
    #[arg(allow_negative_numbers = true)]
    player: PlayerId,
    /// The name to reverse, such as receipt:<PurchaseId>
    #[arg(long, value_name = "NAME")]
    once: String,
    /// clamp takes back what is left, debt goes below zero, record leaves the goods [default: the
    /// config's]
    #[arg(long, value_parser = policy)]
    policy: Option<RefundPolicy>,
    /// Say what it would take, and from whom, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Refund a name that has not been granted, so that it is cancelled if it comes
    #[arg(long)]
    ahead: bool,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
}

fn policy(text: &str) -> serde_json::Result<RefundPolicy> {
    serde_json::from_value(text.into())
}

impl Refund {
    pub async fn run(self, context: &Context) -> Result<()> {
        let game = context.game().await?;
        let Self { player, once, .. } = self;
        if !self.ahead {
            let foreseen = game.preview_refund(player, &once, self.policy).await?;
            let waiting = foreseen.entry.waiting();
            ensure!(
                waiting.is_none_or(|waiting| waiting.awaits != Awaits::Grant),
                "player {player} has no entry named {once}. A purchase is named \
                 receipt:<PurchaseId>; to refund before the grant, add --ahead"
            );
        }
        let refund = support::Refund {
            once,
            policy: self.policy,
            dry_run: self.dry_run,
            note: self.note,
        };
        let refunded = refund.make(game, player, KEY).await?;
        if context.options.json {
            return output::json(&refunded);
        }
        let summary = refunded.summary;
        if self.dry_run {
            return output::line(format!("{summary} This was a dry run."));
        }
        let entry = refunded.entry;
        output::line(format!(
            "{}: {} is entry {}. {summary}",
            said(refunded.outcome),
            entry.name,
            entry.seq
        ))
    }
}

#[derive(Args)]
pub struct Settle {
    #[arg(allow_negative_numbers = true)]
    player: PlayerId,
    /// The deferred receipt, as receipt:<PurchaseId>
    #[arg(long, value_name = "NAME")]
    once: String,
    /// Grant this product in place of the one that was bought
    #[arg(long, value_name = "PRODUCT")]
    gives: Option<String>,
    /// The game's own Luau grants a product that the config does not list
    #[arg(long)]
    in_game: bool,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
}

impl Settle {
    pub async fn run(self, context: &Context) -> Result<()> {
        let settlement = Settlement {
            gives: self.gives.as_deref().map(Into::into),
            in_game: self.in_game,
        };
        let game = context.game().await?;
        let settled = game.settle(self.player, &self.once, &settlement, by_command(self.note));
        print_granted(context, settled.await?)
    }
}

#[derive(Args)]
pub struct Dismiss {
    #[arg(
        allow_negative_numbers = true,
        required_unless_present = "sink",
        requires = "seq"
    )]
    player: Option<PlayerId>,
    /// The waiting refund or the owed entry, by its number in the history
    #[arg(long)]
    seq: Option<u64>,
    /// In place of a player: give up the events that are parked for a sink which the config no
    /// longer has
    #[arg(long, value_name = "NAME", conflicts_with_all = ["player", "seq", "note"])]
    sink: Option<String>,
    /// Why, for the history
    #[arg(long)]
    note: Option<String>,
}

impl Dismiss {
    pub async fn run(self, context: &Context) -> Result<()> {
        let game = context.game().await?;
        if let (Some(player), Some(seq)) = (self.player, self.seq) {
            let dismissed = game
                .dismiss(player, Seq(seq), by_command(self.note))
                .await?;
            if context.options.json {
                return print_granted(context, dismissed);
            }
            let ended = if dismissed.entry.refunds().is_some() {
                "refunded"
            } else {
                "dismissed"
            };
            return output::line(format!(
                "{}: entry {seq} is {ended}.",
                said(dismissed.outcome)
            ));
        }
        let sink = self.sink.unwrap_or_default();
        let dropped = support::drop_events(&context.service, game.name(), &sink).await?;
        if context.options.json {
            return output::json(&json!({"dropped": dropped}));
        }
        output::line(format!("Events given up: {dropped}."))
    }
}
