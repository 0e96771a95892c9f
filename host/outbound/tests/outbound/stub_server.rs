//! A loopback HTTP server that returns scripted responses.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

pub struct StubServer {
    pub url: String,
    request_bodies: Arc<Mutex<Vec<Value>>>,
    _accept_task: AbortOnDropHandle<()>,
}

impl StubServer {
    /// Serves one of `responses` per request, in order, and then closes each new connection.
    pub async fn start(responses: Vec<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let request_bodies = Arc::<Mutex<Vec<Value>>>::default();
        let recorded_bodies = request_bodies.clone();
        let accept_task = tokio::spawn(async move {
            for response in responses {
                let mut connection = BufReader::new(listener.accept().await.unwrap().0);
                let body = read_request_body(&mut connection).await;
                recorded_bodies.lock().push(body);
                connection.write_all(response.as_bytes()).await.unwrap();
            }
            // Hold the port, so that an unexpected request cannot reach another process.
            while listener.accept().await.is_ok() {}
        });
        Self { url, request_bodies, _accept_task: AbortOnDropHandle::new(accept_task) }
    }

    /// The JSON body of each request so far, or null for a request without one.
    pub fn get_request_bodies(&self) -> Vec<Value> {
        self.request_bodies.lock().clone()
    }
}

pub fn build_response(status: u16, header: &str, body: impl std::fmt::Display) -> String {
    format!("HTTP/1.1 {status} Stub\r\nconnection: close\r\n{header}\r\n\r\n{body}")
}

pub fn build_json_response(body: Value) -> String {
    build_response(200, "content-type: application/json", body)
}

async fn read_request_body(connection: &mut BufReader<TcpStream>) -> Value {
    let mut content_length = 0;
    let mut line = String::new();
    while connection.read_line(&mut line).await.unwrap() > "\r\n".len() {
        if let Some(value) = line.strip_prefix("content-length:") {
            content_length = value.trim().parse().unwrap();
        }
        line.clear();
    }
    let mut body = vec![0; content_length];
    connection.read_exact(&mut body).await.unwrap();
    serde_json::from_slice(&body).unwrap_or_default()
}
