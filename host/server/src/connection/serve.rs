//! Runs hyper on an accepted socket.

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures::FutureExt as _;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    monitored_stream::MonitoredStream,
    tracked_body::TrackedBody,
    watchdog::{CloseReason, ConnectionActivity, Timeouts},
};
use crate::{
    capacity::{ConnectionEntry, ConnectionSlot, RequestLease},
    server::Server,
};

const MAX_HTTP1_BUFFER_BYTES: usize = 256 << 10;
const MAX_HTTP2_STREAMS: u32 = 256;

/// Detects a dead HTTP/2 peer, whose open streams would otherwise never end.
const HTTP2_PING_INTERVAL: Duration = Duration::from_secs(75);

pub(crate) async fn handle_connection(
    server: Arc<Server>,
    stream: TcpStream,
    peer: SocketAddr,
    entry: ConnectionEntry,
    shutdown: CancellationToken,
) {
    // With Nagle's algorithm, each small event of a stream would wait 40 ms for a delayed ACK.
    if stream.set_nodelay(true).is_err() {
        return;
    }
    let timeouts = Timeouts::from_config(&server.get_catalog().config.server);
    let slot = entry.slot().clone();
    let serve = async {
        match server.tls_acceptor() {
            None => Box::pin(serve_connection(server, stream, peer, slot, timeouts, shutdown)).await,
            Some(acceptor) => {
                if let Ok(Ok(stream)) = timeout(timeouts.read, Box::pin(acceptor.accept(stream))).await {
                    Box::pin(serve_connection(server, stream, peer, slot, timeouts, shutdown)).await;
                }
            }
        }
    };
    tokio::select! {
        biased;
        () = serve => {}
        () = entry.slot().wait_for_eviction() => {}
    }
}

async fn serve_connection<S>(
    server: Arc<Server>,
    stream: S,
    peer: SocketAddr,
    slot: Arc<ConnectionSlot>,
    timeouts: Timeouts,
    shutdown: CancellationToken,
) where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let activity = ConnectionActivity::new();
    let service = hyper::service::service_fn(|request: http::Request<_>| {
        let server = server.clone();
        let request_guard = activity.begin_request(request.version());
        let lease = RequestLease::new(server.budgets().clone(), slot.clone(), request.version());
        // Boxed, because this future is large and hyper moves it several times.
        async move {
            let response = server.handle_request(request, peer, lease.clone()).await;
            Ok::<_, Infallible>(response.map(|body| TrackedBody::new(body, request_guard, lease)))
        }
        .boxed()
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(MAX_HTTP1_BUFFER_BYTES);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(HTTP2_PING_INTERVAL)
        .max_concurrent_streams(MAX_HTTP2_STREAMS);
    let io = TokioIo::new(MonitoredStream::new(stream, activity.clone(), slot.clone()));
    let mut connection = pin!(builder.serve_connection(io, service));

    // A separate task, so that the connection's frequent wake-ups do not poll the watchdog.
    let watchdog = AbortOnDropHandle::new(tokio::spawn(activity.clone().run_watchdog(timeouts, shutdown)));
    let close_reason = tokio::select! {
        biased;
        _ = &mut connection => return,
        close_reason = watchdog => close_reason,
    };
    match close_reason {
        Ok(CloseReason::HeaderTimeout) => activity.record_header_timeout(),
        Ok(CloseReason::IdleTimeout | CloseReason::Shutdown) => connection.as_mut().graceful_shutdown(),
        Ok(CloseReason::WriteTimeout) | Err(_) => return,
    }
    let _ = timeout(timeouts.read, connection).await;
}
