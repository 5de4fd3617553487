//! Snapshots in Redis or Valkey, alone or as a cluster: one hash a player.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use grantonce_core::{Put, Snapshots, StoreError, StoreResult, Version, limits};
use redis::{
    Client, Cmd, FromRedisValue, RedisError, RedisResult,
    aio::{ConnectionManager, ConnectionManagerConfig},
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
};
use tokio::sync::OnceCell;

// A version is two numbers of fixed width, so text order is version order.
const PUT: &str = "
    if (redis.call('HGET', KEYS[1], 'version') or '') > ARGV[1] then return -1 end
    redis.call('HSET', KEYS[1], 'version', ARGV[1], 'bytes', ARGV[2])
    redis.call('PEXPIRE', KEYS[1], ARGV[3])
    return redis.call('HGET', KEYS[1], 'news')";

const NUDGE: &str = "
    local news = tonumber(redis.call('HGET', KEYS[1], 'news')) or -1
    if tonumber(ARGV[1]) > news then redis.call('HSET', KEYS[1], 'news', ARGV[1]) end
    if redis.call('TTL', KEYS[1]) < 0 then redis.call('EXPIRE', KEYS[1], 60) end";

const WAIT: Duration = Duration::from_secs(2);

/// Enough to follow a slot that is moving to another node.
const CLUSTER_RETRIES: u32 = 3;

pub struct RedisSnapshots {
    url: Box<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>,
    connection: OnceCell<Connection>,
}

#[derive(Clone)]
enum Connection {
    Single(ConnectionManager),
    Cluster(ClusterConnection),
}

impl Connection {
    /// The server at the URL says whether it is one node of a cluster.
    async fn open(url: &str) -> RedisResult<Self> {
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(Some(WAIT))
            .set_response_timeout(Some(WAIT));
        let mut single = ConnectionManager::new_with_config(Client::open(url)?, config).await?;
        let info: RedisResult<String> = redis::cmd("INFO")
            .arg("cluster")
            .query_async(&mut single)
            .await;
        match info {
            Ok(info) if info.contains("cluster_enabled:1") => {}
            // A server may forbid `INFO`, and still keep snapshots.
            Err(error) if error.code().is_none() => return Err(error),
            _ => return Ok(Self::Single(single)),
        }
        let cluster = ClusterClient::builder([url])
            .retries(CLUSTER_RETRIES)
            .min_retry_wait(10)
            .connection_timeout(WAIT)
            .response_timeout(WAIT);
        Ok(Self::Cluster(
            cluster.build()?.get_async_connection().await?,
        ))
    }
}

fn failed(error: RedisError) -> StoreError {
    StoreError(format!("Redis: {error}"))
}

fn name(key: &str) -> String {
    format!("grantonce:{key}")
}

fn script(text: &str, key: &str) -> Cmd {
    let mut command = redis::cmd("EVAL");
    command.arg(text).arg(1).arg(name(key));
    command
}

impl RedisSnapshots {
    /// Takes a `redis://` or, for TLS, a `rediss://` URL; for a cluster, that of any node. It
    /// connects on first use, and again after a failure.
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

    async fn run<T: FromRedisValue>(&self, command: &Cmd) -> StoreResult<T> {
        let connect = || async {
            let url = (self.url)().await.map_err(StoreError)?;
            Connection::open(&url).await.map_err(failed)
        };
        let answer = match self.connection.get_or_try_init(connect).await?.clone() {
            Connection::Single(mut connection) => command.query_async(&mut connection).await,
            Connection::Cluster(mut connection) => command.query_async(&mut connection).await,
        };
        answer.map_err(failed)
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
        let mut put = script(PUT, key);
        put.arg(format!("{:020}{:020}", version.epoch, version.count))
            .arg(bytes)
            .arg(life.as_millis() as u64);
        let news: Option<i64> = self.run(&put).await?;
        Ok(match news.map(u64::try_from).transpose() {
            Ok(news) => Put::Kept { news },
            Err(_) => Put::Superseded,
        })
    }

    async fn get(&self, key: &str) -> StoreResult<Option<Vec<u8>>> {
        self.run(redis::cmd("HGET").arg(name(key)).arg("bytes"))
            .await
    }

    async fn nudge(&self, key: &str, news: u64) -> StoreResult<()> {
        self.run(script(NUDGE, key).arg(news)).await
    }
}
