//! New keys, and the sample config that holds three.

use std::{fs::OpenOptions, io::Write, path::Path};

use anyhow::{Context, Result, anyhow};
use clap::Subcommand;
use grantonce_webhook::sha256;
use serde_json::json;

use crate::{Options, output};

const SAMPLE_KEYS: &str = "grantonce.keys";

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
fn generate() -> Result<(String, String)> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no randomness: {error}"))?;
    let key = format!("go_{}", hex::encode(bytes));
    Ok((key.clone(), hex::encode(sha256(key.as_bytes()))))
}

impl Key {
    pub fn run(self, options: &Options) -> Result<()> {
        let (Self::New { name, role }, (key, hash)) = (self, generate()?);
        let line = format!("{} = {{ role = \"{role}\", secret = \"sha256:{hash}\" }}", json!(name));
        if options.json {
            return output::json(&json!({"key": key, "secret": format!("sha256:{hash}"), "line": line}));
        }
        let game = options.game.as_deref().unwrap_or("GAME");
        output::line(format!(
            "The key, which is shown only now:\n\n  {key}\n\nAdd this under [games.{game}.keys] and restart:\n\n  {line}"
        ))
    }
}

/// Returns the game key.
pub fn write_sample(path: &Path) -> Result<String> {
    let (mut config, mut listing, mut keys) = (include_str!("sample.toml").to_owned(), String::new(), Vec::new());
    for (name, role) in [("live", "GAME"), ("desk", "SUPPORT"), ("owner", "ADMIN")] {
        let (key, hash) = generate()?;
        config = config.replace(&format!("{{{name}}}"), &hash);
        listing += &format!("{role}_KEY={key}\n");
        keys.push(key);
    }
    let mut private = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    // Appended, since an earlier sample's keys may still be in use somewhere.
    let written =
        private.append(true).create(true).open(SAMPLE_KEYS).and_then(|mut file| file.write_all(listing.as_bytes()));
    written.with_context(|| format!("cannot write {SAMPLE_KEYS}"))?;
    std::fs::write(path, config).with_context(|| format!("cannot write {}", path.display()))?;
    output::line(format!("Wrote a sample config to {}, and its keys to {SAMPLE_KEYS}.", path.display()))?;
    Ok(keys.swap_remove(0))
}
