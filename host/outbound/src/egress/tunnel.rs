//! Opens a tunnel over a connection to a proxy.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::{Ready, ready};
use http::{Request, StatusCode, Uri, header};
use http_body_util::Empty;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use tower_service::Service;

use super::{
    proxy::{Proxy, ProxyProtocol},
    stream::BoxedIo,
};
use crate::error::{BoxError, Code, Error, Result};

/// `target` is `host:port`.
pub(super) async fn open_tunnel(io: BoxedIo, proxy: &Proxy, target: &str) -> Result<BoxedIo> {
    let result = match proxy.protocol {
        ProxyProtocol::Http | ProxyProtocol::Https => send_connect_request(io, proxy, target).await,
        ProxyProtocol::Socks5 => send_socks_request(io, proxy, target).await,
    };
    result.map_err(|error| {
        Error::from_source_chain(&*error).with_context(format_args!("the proxy opened no tunnel to {target}"))
    })
}

/// hyper-util's `Tunnel` reports no status, and discards the first bytes of a server that sends first, as in h2c.
async fn send_connect_request(io: BoxedIo, proxy: &Proxy, target: &str) -> Result<BoxedIo, BoxError> {
    let mut request = Request::connect(target).header(header::HOST, target).body(Empty::<Bytes>::new())?;
    request.headers_mut().extend(proxy.build_authorization().map(|value| (header::PROXY_AUTHORIZATION, value)));
    let (mut sender, connection) =
        hyper::client::conn::http1::Builder::new().title_case_headers(true).handshake(io).await?;
    let upgrade = async {
        let response = sender.send_request(request).await?;
        let hint = match response.status() {
            status if status.is_success() => return Ok(hyper::upgrade::on(response).await?),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => "; check the credentials in the proxy's URL",
            _ => "",
        };
        Err(BoxError::from(Code::Unavailable.with_message(format_args!("HTTP {}{hint}", response.status()))))
    };
    let drive_connection = async { connection.with_upgrades().await.map_err(BoxError::from) };
    let (upgraded, ()) = tokio::try_join!(upgrade, drive_connection)?;
    Ok(Box::new(upgraded))
}

async fn send_socks_request(io: BoxedIo, proxy: &Proxy, target: &str) -> Result<BoxedIo, BoxError> {
    let mut socks = SocksV5::new(Uri::default(), OpenConnection(Some(io)));
    if let Some((user, password)) = proxy.credentials.clone() {
        socks = socks.with_auth(user, password);
    }
    Ok(socks.call(format!("http://{target}").parse()?).await?)
}

/// A connector that returns a connection that is already open.
struct OpenConnection(Option<BoxedIo>);

impl Service<Uri> for OpenConnection {
    type Response = BoxedIo;
    type Error = Error;
    type Future = Ready<Result<BoxedIo>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().ok_or_else(|| Code::Unavailable.with_message("the connection is already in use")))
    }
}
