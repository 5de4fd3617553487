//! Snapshots in Redis or Valkey: one hash a player.

use std::{sync::LazyLock, time::Duration};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use grantonce_core::{Put, Snapshots, StoreError, StoreResult, Version, limits};
use redis::{
    Client, RedisError, Script,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use tokio::sync::OnceCell;

// A version is two numbers of fixed width, so text order is version order.
static PUT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if (redis.call('HGET', KEYS[1], 'version') or '') > ARGV[1] then return -1 end
         redis.call('HSET', KEYS[1], 'version', ARGV[1], 'bytes', ARGV[2])
         redis.call('PEXPIRE', KEYS[1], ARGV[3])
         return redis.call('HDEL', KEYS[1], 'nudged')",
    )
});

static NUDGE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('HSET', KEYS[1], 'nudged', 1)
         if redis.call('TTL', KEYS[1]) < 0 then redis.call('EXPIRE', KEYS[1], 60) end",
    )
});

pub struct RedisSnapshots {
    url: Box<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>,
    connection: OnceCell<ConnectionManager>,
}

fn failed(error: RedisError) -> StoreError {
    StoreError(format!("Redis: {error}"))
}

fn name(key: &str) -> String {
    format!("grantonce:{key}")
}

impl RedisSnapshots {
    /// Takes a `redis://` or, for TLS, a `rediss://` URL. It connects on first use, and again after
    /// a failure.
    pub fn new(url: &str) -> Self {
        let url = url.to_owned();
        Self::with_url_from(move || std::future::ready(Ok(url.clone())))
    }

    /// For a URL that must be fetched. Until it can be, the store is down, which stops no sale.
    pub fn with_url_from<F: Future<Output = Result<String, String>> + Send + 'static>(
        url: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            url: Box::new(move || Box::pin(url())),
            connection: OnceCell::new(),
        }
    }

    async fn connection(&self) -> StoreResult<ConnectionManager> {
        let connect = || async {
            let client = Client::open((self.url)().await.map_err(StoreError)?).map_err(failed)?;
            let wait = Some(Duration::from_secs(2));
            let config = ConnectionManagerConfig::new()
                .set_number_of_retries(0)
                .set_connection_timeout(wait)
                .set_response_timeout(wait);
            ConnectionManager::new_with_config(client, config)
                .await
                .map_err(failed)
        };
        self.connection.get_or_try_init(connect).await.cloned()
    }
}

#[async_trait]
impl Snapshots for RedisSnapshots {
    async fn put(
        &self,
        key: &str,
        version: Version,
        bytes: &[u8],
        life: Duration,
    ) -> StoreResult<Put> {
        if bytes.len() > limits::RECORD_BYTES {
            return Ok(Put::TooLarge);
        }
        let mut put = PUT.key(name(key));
        put.arg(format!("{:020}{:020}", version.epoch, version.count))
            .arg(bytes)
            .arg(life.as_millis() as u64);
        Ok(
            match put
                .invoke_async::<i8>(&mut self.connection().await?)
                .await
                .map_err(failed)?
            {
                0 => Put::Kept,
                1 => Put::Nudged,
                _ => Put::Superseded,
            },
        )
    }

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>> {
        redis::cmd("HGET")
            .arg(name(key))
            .arg("bytes")
            .query_async(&mut self.connection().await?)
            .await
            .map_err(failed)
    }

    async fn nudge(&self, key: &str) -> StoreResult<()> {
        NUDGE
            .key(name(key))
            .invoke_async(&mut self.connection().await?)
            .await
            .map_err(failed)
    }
}
