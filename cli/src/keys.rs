//! New keys.

use anyhow::{Result, anyhow};
use clap::Subcommand;
use grantonce_service::sha256;
use serde_json::json;

use crate::{Options, output};

#[derive(Subcommand)]
pub enum Key {
    /// Print a new key, and the line that puts its hash in the config
    New {
        /// What the history calls it
        #[arg(default_value = "new")]
        name: String,
        #[arg(long, default_value = "game", value_parser = ["game", "support", "admin"])]
        role: String,
    },
}

/// A key and its hash.
pub fn generate() -> Result<(String, String)> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no randomness: {error}"))?;
    let key = format!("go_{}", hex::encode(bytes));
    Ok((key.clone(), hex::encode(sha256(key.as_bytes()))))
}

impl Key {
    pub fn run(self, options: &Options) -> Result<()> {
        let Self::New { name, role } = self;
        let (key, hash) = generate()?;
        let line = format!(
            "{} = {{ role = \"{role}\", secret = \"sha256:{hash}\" }}",
            json!(name)
        );
        if options.json {
            return output::json(
                &json!({"key": key, "secret": format!("sha256:{hash}"), "line": line}),
            );
        }
        let game = options.game.as_deref().unwrap_or("GAME");
        output::line(format!(
            "The key, which is shown only now:\n\n  {key}\n\n\
             Add this under [games.{game}.keys] and restart:\n\n  {line}"
        ))
    }
}
