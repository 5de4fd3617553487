//! Making the table, for those who do not deploy `infra/template.yaml`.

use std::time::Duration;

use aws_sdk_dynamodb::{
    client::Waiters,
    types::{
        AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType,
        StreamSpecification, StreamViewType, TimeToLiveSpecification, TimeToLiveStatus,
    },
};
use grantonce_core::StoreResult;

use super::{DynamoStore, failed};

impl DynamoStore {
    /// Creates the table, on demand, with its stream and expiry. False if it was there already.
    pub async fn create_table(&self) -> StoreResult<bool> {
        let stream = StreamSpecification::builder()
            .stream_enabled(true)
            .stream_view_type(StreamViewType::NewImage);
        let mut create = (self
            .client
            .create_table()
            .table_name(&self.table)
            .billing_mode(BillingMode::PayPerRequest))
        .stream_specification(stream.build().map_err(failed)?);
        for (name, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
            let definition = AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(ScalarAttributeType::S);
            create = (create.attribute_definitions(definition.build().map_err(failed)?))
                .key_schema(
                    KeySchemaElement::builder()
                        .attribute_name(name)
                        .key_type(role)
                        .build()
                        .map_err(failed)?,
                );
        }
        let created = match create.send().await {
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_resource_in_use_exception()) =>
            {
                false
            }
            other => other.map(|_| true).map_err(failed)?,
        };
        self.client
            .wait_until_table_exists()
            .table_name(&self.table)
            .wait(Duration::from_secs(120))
            .await
            .map_err(failed)?;

        let expiry = self
            .client
            .describe_time_to_live()
            .table_name(&self.table)
            .send()
            .await
            .map_err(failed)?;
        if expiry
            .time_to_live_description
            .and_then(|it| it.time_to_live_status)
            .is_none_or(|it| it == TimeToLiveStatus::Disabled)
        {
            let on = TimeToLiveSpecification::builder()
                .attribute_name("ttl")
                .enabled(true)
                .build()
                .map_err(failed)?;
            self.client
                .update_time_to_live()
                .table_name(&self.table)
                .time_to_live_specification(on)
                .send()
                .await
                .map_err(failed)?;
        }
        Ok(created)
    }
}
