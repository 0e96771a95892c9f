//! Requests over real connections. No name resolves, so they can reach only the tests' loopback servers.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt as _, stream};
use http::{HeaderMap, Request, Response, Version};
use http_body_util::{BodyExt as _, Full};
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    egress::{client::EgressClient, policy::EgressPolicy, proxy::ProxyEnvironment},
    error::{Code, Result},
};

const TIMEOUT: Duration = Duration::from_secs(90);

type Connection = BufReader<TcpStream>;

fn create_client(proxy_url: &str) -> EgressClient {
    let environment = ProxyEnvironment::read(|name| (name == "ALL_PROXY").then(|| proxy_url.into()));
    EgressClient::with_environment(environment, |_| Err(io::Error::other("no such name"))).unwrap()
}

/// Returns the server's `host:port`.
async fn start_server<F: Future<Output = ()> + Send + 'static>(
    serve_connection: impl Fn(Connection) -> F + Send + Sync + 'static,
) -> (String, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let accept_task = tokio::spawn(async move {
        loop {
            tokio::spawn(serve_connection(BufReader::new(listener.accept().await.unwrap().0)));
        }
    });
    (address, AbortOnDropHandle::new(accept_task))
}

/// Responds with the trailer `grpc-status: 0`, except that a response to `/hang` never starts.
async fn serve_h2c(connection: Connection) {
    let service = service_fn(async |request: Request<_>| {
        if request.uri().path() == "/hang" {
            std::future::pending::<()>().await;
        }
        let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), "0".parse().unwrap())]);
        let body = Full::new(Bytes::from("message")).with_trailers(async { Some(Ok(trailers)) });
        Ok::<_, Infallible>(Response::new(body))
    });
    let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(connection), service).await;
}

async fn read_request_head(connection: &mut Connection) -> String {
    let mut head = String::new();
    while connection.read_line(&mut head).await.unwrap() > "\r\n".len() {}
    head
}

async fn get_grpc_status(client: &EgressClient, url: &str, timeout: Duration) -> Result<String> {
    let request = Request::post(url).version(Version::HTTP_2).body(Bytes::new()).unwrap();
    let body = client.send(EgressPolicy::Unrestricted, request, timeout).await?.into_body();
    Ok(body.read_trailers(100).await?.unwrap()["grpc-status"].to_str().unwrap().into())
}

#[tokio::test]
async fn h2c_with_trailers_works_through_http_and_socks_proxies() {
    let (http_address, _http_proxy) = start_server(async |mut connection| {
        assert!(read_request_head(&mut connection).await.starts_with("CONNECT peer.invalid:80 "));
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        serve_h2c(connection).await;
    })
    .await;
    let (socks_address, _socks_proxy) = start_server(async |mut connection| {
        let exchanges: [(&[u8], &[u8]); 3] = [
            (b"\x05\x01\x02", b"\x05\x02"),
            (b"\x01\x04user\x04pass", b"\x01\x00"),
            (b"\x05\x01\x00\x03\x0cpeer.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
        ];
        for (expected, response) in exchanges {
            let mut request = vec![0; expected.len()];
            connection.read_exact(&mut request).await.unwrap();
            assert_eq!(request, expected);
            connection.write_all(response).await.unwrap();
        }
        // Like most servers that a proxy connects to, wait for the client's first bytes.
        connection.fill_buf().await.unwrap();
        serve_h2c(connection).await;
    })
    .await;
    for proxy_url in [format!("http://{http_address}"), format!("socks5://user:pass@{socks_address}")] {
        assert_eq!(get_grpc_status(&create_client(&proxy_url), "http://peer.invalid", TIMEOUT).await.unwrap(), "0");
    }
}

#[tokio::test]
async fn refused_tunnel_is_an_error_with_the_status() {
    let (address, _proxy) = start_server(async |mut connection| {
        read_request_head(&mut connection).await;
        connection.write_all(b"HTTP/1.1 407 No\r\ncontent-length: 100\r\n\r\nincomplete").await.unwrap();
        let _ = connection.read_u8().await;
    })
    .await;
    let error = get_grpc_status(&create_client(&address), "http://peer.invalid", TIMEOUT).await.unwrap_err();
    assert!(error.message.contains("HTTP 407 Proxy Authentication Required; check the credentials"), "{error}");
}

#[tokio::test]
async fn hanging_requests_of_one_tenant_do_not_delay_another() {
    let (address, _server) = start_server(serve_h2c).await;
    let client = create_client("");
    let [a, b] = ["a", "b"].map(|tenant| client.for_tenant(&Arc::from(tenant)));
    let [url, hanging_url] = ["", "hang"].map(|path| format!("http://{address}/{path}"));
    let hanging_requests = stream::iter(0..4096).for_each_concurrent(None, async |_| {
        get_grpc_status(&a, &hanging_url, TIMEOUT).await.unwrap();
    });
    let check_both_tenants = async {
        let refusal = loop {
            match get_grpc_status(&a, &url, Duration::from_millis(50)).await {
                Err(error) if error.code == Code::Unavailable => break error,
                _ => {}
            }
        };
        assert!(refusal.message.contains("fair share of the host's outbound requests"), "{refusal}");
        assert_eq!(get_grpc_status(&b, &url, TIMEOUT).await.unwrap(), "0");
    };
    tokio::select! {
        () = hanging_requests => unreachable!("the server never responds to /hang"),
        () = check_both_tenants => {}
    }
}
