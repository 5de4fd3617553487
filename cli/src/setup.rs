//! `check` and `storage init`.

use anyhow::{Context as _, Result, ensure};
use grantonce_service::{
    Made,
    config::{Secret, Storage, slips},
};
use serde_json::json;

use crate::{Context, output};

pub async fn check(context: &Context) -> Result<()> {
    let service = &context.service;
    let mut results = Vec::new();
    for name in context.games() {
        let tried = async {
            service.require_store(service.studio_of(name)).await?;
            service.game(name).await?.did_apply(0, "check").await
        };
        results.push((
            format!("game {name}: codec and storage"),
            tried.await.err().map(|error| error.message),
        ));
    }
    for studio in service.config.studios.keys() {
        if let Some(table) = service.table(studio).await {
            let stream = table.stream();
            let storage = service.storage(studio).await;
            let error = storage.retry(|| stream.arn()).await.err();
            results.push((
                format!("studio {studio}: stream"),
                error.map(|error| error.message),
            ));
        }
        if let Some(snapshots) = service.snapshots(studio).await {
            results.push((
                format!("studio {studio}: snapshots"),
                snapshots.get("check").await.err().map(|error| error.0),
            ));
        }
    }
    for secret in service.config.secrets() {
        let (Secret::Env(name) | Secret::Ssm(name)) = secret;
        results.push((
            format!("secret {name}"),
            service
                .secret(secret)
                .await
                .err()
                .map(|error| error.message),
        ));
    }
    let slips = slips(service).await.into_iter();
    results.extend(slips.map(|slip| ("config".into(), Some(slip))));
    if context.options.json {
        output::json(
            &results
                .iter()
                .map(|(what, error)| json!({"check": what, "error": error}))
                .collect::<Vec<_>>(),
        )?;
    } else {
        output::table(
            ["CHECK", "RESULT"],
            results
                .iter()
                .map(|(what, error)| [what.clone(), error.clone().unwrap_or("ok".into())]),
        )?;
    }
    let failed = results.iter().filter(|(_, error)| error.is_some()).count();
    ensure!(failed == 0, "{failed} of {} checks failed", results.len());
    Ok(())
}

pub async fn init_storage(context: &Context) -> Result<()> {
    for (name, studio) in &context.service.config.studios {
        let made = context.service.make_store(name).await;
        let verb = match made.with_context(|| format!("studio {name}"))? {
            Made::Now => "created",
            Made::Before => "found",
        };
        output::line(match &studio.storage {
            Storage::Sqlite(path) => format!("{name}: {verb} the file {}", path.display()),
            Storage::DynamoDb(table) => format!("{name}: {verb} the table {table}"),
            Storage::Memory => format!("{name}: `memory:` needs nothing made"),
        })?;
    }
    Ok(())
}
