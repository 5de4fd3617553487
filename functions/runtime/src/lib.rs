//! How a grantonce function starts on Lambda.

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use grantonce_service::{
    Service,
    config::{Config, SnapshotStore, Storage},
    logs,
};

/// Loads the config and runs a function on one thread: Lambda sends one request at a time.
pub fn main(
    function: impl AsyncFnOnce(Arc<Service>) -> Result<(), lambda_runtime::Error>,
) -> ExitCode {
    logs::start();
    match run(function) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(cause = format!("{error:#}"), "the function cannot run");
            ExitCode::FAILURE
        }
    }
}

fn run(
    function: impl AsyncFnOnce(Arc<Service>) -> Result<(), lambda_runtime::Error>,
) -> Result<()> {
    let service = Service::new(config()?);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        service.check_environment().await?;
        function(service).await.map_err(|error| anyhow!(error))
    })
}

fn config() -> Result<Config> {
    let path = std::env::var_os("GRANTONCE_CONFIG").unwrap_or_else(|| "grantonce.toml".into());
    let config = Config::load(&PathBuf::from(path))?;
    for (name, studio) in &config.studios {
        ensure!(
            matches!(studio.storage, Storage::DynamoDb(_)),
            "studio {name} uses `sqlite:` or `memory:`, which on Lambda would lose purchases; \
             use `dynamodb:TABLE`"
        );
        ensure!(
            !matches!(studio.snapshots, Some(SnapshotStore::Memory)),
            "studio {name} keeps snapshots in `memory:`, which on Lambda no other instance could \
             see; use Redis or none"
        );
    }
    Ok(config)
}
