//! Making the table, for those who do not deploy `infra/template.yaml`.

use std::time::Duration;

use aws_sdk_dynamodb::{
    Client,
    client::Waiters,
    types::{
        AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType,
        StreamSpecification, StreamViewType, TimeToLiveSpecification, TimeToLiveStatus,
    },
};
use grantonce_core::StoreResult;

use super::failed;
use crate::aws::SdkConfig;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Created,
    WasThere,
}

pub(super) async fn create(settings: &SdkConfig, name: &str) -> StoreResult<Table> {
    let client = Client::new(settings);
    let stream = StreamSpecification::builder()
        .stream_enabled(true)
        .stream_view_type(StreamViewType::NewImage);
    let mut create = client
        .create_table()
        .table_name(name)
        .billing_mode(BillingMode::PayPerRequest)
        .stream_specification(stream.build().map_err(failed)?);
    for (attribute, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
        let definition = AttributeDefinition::builder()
            .attribute_name(attribute)
            .attribute_type(ScalarAttributeType::S);
        let key = KeySchemaElement::builder()
            .attribute_name(attribute)
            .key_type(role);
        create = create
            .attribute_definitions(definition.build().map_err(failed)?)
            .key_schema(key.build().map_err(failed)?);
    }
    let table = match create
        .send()
        .await
        .map_err(|error| error.into_service_error())
    {
        Ok(_) => Table::Created,
        Err(error) if error.is_resource_in_use_exception() => Table::WasThere,
        Err(error) => return Err(failed(error)),
    };
    let ready = client.wait_until_table_exists().table_name(name);
    ready.wait(Duration::from_secs(120)).await.map_err(failed)?;
    turn_on_expiry(&client, name).await?;
    Ok(table)
}

async fn turn_on_expiry(client: &Client, name: &str) -> StoreResult<()> {
    let described = client.describe_time_to_live().table_name(name).send().await;
    let expiry = described.map_err(failed)?.time_to_live_description;
    let status = expiry.and_then(|expiry| expiry.time_to_live_status);
    if status.is_none_or(|status| status == TimeToLiveStatus::Disabled) {
        let on = TimeToLiveSpecification::builder()
            .attribute_name("ttl")
            .enabled(true);
        let update = client
            .update_time_to_live()
            .table_name(name)
            .time_to_live_specification(on.build().map_err(failed)?);
        update.send().await.map_err(failed)?;
    }
    Ok(())
}
