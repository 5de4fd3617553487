//! Real parts for tests and benchmarks: the built binaries, a DynamoDB server, Redis, and stand-ins
//! on loopback for the AWS services that have no local server.

mod api;
mod aws;
mod lambda;
mod redis;
mod roblox;
pub mod sample;
mod site;
mod tls;

use std::{
    future::IntoFuture,
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use api::{Api, Reply};
pub use aws::{Aws, Call};
pub use lambda::{Lambda, http_event};
pub use redis::Redis;
pub use roblox::*;
pub use serde_json::{Value, json};
pub use site::{CONFIG, Process, Ran, Server, Site, binary, root};
pub use tls::Certificate;
use tokio::{net::TcpListener, runtime::Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

fn listen() -> (TcpListener, u16) {
    let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Serves a router on loopback for the rest of the test, and returns its `host:port`.
pub fn host(router: axum::Router) -> String {
    use axum::serve::ListenerExt;
    let (listener, port) = listen();
    let router = router.layer(axum::extract::DefaultBodyLimit::disable());
    RUNTIME.spawn(
        axum::serve(
            listener.tap_io(|stream| stream.set_nodelay(true).unwrap()),
            router,
        )
        .into_future(),
    );
    format!("127.0.0.1:{port}")
}

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it did not happen within a minute"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs `work` on so many threads at once.
pub fn in_parallel<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads)
            .map(|index| scope.spawn(move || work(index)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn receipt(player: i64, id: impl ToString) -> Value {
    json!({"PurchaseId": id.to_string(), "PlayerId": player, "ProductId": 12345})
}

/// A receipt with every field, at the sizes that Roblox sends.
pub fn full_receipt(player: i64) -> Value {
    json!({
        "PurchaseId": format!("{:032x}", fastrand::u128(..)), "PlayerId": player, "ProductId": 12345, "CurrencySpent": 49,
        "PlaceIdWherePurchased": 109_983_668_079_237u64, "CurrencyType": "Robux", "ProductPurchaseChannel": "InExperience",
    })
}
