//! Accepts connections.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context as _;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{connection, server::Server};

/// Absorbs a burst of connections without dropping handshakes. The kernel may cap it.
const BACKLOG: u32 = 8192;

/// `accept` fails when descriptors run out, and retrying at once would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Short, because tasks are drained first and only the last bytes of responses remain.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: &str) -> anyhow::Result<Self> {
        let bind = async {
            let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok::<_, std::io::Error>(Self { address: socket.local_addr()?, socket })
        };
        bind.await.with_context(|| format!("cannot listen on {address}"))
    }

    /// The bound address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop_signal` completes, then lets open requests finish.
    pub async fn serve(self, server: Arc<Server>, stop_signal: impl Future<Output = ()>) {
        let connections = TaskTracker::new();
        let shutdown = CancellationToken::new();
        let table = server.budgets().connections();
        let accept_loop = async {
            loop {
                match self.socket.accept().await {
                    Ok((stream, peer)) => {
                        let entry = table.add_connection().await;
                        let shutdown = shutdown.child_token();
                        connections.spawn(connection::handle_connection(server.clone(), stream, peer, entry, shutdown));
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                    }
                }
            }
        };
        tokio::select! {
            () = accept_loop => {}
            () = table.enforce_unadmitted_limit() => {}
            () = stop_signal => {}
        }
        drop(self.socket);
        shutdown.cancel();
        connections.close();
        if tokio::time::timeout(CLOSE_TIMEOUT, connections.wait()).await.is_err() {
            tracing::debug!("closing {} connections that are still busy", connections.len());
        }
    }
}
