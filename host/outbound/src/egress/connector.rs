//! Opens the connections of one pool: TCP, then a proxy's tunnel, then TLS.

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::{BoxFuture, Ready, ready};
use http::Uri;
use hyper_util::{
    client::legacy::connect::{Connected, HttpConnector, dns::Name},
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use warren_host_a2a::Id;
use warren_host_budget::Budget;
use warren_host_config::ConfigDuration;

use super::{
    origin::Origin,
    proxy::Proxy,
    resolver::Resolver,
    route::{Route, Router},
    stream::{BoxedIo, EgressStream},
    tunnel::open_tunnel,
};
use crate::error::{Code, Error, Result};

/// Longer than the pool keeps an idle connection, which holds a permit.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(10);
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pool continues a connection attempt whose request found another connection, so each needs its own timeout.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const TCP_KEEPALIVE: Duration = Duration::from_secs(60);
const MAX_TUNNEL_ATTEMPTS: usize = 3;

pub(super) struct Dialer {
    pub tenant: Id,
    pub connections: Budget,
    pub resolver: Resolver,
    pub router: Router,
    pub origin_tls: Arc<ClientConfig>,
    pub proxy_tls: Arc<ClientConfig>,
}

impl Dialer {
    async fn open_stream(&self, uri: &Uri) -> Result<EgressStream> {
        let permit = self.connections.acquire(&self.tenant, 1, PERMIT_TIMEOUT).await?;
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.connect_to_origin(uri)).await;
        let (io, connected) = handshake.map_err(|_| {
            Code::Unavailable.with_message(format_args!("no connection within {}", ConfigDuration(HANDSHAKE_TIMEOUT)))
        })??;
        Ok(EgressStream::new(io, connected, permit))
    }

    async fn connect_to_origin(&self, uri: &Uri) -> Result<(BoxedIo, Connected)> {
        let origin = Origin::from_uri(uri)?;
        let io = match self.router.select_route(&origin, &self.resolver).await? {
            Route::Direct(addresses) => connect_tcp(addresses, origin.port).await?,
            Route::Forward(proxy) => return Ok((self.connect_to_proxy(proxy).await?, Connected::new().proxy(true))),
            Route::Tunnel(proxy, targets) => self.connect_through_tunnel(proxy, &targets).await?,
        };
        if origin.tls { start_tls(io, &origin, &self.origin_tls).await } else { Ok((io, Connected::new())) }
    }

    /// The operator chose the proxy, so the address policy does not apply to its own address.
    async fn connect_to_proxy(&self, Proxy { origin, .. }: &Proxy) -> Result<BoxedIo> {
        let connect = async {
            let io = connect_tcp(self.resolver.resolve_host(&origin.host).await?, origin.port).await?;
            if origin.tls { Ok(start_tls(io, origin, &self.proxy_tls).await?.0) } else { Ok(io) }
        };
        connect.await.map_err(|error: Error| error.with_context("cannot connect to the outbound proxy"))
    }

    /// Returns the error of the first target if all fail.
    async fn connect_through_tunnel(&self, proxy: &Proxy, targets: &[String]) -> Result<BoxedIo> {
        let mut first_error = None;
        for target in targets.iter().take(MAX_TUNNEL_ATTEMPTS) {
            match open_tunnel(self.connect_to_proxy(proxy).await?, proxy, target).await {
                Ok(io) => return Ok(io),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| Code::Unavailable.with_message("the name has no address")))
    }
}

/// Connects to exactly one of `addresses`, which prevents DNS rebinding. `HttpConnector` provides Happy Eyeballs.
async fn connect_tcp(addresses: Vec<IpAddr>, port: u16) -> Result<BoxedIo> {
    let addresses = addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect();
    let mut connector = HttpConnector::new_with_resolver(FixedResolver(addresses));
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(TCP_CONNECT_TIMEOUT));
    connector.set_keepalive(Some(TCP_KEEPALIVE));
    let uri = format!("http://resolved.invalid:{port}").parse().map_err(|error| Code::Invalid.with_message(error))?;
    Ok(Box::new(connector.call(uri).await.map_err(|error| Error::from_source_chain(&error))?))
}

async fn start_tls(io: BoxedIo, origin: &Origin, config: &Arc<ClientConfig>) -> Result<(BoxedIo, Connected)> {
    let server_name = ServerName::try_from(origin.host.trim_matches(['[', ']']).to_owned())
        .map_err(|error| Code::Invalid.with_message(error))?;
    let handshake = TlsConnector::from(config.clone()).connect(server_name, TokioIo::new(io));
    let stream = handshake.await.map_err(|error| Error::from_source_chain(&error))?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    Ok((Box::new(TokioIo::new(stream)), if is_http2 { Connected::new().negotiated_h2() } else { Connected::new() }))
}

#[derive(Clone)]
struct FixedResolver(Vec<SocketAddr>);

impl Service<Name> for FixedResolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.clone().into_iter()))
    }
}

#[derive(Clone)]
pub(super) struct Connector(Arc<Dialer>);

impl From<Dialer> for Connector {
    fn from(dialer: Dialer) -> Self {
        Self(Arc::new(dialer))
    }
}

impl Service<Uri> for Connector {
    type Response = EgressStream;
    type Error = Error;
    type Future = BoxFuture<'static, Result<EgressStream>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let dialer = self.0.clone();
        Box::pin(async move { dialer.open_stream(&uri).await })
    }
}
