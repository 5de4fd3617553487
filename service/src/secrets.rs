//! Looking secrets up, in the environment or in SSM Parameter Store.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use grantonce_adapters::{
    aws::{self, SdkConfig},
    system,
};
use grantonce_core::{Deadline, Reason, Result, StoreError, StoreResult};
use ring::digest;
use tokio::sync::{Mutex, OnceCell};

use crate::config::{Config, Secret};

/// How soon a rotated parameter takes effect.
const FRESH: Duration = Duration::from_secs(300);
/// How soon a parameter that could not be read is asked for again.
const RETRY: Duration = Duration::from_secs(2);
/// Leaves a request time for its own work.
const PATIENCE: Duration = Duration::from_millis(1_500);

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes)
        .as_ref()
        .try_into()
        .expect("SHA-256 has 32 bytes")
}

pub(crate) struct Secrets {
    client: OnceCell<aws_sdk_ssm::Client>,
    parameters: BTreeMap<String, Mutex<Option<Fetched>>>,
}

struct Fetched {
    value: Result<String>,
    until: Instant,
}

impl Secrets {
    pub fn of(config: &Config) -> Self {
        let mut parameters = BTreeMap::new();
        for secret in config.secrets() {
            if let Secret::Ssm(path) = secret {
                parameters.insert(path.clone(), Mutex::default());
            }
        }
        Self {
            client: OnceCell::new(),
            parameters,
        }
    }

    /// `aws` is awaited only if a parameter must be fetched.
    pub async fn get(
        &self,
        secret: &Secret,
        aws: impl Future<Output = &SdkConfig>,
    ) -> Result<String> {
        match secret {
            Secret::Env(name) => usable(
                std::env::var(name).ok(),
                &format!("the environment variable {name}"),
            ),
            Secret::Ssm(path) => self.parameter(path, aws).await,
        }
    }

    async fn parameter(&self, path: &str, aws: impl Future<Output = &SdkConfig>) -> Result<String> {
        let mut known = self.parameters[path].lock().await;
        if let Some(fetched) = &*known
            && fetched.until > Instant::now()
        {
            return fetched.value.clone();
        }
        let build = || async { aws_sdk_ssm::Client::new(aws.await) };
        let client = self.client.get_or_init(build).await;
        let runtime = system();
        let answer = Deadline::new(&*runtime, PATIENCE)
            .retry(|| fetch(client, path))
            .await;
        let place = format!("the SSM parameter {path}");
        let last = known.take().and_then(|fetched| fetched.value.ok());
        let (value, life) = match (answer, last) {
            (Ok(Some(value)), _) => (usable(Some(value), &place), FRESH),
            // Deleting a parameter revokes it.
            (Ok(None), _) => (usable(None, &place), RETRY),
            // An outage of SSM must not stop sales, so the last value stands.
            (Err(_), Some(last)) => (Ok(last), FRESH / 10),
            (Err(error), None) => {
                let why = format!("{place} cannot be read: {error}");
                (Err(Reason::Unavailable.because(why)), RETRY)
            }
        };
        let until = Instant::now() + life;
        known.insert(Fetched { value, until }).value.clone()
    }
}

async fn fetch(client: &aws_sdk_ssm::Client, path: &str) -> StoreResult<Option<String>> {
    let request = client.get_parameter().name(path).with_decryption(true);
    match request
        .send()
        .await
        .map_err(|error| error.into_service_error())
    {
        Ok(output) => Ok(output.parameter.and_then(|parameter| parameter.value)),
        Err(error) if error.is_parameter_not_found() => Ok(None),
        Err(error) => Err(StoreError(aws::describe(&error))),
    }
}

fn usable(value: Option<String>, place: &str) -> Result<String> {
    match value.as_deref().map(str::trim) {
        None | Some("") => {
            Err(Reason::Unavailable.because(format!("{place} is not set, or is empty")))
        }
        Some(value) => Ok(value.to_owned()),
    }
}
