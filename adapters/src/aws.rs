//! AWS settings, from the standard `AWS_*` variables, with the timeouts that the SDK leaves unset.

use std::{error::Error, time::Duration};

pub use aws_config::SdkConfig;
use aws_config::{Region, retry::RetryConfig, sts::AssumeRoleProvider, timeout::TimeoutConfig};
use aws_sdk_dynamodb::config::{SharedCredentialsProvider, SharedHttpClient};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};

/// The SDK's retries are off: it would repeat a write that may have landed and report only the last attempt.
/// The core retries instead.
pub async fn settings() -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(1))
        .operation_timeout(Duration::from_millis(1_500));
    aws_config::from_env()
        .http_client(http_client())
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build())
        .load()
        .await
}

pub fn http_client() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring)).build_https()
}

/// The same settings for another Region, or through a role in another account.
pub async fn elsewhere(settings: &SdkConfig, region: Option<String>, role: Option<String>) -> SdkConfig {
    let mut changed = settings.to_builder();
    if let Some(region) = region {
        changed = changed.region(Region::new(region));
    }
    if let Some(role) = role {
        let assumed = AssumeRoleProvider::builder(role).session_name("grantonce").configure(settings).build().await;
        changed = changed.credentials_provider(SharedCredentialsProvider::new(assumed));
    }
    changed.build()
}

/// An SDK error's own text is only "service error"; the cause is in its sources.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}
