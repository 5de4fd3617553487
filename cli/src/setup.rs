//! `check` and `storage init`.

use anyhow::{Context as _, Result, ensure};
use grantonce_adapters::Table;
use grantonce_service::config::{Secret, Storage};
use serde_json::json;

use crate::{Context, output};

pub async fn check(context: &Context) -> Result<()> {
    let service = &context.service;
    let mut results = Vec::new();
    for name in context.games() {
        let tried = async { service.game(name).await?.did_apply(0, "check").await };
        results.push((
            format!("game {name}: codec and storage"),
            tried.await.err().map(|error| error.message),
        ));
    }
    for (studio, config) in &service.config.studios {
        if let Storage::DynamoDb(table) = &config.storage {
            let stream = service.dynamodb(config, table).await.stream();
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
        let Storage::DynamoDb(table) = &studio.storage else {
            let storage = context.service.storage(name).await;
            let opened = storage.retry(|| storage.store().read("")).await;
            opened.with_context(|| format!("studio {name}"))?;
            output::line(format!("{name}: its storage is ready"))?;
            continue;
        };
        let created = context
            .service
            .dynamodb(studio, table)
            .await
            .create_table()
            .await
            .with_context(|| format!("table {table}"))?;
        output::line(format!(
            "{name}: {} the table {table}",
            if created == Table::Created {
                "created"
            } else {
                "found"
            }
        ))?;
    }
    Ok(())
}
