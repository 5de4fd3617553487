//! The calls on items, sent with the SDK's own endpoint rules, signer and connector but without its
//! request pipeline. `docs/performance.md` says what that would cost.

use std::time::{Duration, SystemTime};

use aws_sdk_dynamodb::config::{
    Credentials, ProvideCredentials,
    endpoint::{DefaultResolver, Params, ResolveEndpoint},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4,
};
use aws_smithy_http_client::Connector;
use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{http::HttpConnector, orchestrator::HttpRequest},
};
use aws_smithy_types::byte_stream::ByteStream;
use aws_types::service_config::ServiceConfigKey;
use grantonce_core::StoreError;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::{
    aws::{CALL_TIMEOUT, SdkConfig, TLS, describe},
    failure::Failure,
};

/// Credentials are fetched again this long before they expire, and at least this often.
const CREDENTIALS_MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Client {
    settings: SdkConfig,
    connector: Connector,
    url: OnceCell<String>,
    credentials: Mutex<Option<(Credentials, SystemTime)>>,
}

pub(super) fn cause(text: &str) -> StoreError {
    StoreError(format!("DynamoDB: {text}"))
}

impl Client {
    pub fn new(settings: &SdkConfig) -> Self {
        let connector = Connector::builder().tls_provider(TLS).build();
        Self {
            settings: settings.clone(),
            connector,
            url: OnceCell::new(),
            credentials: Mutex::default(),
        }
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        operation: &str,
        input: &Value,
    ) -> Result<T, Failure> {
        let signed = self.signed(operation, input.to_string().into()).await;
        let request = signed.map_err(|error| Failure::Rejected(cause(&describe(&*error))))?;
        let exchange = async {
            let response = self.connector.call(request).await?;
            let status = response.status().as_u16();
            let body = ByteStream::new(response.into_body()).collect().await?;
            Ok::<_, BoxError>((status, body.into_bytes()))
        };
        let answer = tokio::time::timeout(CALL_TIMEOUT, exchange).await;
        let answer = answer.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let (status, body) = answer.map_err(|error| Failure::Unknown(cause(&describe(&*error))))?;
        if status != 200 {
            return Err(refusal(status, &body));
        }
        serde_json::from_slice(&body).map_err(|error| {
            Failure::Unknown(cause(&format!("its answer cannot be read: {error}")))
        })
    }

    async fn signed(&self, operation: &str, body: Vec<u8>) -> Result<HttpRequest, BoxError> {
        let url = self.url.get_or_try_init(|| self.endpoint()).await?;
        let identity = self.credentials().await?.into();
        let region = self
            .settings
            .region()
            .ok_or("no Region is set: set AWS_REGION")?;
        let params = v4::SigningParams::builder()
            .identity(&identity)
            .region(region.as_ref())
            .name("dynamodb")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let target = format!("DynamoDB_20120810.{operation}");
        let headers = [
            ("content-type", "application/x-amz-json-1.0"),
            ("x-amz-target", target.as_str()),
        ];
        let signable =
            SignableRequest::new("POST", url, headers.into_iter(), SignableBody::Bytes(&body))?;
        let signature = sign(signable, &params.into())?;
        let mut request = http::Request::post(url);
        for (name, value) in headers.into_iter().chain(signature.output().headers()) {
            request = request.header(name, value);
        }
        Ok(request.body(body.into())?.try_into()?)
    }

    async fn endpoint(&self) -> Result<String, BoxError> {
        let settings = &self.settings;
        let key = ServiceConfigKey::builder()
            .service_id("DynamoDB")
            .env("AWS_ENDPOINT_URL")
            .profile("endpoint_url")
            .build()?;
        let given = settings
            .service_config()
            .and_then(|config| config.load_config(key))
            .or(settings.endpoint_url().map(str::to_owned));
        let params = (Params::builder()
            .set_region(settings.region().map(ToString::to_string))
            .set_endpoint(given))
        .set_use_fips(settings.use_fips())
        .set_use_dual_stack(settings.use_dual_stack());
        Ok(format!(
            "{}/",
            DefaultResolver::new()
                .resolve_endpoint(&params.build()?)
                .await?
                .url()
                .trim_end_matches('/')
        ))
    }

    async fn credentials(&self) -> Result<Credentials, BoxError> {
        let mut cached = self.credentials.lock().await;
        let now = SystemTime::now();
        if let Some((credentials, _)) = cached.as_ref().filter(|(_, until)| *until > now) {
            return Ok(credentials.clone());
        }
        let fresh = self
            .settings
            .credentials_provider()
            .ok_or("no AWS credentials are set")?
            .provide_credentials()
            .await?;
        let until = fresh.expiry().map_or(now + CREDENTIALS_MARGIN, |expiry| {
            expiry - CREDENTIALS_MARGIN
        });
        Ok(cached.insert((fresh, until)).0.clone())
    }
}

/// Names only the error's type: the message of a signature error quotes the request, with its
/// session token.
fn refusal(status: u16, body: &[u8]) -> Failure {
    let output: Value = serde_json::from_slice(body).unwrap_or_default();
    let kind = output["__type"]
        .as_str()
        .and_then(|kind| kind.rsplit('#').next());
    match kind {
        // A 400 is DynamoDB's own "no". After a 5xx, a write may have landed.
        Some(kind) if status == 400 => Failure::Rejected(cause(kind)),
        _ => Failure::Unknown(cause(&format!(
            "HTTP {status} {}",
            kind.unwrap_or_default()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use aws_config::Region;

    use super::*;

    #[tokio::test]
    async fn the_endpoint_is_the_one_that_the_sdk_would_use() {
        for (region, url) in [
            ("eu-west-1", "https://dynamodb.eu-west-1.amazonaws.com/"),
            (
                "cn-north-1",
                "https://dynamodb.cn-north-1.amazonaws.com.cn/",
            ),
        ] {
            assert_eq!(
                Client::new(&SdkConfig::builder().region(Region::new(region)).build())
                    .endpoint()
                    .await
                    .unwrap(),
                url
            );
        }
    }
}
