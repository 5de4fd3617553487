//! The config that `serve` writes when there is none, with three fresh keys.

use std::{fs::OpenOptions, io::Write, path::Path};

use anyhow::{Context, Result};

use crate::{keys::generate, output};

const SAMPLE_KEYS: &str = "grantonce.keys";

/// Returns the game key.
pub fn write(path: &Path) -> Result<String> {
    let mut config = include_str!("sample.toml").to_owned();
    let mut listing = String::new();
    let mut keys = Vec::new();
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
    let written = private
        .append(true)
        .create(true)
        .open(SAMPLE_KEYS)
        .and_then(|mut file| file.write_all(listing.as_bytes()));
    written.with_context(|| format!("cannot write {SAMPLE_KEYS}"))?;
    std::fs::write(path, config).with_context(|| format!("cannot write {}", path.display()))?;
    output::line(format!(
        "Wrote a sample config to {}, and its keys to {SAMPLE_KEYS}.",
        path.display()
    ))?;
    Ok(keys.swap_remove(0))
}
