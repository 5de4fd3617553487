//! `grantonce serve`: the router on a local port, with the followers beside it.

use std::{path::Path, pin::pin, time::Duration};

use anyhow::{Context as _, Result};
use axum::{
    http::{HeaderValue, header::CONNECTION},
    middleware::map_response,
    response::Response,
};
use grantonce_service::{
    Service,
    config::{Storage, slips},
    follower::Followers,
    logs,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutStream;

use crate::{Context, DEFAULT_CONFIG, Options, output, sample};

/// How long a connection may stay idle, or take over its headers.
const HEADERS: Duration = Duration::from_secs(30);
/// How long a client may leave its reply unread.
const UNREAD: Duration = Duration::from_secs(10);
/// What a connection may hold of a request that waits its turn.
const BUFFER_BYTES: usize = 128 << 10;
/// Longer than any request takes.
const DRAIN: Duration = Duration::from_secs(5);

pub async fn serve(options: Options, listen: &str) -> Result<()> {
    let listener = TcpListener::bind(listen).await.with_context(|| {
        format!("cannot listen on {listen}; choose another address with --listen")
    })?;
    let url = format!("http://{}", listener.local_addr()?);
    let default = Path::new(DEFAULT_CONFIG);
    let sample_key = (options.config.is_none() && !default.exists())
        .then(|| sample::write(default))
        .transpose()?;
    let context = Context::load(options)?;
    let service = context.service.clone();
    service.check_environment().await?;
    if sample_key.is_some() {
        for studio in service.config.studios.keys() {
            service.make_store(studio).await?;
        }
    }
    let games: Vec<_> = service.config.games.keys().map(String::as_str).collect();
    context.require_stores(&games).await?;
    let _logging = logs::start_unblocking();
    set_up_games(&service).await?;
    let checked = service.clone();
    // A secret's store may be slow, and must not hold up the start.
    tokio::spawn(async move {
        for slip in slips(&checked).await {
            tracing::warn!(slip, "the config is unlikely to mean this");
        }
    });
    let followers = Followers::new(service.clone());
    let mut following = tokio::spawn(async move { followers.run().await });

    let mut stop = pin!(stop_signal()?);
    output::line(format!(
        "Listening on {url}, with the support page at {url}/console"
    ))?;
    if let Some(key) = sample_key {
        let receipt = r#"{"PurchaseId":"first-purchase","PlayerId":7,"ProductId":12345}"#;
        output::line(format!(
            "Grant a purchase:\n\n\
             curl {url}/v1/games/obby/receipts -H 'Authorization: Bearer {key}' -d '{receipt}'\n"
        ))?;
    }

    let router = grantonce_service::router(service).layer(map_response(close_if_unread));
    let router = TowerToHyperService::new(router);
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADERS)
        .max_buf_size(BUFFER_BYTES);
    loop {
        tokio::select! {
            () = &mut stop => break,
            // A server that sold with no follower would leave work unfinished, and say nothing.
            stopped = &mut following => match stopped.context("the follower has stopped")?? {},
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let _only_a_hint = stream.set_nodelay(true);
                    let mut stream = TimeoutStream::new(stream);
                    stream.set_write_timeout(Some(UNREAD));
                    let connection = http.serve_connection(TokioIo::new(Box::pin(stream)), router.clone());
                    tokio::spawn(connections.watch(connection));
                }
                // Most likely out of file descriptors, which passes as connections end.
                Err(error) => {
                    tracing::warn!(cause = error.to_string(), "a connection was not accepted");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    let _drained = tokio::time::timeout(DRAIN, connections.shutdown()).await;
    Ok(())
}

/// These answers can come before the body is read, and hyper may then drop the connection.
/// Unwarned, a client or a proxy would send its next request there.
async fn close_if_unread(mut response: Response) -> Response {
    if matches!(response.status().as_u16(), 400..=405 | 413) {
        response
            .headers_mut()
            .insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A failed probe stops the start. A store that is down does not.
async fn set_up_games(service: &Service) -> Result<()> {
    for name in service.config.games.keys() {
        service
            .game(name)
            .await
            .with_context(|| format!("game {name}"))?;
        if service.config.studios[service.studio_of(name)].storage == Storage::Memory {
            tracing::warn!(
                game = name,
                "storage is `memory:`, so every purchase is forgotten when this process ends"
            );
        }
    }
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
