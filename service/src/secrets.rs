//! Looking secrets up, in the environment or in SSM Parameter Store.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use grantonce_adapters::aws;
use grantonce_core::{Reason, Result};
use ring::digest;
use tokio::sync::{Mutex, OnceCell};

use crate::{
    Service,
    config::{Config, Secret},
};

/// How soon a rotated parameter takes effect.
const FRESH: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_secs(2);

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes)
        .as_ref()
        .try_into()
        .expect("SHA-256 has 32 bytes")
}

pub(crate) struct Parameters {
    client: OnceCell<aws_sdk_ssm::Client>,
    known: BTreeMap<String, Mutex<Option<Fetched>>>,
}

struct Fetched {
    value: Result<String>,
    until: Instant,
}

impl Parameters {
    pub fn of(config: &Config) -> Self {
        let paths = config.secrets().filter_map(|secret| {
            if let Secret::Ssm(path) = secret {
                Some(path.clone())
            } else {
                None
            }
        });
        Self {
            client: OnceCell::new(),
            known: paths.map(|path| (path, Mutex::default())).collect(),
        }
    }
}

fn usable(value: Option<String>, place: String) -> Result<String> {
    let value = value
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty());
    value.ok_or_else(|| Reason::Unavailable.because(format!("{place} is not set, or is empty")))
}

impl Service {
    /// The value of a secret that the config names.
    pub async fn secret(&self, secret: &Secret) -> Result<String> {
        let path = match secret {
            Secret::Env(name) => {
                return usable(
                    std::env::var(name).ok(),
                    format!("the environment variable {name}"),
                );
            }
            Secret::Ssm(path) => path,
        };
        let mut known = self.parameters.known[path].lock().await;
        if let Some(fetched) = known
            .as_ref()
            .filter(|fetched| fetched.until > Instant::now())
        {
            return fetched.value.clone();
        }
        let client = self
            .parameters
            .client
            .get_or_init(|| async { aws_sdk_ssm::Client::new(self.aws().await) })
            .await;
        let place = format!("the SSM parameter {path}");
        let (value, life) = match client
            .get_parameter()
            .name(path)
            .with_decryption(true)
            .send()
            .await
        {
            Ok(output) => (
                usable(
                    output.parameter.and_then(|parameter| parameter.value),
                    place,
                ),
                FRESH,
            ),
            // Deleting a parameter revokes it.
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_parameter_not_found()) =>
            {
                (usable(None, place), RETRY)
            }
            // An outage of SSM must not stop sales, so the last value stands.
            Err(error) => match known.take().and_then(|fetched| fetched.value.ok()) {
                Some(last) => (Ok(last), FRESH / 10),
                None => (
                    Err(Reason::Unavailable
                        .because(format!("{place} cannot be read: {}", aws::describe(&error)))),
                    RETRY,
                ),
            },
        };
        known
            .insert(Fetched {
                value,
                until: Instant::now() + life,
            })
            .value
            .clone()
    }

    /// A missing variable is a mistake in the deployment, so it is found before the first request.
    pub async fn check_environment(&self) -> Result<()> {
        for secret in self
            .config
            .secrets()
            .filter(|secret| matches!(secret, Secret::Env(_)))
        {
            self.secret(secret).await?;
        }
        Ok(())
    }
}
