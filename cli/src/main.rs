//! The `grantonce` command.

mod audit;
mod backup;
mod context;
mod keys;
mod output;
mod players;
mod refunds;
mod sample;
mod serve;
mod setup;
mod sheets;
mod webhooks;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use grantonce_core::{By, PlayerId};

use crate::context::Context;

/// What the history shows in place of a key's name.
const KEY: &str = "command-line";
const DEFAULT_CONFIG: &str = "grantonce.toml";

/// Grants each paid game purchase exactly once.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Options {
    /// The config file [default: grantonce.toml]
    #[arg(long, global = true, env = "GRANTONCE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The game, where the config has several
    #[arg(long, global = true)]
    game: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the HTTP API and the support page. With no config, write a sample first
    Serve {
        #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDR")]
        listen: String,
    },
    /// Validate the config, probe each codec and try each store and secret
    Check,
    /// Prepare storage
    #[command(subcommand)]
    Storage(Storage),
    /// Print the OpenAPI document
    Openapi,
    /// Show a player's data, deferred receipts and history
    Player {
        #[arg(allow_negative_numbers = true)]
        player: PlayerId,
        /// Only entries before this seq
        #[arg(long, value_name = "SEQ")]
        before: Option<u64>,
    },
    /// Grant a product to a player, or a sheet of them with --csv
    Grant(players::Grant),
    /// Reverse the entry of a name, or cancel a deferred purchase
    Refund(refunds::Refund),
    /// Grant a deferred purchase, or another product in its place
    Settle(refunds::Settle),
    /// Withdraw a refund that waits, or give up an entry that is owed
    Dismiss(refunds::Dismiss),
    /// Offer an entry again to a wiped profile, or repair cursors after a restore
    Redeliver(players::Redeliver),
    /// Erase a player for good
    Erase(players::Erase),
    /// Make keys
    #[command(subcommand)]
    Key(keys::Key),
    /// List the kept notifications from Roblox, run one again, or drop one
    Webhooks(webhooks::Webhooks),
    /// Write the players of every game, or of --game or --studio, to standard output as JSON Lines
    Export {
        #[arg(long)]
        studio: Option<String>,
    },
    /// Read an export, or lines of {"player": ID, "ids": LIST}, from standard input
    Import,
    /// Walk every player and report what is wrong or unfinished
    Audit(audit::Audit),
}

#[derive(Subcommand)]
enum Storage {
    /// Make the files and tables that the config names. No other command makes one
    Init,
}

fn by_command(note: Option<String>) -> By {
    By {
        key: Some(KEY.into()),
        note,
    }
}

async fn run(Cli { command, options }: Cli) -> Result<()> {
    match command {
        Command::Serve { listen } => serve::serve(options, &listen).await,
        Command::Openapi => output::json(&grantonce_service::openapi()),
        Command::Key(key) => key.run(&options),
        Command::Check => setup::check(&Context::load(options)?).await,
        Command::Storage(Storage::Init) => setup::init_storage(&Context::load(options)?).await,
        Command::Player { player, before } => {
            players::show(&Context::load(options)?, player, before).await
        }
        Command::Grant(grant) => grant.run(&Context::load(options)?).await,
        Command::Refund(refund) => refund.run(&Context::load(options)?).await,
        Command::Settle(settle) => settle.run(&Context::load(options)?).await,
        Command::Dismiss(dismiss) => dismiss.run(&Context::load(options)?).await,
        Command::Redeliver(redeliver) => redeliver.run(&Context::load(options)?).await,
        Command::Erase(erase) => erase.run(&Context::load(options)?).await,
        Command::Webhooks(webhooks) => webhooks.run(&Context::load(options)?).await,
        Command::Export { studio } => {
            backup::export(&Context::load(options)?, studio.as_deref()).await
        }
        Command::Import => backup::import(&Context::load(options)?).await,
        Command::Audit(audit) => audit.run(&Context::load(options)?).await,
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", grantonce_service::inert(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
