//! AWS settings, from the standard `AWS_*` variables, with the timeouts that the SDK leaves unset.

use std::{error::Error, time::Duration};

pub use aws_config::SdkConfig;
use aws_config::{Region, retry::RetryConfig, sts::AssumeRoleProvider, timeout::TimeoutConfig};
use aws_sdk_dynamodb::config::{SharedCredentialsProvider, SharedHttpClient};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};

pub(crate) const TLS: Provider = Provider::Rustls(CryptoMode::Ring);
/// Half of the core's patience, so that there is time for another try.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_millis(1_500);

/// The SDK's retries are off: they back off from a second, and the core retries within its own
/// deadline.
pub async fn settings() -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(1))
        .operation_timeout(CALL_TIMEOUT);
    aws_config::from_env()
        .http_client(http_client())
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build())
        .load()
        .await
}

pub fn http_client() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new()
        .tls_provider(TLS)
        .build_https()
}

/// The same settings for another Region, or through a role in another account.
pub async fn elsewhere(
    settings: &SdkConfig,
    region: Option<String>,
    role: Option<String>,
) -> SdkConfig {
    let mut changed = settings.to_builder();
    if let Some(region) = region {
        changed = changed.region(Region::new(region));
    }
    if let Some(role) = role {
        let assumed = AssumeRoleProvider::builder(role)
            .session_name("grantonce")
            .configure(settings)
            .build()
            .await;
        changed = changed.credentials_provider(SharedCredentialsProvider::new(assumed));
    }
    changed.build()
}

/// An SDK error's own text is only "service error"; the cause is in its sources.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut causes: Vec<_> = std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}
